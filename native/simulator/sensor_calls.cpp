// NVML's calls for a card's memory and sensors.
#include <algorithm>

#include "call.h"
#include "card_memory.h"
#include "card_work.h"
#include "rounding.h"

namespace simulator {
namespace {

constexpr double kMilli = 1000;
constexpr double kEnergyAtStartMj = 1e9;  // A real counter has run since the driver loaded.

double Sense(Call& call, const Timeline& timeline, const Sensor& sensor) {
  if (timeline.IsConstant()) return timeline.At(0);
  return timeline.MeanBefore(sensor.LastRefreshMs(call.NowMs()), sensor.window_ms);
}

template <typename Unsigned>
Unsigned SenseStatus(Call& call, Timeline Card::*quantity) {
  return RoundTo<Unsigned>(Sense(call, call.card().*quantity, call.card().status_sensor));
}

template <typename Unsigned>
Result ReadStatus(Function function, Device device, Unsigned* output, Timeline Card::*quantity) {
  return ReadCard(function, device, output,
                  [&](Call& call) { return SenseStatus<Unsigned>(call, quantity); });
}

MemoryV2 ReadMemory(Call& call) {
  const Card& card = call.card();
  const double now_ms = MemoryDependsOnTime(card) ? call.NowMs() : 0;
  const auto total = static_cast<uint64_t>(card.total_bytes);
  const auto reserved = static_cast<uint64_t>(card.reserved_bytes);
  double used_bytes = UsedBytes(card, call.shared().cards[call.card_index()], now_ms);
  for (uint32_t index = 0; card.in_mig_mode && index < call.world().cards.size(); ++index) {
    const Card& instance = call.world().cards[index];
    if (instance.parent == call.card_index())
      used_bytes += UsedBytes(instance, call.shared().cards[index], call.NowMs());
  }
  const auto used = RoundTo<uint64_t>(std::min(used_bytes, UsableBytes(card)));
  return {kMemoryV2Version, total, reserved, total - reserved - used, used};
}

double SenseUtilization(Call& call) {
  const Card& card = call.card();
  if (!card.utilization_follows_processes)
    return Sense(call, card.utilization_percent, card.utilization_sensor);
  double percent = card.process_utilization.settled;
  for (const CardProcess* process : card.process_utilization.changing) {
    if (process->life.Covers(call.NowMs())) {
      percent += Sense(call, process->utilization_percent, card.utilization_sensor);
    }
  }
  if (const CardState& state = call.shared().cards[call.card_index()]; state.busy_until_us > 0) {
    const Sensor& sensor = card.utilization_sensor;
    percent += WorkPercent(state, sensor, sensor.LastRefreshMs(call.NowMs()));
  }
  return std::min(percent, 100.0);
}

uint32_t SenseMilliwatts(Call& call, const Sensor& sensor) {
  return RoundTo<uint32_t>(Sense(call, call.card().power_watts, sensor) * kMilli);
}

uint32_t ReadPowerLimit(Call& call) {
  const Timeline& limit = call.card().power_limit_watts;
  return RoundTo<uint32_t>(limit.At(limit.IsConstant() ? 0 : call.NowMs()) * kMilli);
}

void FillField(Call& call, FieldValue& field) {
  const Card& card = call.card();
  const bool instant = field.field_id == kFieldPowerInstant;
  field.timestamp = static_cast<int64_t>(call.UnixUs(call.NowMs()));
  field.latency_usec = 0;
  field.nvml_return = kNotSupported;
  if (field.field_id == kFieldRecoveryAction && card.recovery_action >= 0) {
    field.nvml_return = kSuccess;
    field.value_type = kValueTypeUnsignedInt;
    field.value.ui_val = card.recovery_action;
    call.Deliver(&field.value, sizeof field.value);
  }
  if (!card.has_power_fields || field.scope_id != 0 || !(instant || field.field_id == kFieldPowerAverage))
    return;
  field.nvml_return = kSuccess;
  field.value_type = kValueTypeUnsignedInt;
  // Only the low half of the union is written, so a caller that ignores the type may read rubbish.
  field.value.ui_val = SenseMilliwatts(call, instant ? card.instant_power_sensor : card.average_power_sensor);
  call.Deliver(&field.value, sizeof field.value);
}

template <typename Read>
Result ReadClock(Function function, Device device, uint32_t type, uint32_t* mhz, Read read) {
  return AskCard(function, device, [&](Call& call) {
    if (mhz == nullptr) return kInvalidArgument;
    if (type != kClockGraphics && type != kClockSm && type != kClockMemory) return kNotSupported;
    *mhz = read(call, type == kClockMemory);
    return call.Deliver(mhz, sizeof *mhz);
  });
}

// Fans and video engines are not modelled, but other monitors expect the symbols.
Result Decline(Function function, Device device) {
  return AskCard(function, device, [](Call& /*call*/) { return kNotSupported; });
}

}  // namespace

SIMULATOR_EXPORT Result nvmlDeviceGetMemoryInfo(Device device, Memory* memory) {
  return ReadCard(Function::kMemoryInfo, device, memory, [](Call& call) {
    const MemoryV2 parts = ReadMemory(call);
    return Memory{parts.total, parts.free, parts.used + parts.reserved};
  });
}

SIMULATOR_EXPORT Result nvmlDeviceGetMemoryInfo_v2(Device device, MemoryV2* memory) {
  return AskCard(Function::kMemoryInfoV2, device, [&](Call& call) {
    if (memory == nullptr) return kInvalidArgument;
    if (memory->version != kMemoryV2Version) return kWrongStructVersion;
    *memory = ReadMemory(call);
    return call.Deliver(memory, sizeof *memory);
  });
}

SIMULATOR_EXPORT Result nvmlDeviceGetUtilizationRates(Device device, Utilization* utilization) {
  return ReadCard(Function::kUtilizationRates, device, utilization, [](Call& call) {
    const double memory = Sense(call, call.card().memory_busy_percent, call.card().utilization_sensor);
    return Utilization{RoundTo<uint32_t>(SenseUtilization(call)), RoundTo<uint32_t>(memory)};
  });
}

SIMULATOR_EXPORT Result nvmlDeviceGetFieldValues(Device device, int32_t count, FieldValue* fields) {
  return AskCard(Function::kFieldValues, device, [&](Call& call) {
    if (fields == nullptr || count < 0) return kInvalidArgument;
    for (int32_t i = 0; i < count; ++i) FillField(call, fields[i]);
    return kSuccess;
  });
}

SIMULATOR_EXPORT Result nvmlDeviceGetPowerUsage(Device device, uint32_t* milliwatts) {
  return ReadCard(Function::kPowerUsage, device, milliwatts,
                  [](Call& call) { return SenseMilliwatts(call, call.card().average_power_sensor); });
}

SIMULATOR_EXPORT Result nvmlDeviceGetEnforcedPowerLimit(Device device, uint32_t* milliwatts) {
  return ReadCard(Function::kEnforcedPowerLimit, device, milliwatts, ReadPowerLimit);
}

SIMULATOR_EXPORT Result nvmlDeviceGetPowerManagementLimit(Device device, uint32_t* milliwatts) {
  return ReadCard(Function::kPowerManagementLimit, device, milliwatts, ReadPowerLimit);
}

SIMULATOR_EXPORT Result nvmlDeviceGetTotalEnergyConsumption(Device device, uint64_t* millijoules) {
  return ReadCard(Function::kTotalEnergyConsumption, device, millijoules, [](Call& call) {
    const double refreshed_ms = call.card().energy_sensor.LastRefreshMs(call.NowMs());
    return RoundTo<uint64_t>(kEnergyAtStartMj +
                             call.card().energy_counter_share * call.card().power_watts.AreaTo(refreshed_ms));
  });
}

SIMULATOR_EXPORT Result nvmlDeviceGetTemperature(Device device, uint32_t sensor, uint32_t* celsius) {
  return ReadStatus(Function::kTemperature, device, sensor == kSensorGpu ? celsius : nullptr,
                    &Card::temperature_celsius);
}

SIMULATOR_EXPORT Result nvmlDeviceGetTemperatureV(Device device, Temperature* reading) {
  return AskCard(Function::kTemperatureV, device, [&](Call& call) {
    if (reading == nullptr) return kInvalidArgument;
    if (reading->version != kTemperatureVersion) return kWrongStructVersion;
    if (reading->sensor_type != kSensorGpu) return kInvalidArgument;
    reading->temperature = static_cast<int32_t>(SenseStatus<uint32_t>(call, &Card::temperature_celsius));
    return call.Deliver(&reading->temperature, sizeof reading->temperature);
  });
}

SIMULATOR_EXPORT Result nvmlDeviceGetClockInfo(Device device, uint32_t type, uint32_t* mhz) {
  return ReadClock(Function::kClockInfo, device, type, mhz, [](Call& call, bool of_memory) {
    return SenseStatus<uint32_t>(call, of_memory ? &Card::memory_clock_mhz : &Card::sm_clock_mhz);
  });
}

SIMULATOR_EXPORT Result nvmlDeviceGetMaxClockInfo(Device device, uint32_t type, uint32_t* mhz) {
  return ReadClock(Function::kMaxClockInfo, device, type, mhz, [](Call& call, bool of_memory) {
    return of_memory ? call.card().max_memory_clock_mhz : call.card().max_sm_clock_mhz;
  });
}

SIMULATOR_EXPORT Result nvmlDeviceGetCurrentClocksEventReasons(Device device, uint64_t* reasons) {
  return ReadStatus(Function::kCurrentClocksEventReasons, device, reasons, &Card::clock_reasons);
}

SIMULATOR_EXPORT Result nvmlDeviceGetCurrentClocksThrottleReasons(Device device, uint64_t* reasons) {
  return ReadStatus(Function::kCurrentClocksThrottleReasons, device, reasons, &Card::clock_reasons);
}

SIMULATOR_EXPORT Result nvmlDeviceGetCurrPcieLinkWidth(Device device, uint32_t* width) {
  return ReadStatus(Function::kCurrPcieLinkWidth, device, width, &Card::link_width);
}

SIMULATOR_EXPORT Result nvmlDeviceGetTotalEccErrors(Device device, uint32_t error_type, uint32_t counter_type,
                                                    uint64_t* count) {
  const bool valid = error_type <= kEccUncorrected && counter_type <= kEccAggregate;
  return ReadCard(Function::kTotalEccErrors, device, valid ? count : nullptr, [&](Call& call) {
    return error_type == kEccUncorrected ? SenseStatus<uint64_t>(call, &Card::uncorrected_ecc_errors) : 0;
  });
}

SIMULATOR_EXPORT Result nvmlDeviceGetFanSpeed(Device device, uint32_t* /*percent*/) {
  return Decline(Function::kFanSpeed, device);
}

SIMULATOR_EXPORT Result nvmlDeviceGetEncoderUtilization(Device device, uint32_t* /*percent*/,
                                                        uint32_t* /*period_us*/) {
  return Decline(Function::kEncoderUtilization, device);
}

SIMULATOR_EXPORT Result nvmlDeviceGetDecoderUtilization(Device device, uint32_t* /*percent*/,
                                                        uint32_t* /*period_us*/) {
  return Decline(Function::kDecoderUtilization, device);
}

}  // namespace simulator
