#include "device.h"

#include <algorithm>
#include <cmath>

namespace gpuscope::nvml {
namespace {

// Far above any real card, so that only nonsense is refused.
constexpr double kMostMemoryBytes = 0x1p46;
constexpr double kMostJoules = 1e13;
constexpr double kMostCelsius = 200;
constexpr double kMostMhz = 50'000;
constexpr double kMostLanes = 32;
constexpr double kMostCount = 0x1p31;

// Outputs start out of range, so that a call that succeeds without writing gives no value.
constexpr unsigned kUnwritten = ~0U;

template <typename Raw>
MemoryReading CheckMemory(Code code, const Raw& raw) {
  if (code != kSuccess) return {code};
  const auto total = static_cast<double>(raw.total);
  if (total == 0 || total > kMostMemoryBytes || raw.used > raw.total || raw.free > raw.total) {
    return {kOutOfRange};
  }
  return {kSuccess, total, static_cast<double>(raw.used), static_cast<double>(raw.free)};
}

bool Mentions(const std::string& name, std::initializer_list<const char*> models) {
  return std::any_of(models.begin(), models.end(),
                     [&](const char* model) { return name.find(model) != std::string::npos; });
}

}  // namespace

// Some GB10 drivers answer the memory call, with figures that take the system's file cache for used.
UnifiedMemory Device::FindUnifiedMemory(const std::string& name) {
  const DeviceHandle card = address_.card_handle();
  if (Mentions(name + " ", {"GB10 ", "Orin", "Thor"})) return UnifiedMemory::kSystem;
  if (Mentions(name, {"GH200", "GB200", "GB300"})) return UnifiedMemory::kNuma;
  const double architecture =
      ReadNumber<unsigned>(1, 1, kMostCount, functions_.nvmlDeviceGetArchitecture, card).value;
  const bool can_be_numa = !(architecture < kArchitectureHopper);
  if (can_be_numa &&
      ReadNumber<unsigned>(1, 0, kMostCount, functions_.nvmlDeviceGetNumaNodeId, card).code == kSuccess)
    return UnifiedMemory::kNuma;
  if (IsInstance(address_.index()) || has_instances_) return UnifiedMemory::kNone;
  const Reading width = ReadLinkWidth();
  const bool has_no_link = width.value == 1 || IsUnsupported(width.code);
  return has_no_link && ReadMemory().code == kNotSupported ? UnifiedMemory::kSystem : UnifiedMemory::kNone;
}

void Device::DescribeCard(Description& description, const PciInfo& pci) {
  description.max_sm_clock_mhz =
      ReadNumber<unsigned>(1, 1, kMostMhz, functions_.nvmlDeviceGetMaxClockInfo, handle(), kClockSm).value;
  if (unified_memory_ == UnifiedMemory::kNone) {
    description.max_link_width =
        ReadNumber<unsigned>(1, 1, kMostLanes, functions_.nvmlDeviceGetMaxPcieLinkWidth, handle()).value;
  }
  const double architecture =
      ReadNumber<unsigned>(1, 1, kMostCount, functions_.nvmlDeviceGetArchitecture, handle()).value;
  // Up to Volta the power sensor refreshes every 20 ms, afterwards every 100 ms.
  description.fast_power_sensor = architecture <= kArchitectureVolta;
  power_.Describe(description.name, architecture, pci.pci_device_id);
}

Description Device::Describe() {
  Description description;
  description.handle_code = address_.LookUp();
  if (description.handle_code != kSuccess) return description;

  description.name = CallForText(functions_.nvmlDeviceGetName, handle());
  description.uuid = CallForText(functions_.nvmlDeviceGetUUID, handle());
  PciInfo pci{};
  if (Call(functions_.nvmlDeviceGetPciInfo_v3, address_.card_handle(), &pci) == kSuccess) {
    pci.bus_id[sizeof pci.bus_id - 1] = '\0';
    description.pci_bus_id = pci.bus_id;
  }
  const bool is_instance = IsInstance(address_.index());
  // Streams have fixed columns, so instances that are made later wait for a new monitor.
  if (!described_.exchange(true) && !is_instance) {
    description.instances = address_.FindInstances();
    has_instances_ = !description.instances.empty();
  }
  if (unified_memory_ == UnifiedMemory::kNone) unified_memory_ = FindUnifiedMemory(description.name);
  description.unified_memory = unified_memory_;
  if (is_instance) {
    const auto read = [this](auto function) {
      return ReadNumber<unsigned>(1, 0, kMostCount, function, handle()).value;
    };
    description.gpu_instance_id = read(functions_.nvmlDeviceGetGpuInstanceId);
    description.compute_instance_id = read(functions_.nvmlDeviceGetComputeInstanceId);
  } else {
    DescribeCard(description, pci);
  }
  return description;
}

MemoryReading Device::ReadMemory() {
  Code v2_code = kMissingSymbol;
  if (!memory_v2_unusable_) {
    MemoryV2 raw{kMemoryV2Version, 0, 0, 0, 0};
    v2_code = Call(functions_.nvmlDeviceGetMemoryInfo_v2, handle(), &raw);
    const MemoryReading reading = CheckMemory(v2_code, raw);
    if (reading.code == kSuccess && raw.reserved < raw.total) {
      reserved_bytes_.store(static_cast<double>(raw.reserved), std::memory_order_relaxed);
    }
    if (v2_code == kSuccess || v2_code == kGpuIsLost) return reading;
  }
  Memory raw{};
  const Code v1_code = Call(functions_.nvmlDeviceGetMemoryInfo, handle(), &raw);
  if (v1_code == kMissingSymbol) return {v2_code};
  MemoryReading reading = CheckMemory(v1_code, raw);
  if (reading.code != kSuccess) return reading;
  if (const double reserved_bytes = reserved_bytes_; !std::isnan(reserved_bytes)) {
    // A passing failure of _v2 must not show as a step in used memory.
    reading.used_bytes = std::max(0.0, reading.used_bytes - reserved_bytes);
  } else {
    reading.from_v1 = true;
    if (IsUnsupported(v2_code)) memory_v2_unusable_ = true;
  }
  return reading;
}

void Device::ReadUtilization(Reading& gpu_percent, Reading& memory_busy_percent) const {
  Utilization raw{kUnwritten, kUnwritten};
  const Code code = Call(functions_.nvmlDeviceGetUtilizationRates, handle(), &raw);
  gpu_percent = InRange(code, raw.gpu, 0, 100);
  memory_busy_percent = InRange(code, raw.memory, 0, 100);
}

// Zero is a sensor that has dropped out, and would make its next reading a leap.
Reading Device::ReadEnergyJoules() const {
  return ReadNumber<unsigned long long>(1000, 0.001, kMostJoules,
                                        functions_.nvmlDeviceGetTotalEnergyConsumption, handle());
}

Reading Device::ReadTemperatureCelsius() const {
  Temperature raw{kTemperatureVersion, kTemperatureGpu, std::numeric_limits<int>::max()};
  const Code code = Call(functions_.nvmlDeviceGetTemperatureV, handle(), &raw);
  if (!IsUnsupported(code)) return InRange(code, raw.temperature, -100, kMostCelsius);
  return ReadNumber<unsigned>(1, 0, kMostCelsius, functions_.nvmlDeviceGetTemperature, handle(),
                              kTemperatureGpu);
}

Reading Device::ReadClockMhz(unsigned clock) const {
  return ReadNumber<unsigned>(1, 0, kMostMhz, functions_.nvmlDeviceGetClockInfo, handle(), clock);
}

Reading Device::ReadClockReasons() const {
  const auto read = [this](auto function) {
    return ReadNumber<unsigned long long>(1, 0, 0x1p52, function, handle());
  };
  const Reading reasons = read(functions_.nvmlDeviceGetCurrentClocksEventReasons);
  return IsUnsupported(reasons.code) ? read(functions_.nvmlDeviceGetCurrentClocksThrottleReasons) : reasons;
}

Reading Device::ReadRecoveryAction() const {
  const Reading action = ReadField(functions_, handle(), kFieldRecoveryAction);
  return InRange(action.code, action.value, 0, kRecoveryDrainAndReset);
}

// Such a card reaches the processor by another path, and gives a width of 1.
Reading Device::ReadLinkWidth() const {
  if (unified_memory_ != UnifiedMemory::kNone) return {kUnified};
  return ReadNumber<unsigned>(1, 1, kMostLanes, functions_.nvmlDeviceGetCurrPcieLinkWidth, handle());
}

Reading Device::ReadUncorrectedEccErrors() const {
  return ReadNumber<unsigned long long>(1, 0, kMostCount, functions_.nvmlDeviceGetTotalEccErrors, handle(),
                                        kMemoryErrorUncorrected, kVolatileEcc);
}

}  // namespace gpuscope::nvml
