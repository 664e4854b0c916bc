// One card's queries, with the fallbacks that old and odd drivers need. Any call here may block for ever.
#pragma once

#include <atomic>
#include <string>

#include "power_sensor.h"

namespace gpuscope::nvml {

// In the order of UNIFIED_MEMORY in lib/live/addon-types.ts.
enum class UnifiedMemory : uint8_t {
  kNone,
  kSystem,  // It has no memory of its own, as on GB10.
  kNuma,    // The operating system manages its memory, as on Grace Hopper.
};

struct Description {
  Code handle_code = kNotRead;
  std::string name, uuid, pci_bus_id;
  double max_sm_clock_mhz = kUnknown;
  double max_link_width = kUnknown;
  bool fast_power_sensor = false;
  UnifiedMemory unified_memory = UnifiedMemory::kNone;
  std::vector<unsigned> instances;  // A card's, by index, as they were when it was first described.
  double gpu_instance_id = kUnknown, compute_instance_id = kUnknown;
};

struct MemoryReading {
  Code code = kNotRead;
  double total_bytes = kUnknown, used_bytes = kUnknown, free_bytes = kUnknown;
  bool from_v1 = false;  // From driver 510 on, used memory then includes the driver's own reservation.
};

// Safe to use from several threads at once.
class Device {
 public:
  Device(const Driver& driver, unsigned index)
      : functions_(driver.functions), address_(driver, index), power_(functions_, address_) {}

  // Looks the handle up afresh. Every other query needs this to have succeeded once.
  Description Describe();

  MemoryReading ReadMemory();
  void ReadUtilization(Reading& gpu_percent, Reading& memory_busy_percent) const;
  [[nodiscard]] Reading ReadEnergyJoules() const;
  [[nodiscard]] Reading ReadTemperatureCelsius() const;
  [[nodiscard]] Reading ReadClockMhz(unsigned clock) const;
  [[nodiscard]] Reading ReadClockReasons() const;
  [[nodiscard]] Reading ReadLinkWidth() const;
  [[nodiscard]] Reading ReadUncorrectedEccErrors() const;
  // What the driver says must be done to the card: 0 for nothing.
  [[nodiscard]] Reading ReadRecoveryAction() const;

  DeviceAddress& address() { return address_; }
  PowerSensor& power() { return power_; }
  [[nodiscard]] DeviceHandle handle() const { return address_.handle(); }
  [[nodiscard]] bool has_instances() const { return has_instances_; }
  [[nodiscard]] UnifiedMemory unified_memory() const { return unified_memory_; }

 private:
  void DescribeCard(Description& description, const PciInfo& pci);
  UnifiedMemory FindUnifiedMemory(const std::string& name);

  const Functions& functions_;
  DeviceAddress address_;
  PowerSensor power_;
  std::atomic<bool> described_{false}, has_instances_{false};
  std::atomic<UnifiedMemory> unified_memory_{UnifiedMemory::kNone};
  std::atomic<bool> memory_v2_unusable_{false};
  std::atomic<double> reserved_bytes_{kUnknown};
};

}  // namespace gpuscope::nvml
