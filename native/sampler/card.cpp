#include "card.h"

#include <algorithm>
#include <cmath>

namespace gpuscope {
namespace {

constexpr int kMostDescribeAttempts = 5;
constexpr int64_t kOverdueMemoryCallNs = 20 * kMillisecondNs;  // Longer than a wait behind all three lists.

Status StatusOfFault(nvml::Code code) {
  if (code == nvml::kGpuIsLost) return Status::kLost;
  return code == nvml::kNoPermission || code == nvml::kOperatingSystem ? Status::kForbidden : Status::kError;
}

bool Adopt(std::string& known, const std::string& found) {
  if (!known.empty() || found.empty()) return false;
  known = found;
  return true;
}

bool Adopt(double& known, double found) {
  if (!std::isnan(known) || std::isnan(found)) return false;
  known = found;
  return true;
}

}  // namespace

Card::Card() {
  state.codes.fill(nvml::kNotRead);
  state.last_failures.fill(nvml::kNotRead);
  values.fill(nvml::kUnknown);
}

bool Card::Set(Metric metric, nvml::Reading reading) {
  values[metric] = reading.value;
  if (state.codes[metric] == reading.code) return false;
  state.codes[metric] = reading.code;
  if (reading.code != nvml::kSuccess) state.last_failures[metric] = reading.code;
  return true;
}

// What was once known stays known, so that a lost card keeps its name.
bool Card::Describe(const nvml::Description& found) {
  nvml::Description& known = state.description;
  describe_attempts++;
  bool changed = !HasHandle() && known.handle_code != found.handle_code;
  if (changed) known.handle_code = found.handle_code;
  changed |= Adopt(known.name, found.name);
  changed |= Adopt(known.uuid, found.uuid);
  changed |= Adopt(known.pci_bus_id, found.pci_bus_id);
  changed |= Adopt(known.max_sm_clock_mhz, found.max_sm_clock_mhz);
  changed |= Adopt(known.max_link_width, found.max_link_width);
  known.fast_power_sensor |= found.fast_power_sensor;
  return changed;
}

bool Card::NeedsDescribing() const {
  const bool nameless = state.description.uuid.empty() || state.description.name.empty();
  return !HasHandle() ||
         (nameless && (state.status != Status::kOk || describe_attempts < kMostDescribeAttempts));
}

bool Card::GivesMemoryPromptly(int64_t now_ns) const {
  return !memory_calls.slow() && memory_call_started_ns > now_ns - kOverdueMemoryCallNs;
}

// One refused query is that metric's problem (MIG refuses memory); only all of them make it the card's.
Status Card::DeriveStatus() const {
  if (stuck_calls > 0) return Status::kStalled;
  const nvml::Code handle_code = state.description.handle_code;
  if (handle_code != nvml::kSuccess && handle_code != nvml::kNotRead) return StatusOfFault(handle_code);
  const auto any = [this](auto matches) {
    return std::any_of(state.codes.begin(), state.codes.end(), matches);
  };
  if (any([](nvml::Code code) { return code == nvml::kNoAnswer; })) return Status::kStalled;
  if (any([](nvml::Code code) { return code == nvml::kGpuIsLost; })) return Status::kLost;
  if (any([](nvml::Code code) { return code == nvml::kSuccess || code == nvml::kNotRead; }))
    return Status::kOk;
  const auto fault = std::find_if(state.codes.begin(), state.codes.end(), nvml::IsFault);
  return fault == state.codes.end() ? Status::kOk : StatusOfFault(*fault);
}

}  // namespace gpuscope
