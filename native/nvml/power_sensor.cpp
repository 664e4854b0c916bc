#include "power_sensor.h"

#include <cmath>

namespace gpuscope::nvml {
namespace {

constexpr double kMostWatts = 20'000;  // Far above any real card.
// Bursts pass the limit, but not by this much. lib/model/power.ts holds logs to the same.
constexpr double kMostLimitShare = 1.5, kBurstWatts = 50;
constexpr double kMostLaptopLimitWatts = 175;  // Laptops often do not give theirs.
// No card falls from work to this between two quick reads, but some sensors say so.
constexpr double kDropOutWatts = 4, kDropOutShare = 0.1;
// Some sensors drop out when reads are under 50 ms apart.
constexpr std::chrono::milliseconds kSensorRest{60};

// The A100 and its kin, which are the only Ampere cards that do not average.
bool IsGa100(const std::string& name, unsigned pci_device_id) {
  for (const char* model : {" A100", " A800", " A30"}) {
    for (const char* ending : {" ", "-", "X"}) {
      if ((" " + name + " ").find(std::string(model) + ending) != std::string::npos) return true;
    }
  }
  return pci_device_id >> 24U == 0x20;
}

}  // namespace

void PowerSensor::Describe(const std::string& name, double architecture, unsigned pci_device_id) {
  if (architecture <= kArchitectureTuring ||
      (!(architecture > kArchitectureAmpere) && IsGa100(name, pci_device_id)))
    plain_is_instant_ = true;
  if (name.find("Laptop") != std::string::npos) in_laptop_ = true;
}

// Once a call has answered we stay with it, so that a series never mixes the two.
Reading PowerSensor::ReadSensor() {
  const PowerCall call = call_;
  if (call != PowerCall::kPlain) {
    const Reading field = ReadField(functions_, address_.handle(), kFieldPowerInstant);
    const Reading instant = InRange(field.code, field.value / 1000, 0, kMostWatts);
    if (call == PowerCall::kNoneYet && instant.value > 0) call_ = PowerCall::kField;
    if (instant.value > 0 || call == PowerCall::kField) return instant;
  }
  const Reading plain =
      ReadNumber<unsigned>(1000, 0, kMostWatts, functions_.nvmlDeviceGetPowerUsage, address_.handle());
  if (plain.value > 0) call_ = PowerCall::kPlain;
  return plain;
}

// The limit is asked for only when the one that is known would refuse the reading: it may have been raised.
bool PowerSensor::IsPossible(double watts) {
  const auto fits = [watts](double limit) { return watts <= kMostLimitShare * limit + kBurstWatts; };
  if (watts == 0) return false;
  if (fits(0) || fits(limit_watts_)) return true;
  if (IsUnsupported(ReadLimitWatts().code) && std::isnan(limit_watts_)) {
    limit_watts_ = in_laptop_ ? kMostLaptopLimitWatts : HUGE_VAL;
  }
  return std::isnan(limit_watts_) || fits(limit_watts_);
}

Reading PowerSensor::ReadWatts() {
  const Clock::time_point now = Clock::now();
  const bool too_soon = now - last_read_.load() < kSensorRest && last_watts_ > 0;
  if (too_soon && needs_rest_) return {kSuccess, last_watts_};
  Reading reading = ReadSensor();
  last_read_ = now;
  if (too_soon && (reading.code == kNotSupported ||
                   (reading.value < kDropOutWatts && reading.value < kDropOutShare * last_watts_))) {
    needs_rest_ = true;
    return {kSuccess, last_watts_};
  }
  if (reading.code == kSuccess && !IsPossible(reading.value)) reading = {kImpossiblePower};
  last_watts_ = reading.value;
  return reading;
}

Reading PowerSensor::ReadLimitWatts() {
  const Reading limit = ReadNumber<unsigned>(1000, 1, kMostWatts, functions_.nvmlDeviceGetEnforcedPowerLimit,
                                             address_.handle());
  if (limit.code == kSuccess) limit_watts_ = limit.value;
  return limit;
}

PowerSource PowerSensor::source() const {
  const PowerCall call = call_;
  if (call == PowerCall::kNoneYet) return PowerSource::kUnknown;
  return call == PowerCall::kField || plain_is_instant_ ? PowerSource::kInstant : PowerSource::kAverage;
}

}  // namespace gpuscope::nvml
