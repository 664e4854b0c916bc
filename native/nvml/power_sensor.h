// One card's power draw, without the readings that its sensor is known to get wrong.
#pragma once

#include <chrono>

#include "device_address.h"

namespace gpuscope::nvml {

enum class PowerSource : uint8_t { kUnknown, kInstant, kAverage };

// Safe to use from several threads at once. Any call may block for ever.
class PowerSensor {
 public:
  PowerSensor(const Functions& functions, const DeviceAddress& address)
      : functions_(functions), address_(address) {}

  void Describe(const std::string& name, double architecture, unsigned pci_device_id);
  Reading ReadWatts();
  Reading ReadLimitWatts();
  [[nodiscard]] PowerSource source() const;

 private:
  using Clock = std::chrono::steady_clock;

  Reading ReadSensor();
  bool IsPossible(double watts);

  const Functions& functions_;
  const DeviceAddress& address_;
  enum class PowerCall : uint8_t { kNoneYet, kField, kPlain };
  std::atomic<PowerCall> call_{PowerCall::kNoneYet};
  std::atomic<bool> plain_is_instant_{false}, in_laptop_{false};
  std::atomic<double> limit_watts_{kUnknown}, last_watts_{kUnknown};
  std::atomic<Clock::time_point> last_read_{};
  std::atomic<bool> needs_rest_{false};  // It has dropped out when read twice in quick succession.
};

}  // namespace gpuscope::nvml
