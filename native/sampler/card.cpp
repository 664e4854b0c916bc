#include "card.h"

#include <algorithm>
#include <cmath>

namespace gpuscope {
namespace {

constexpr int kMostDescribeAttempts = 5;
constexpr int64_t kOverdueMemoryCallNs = 20 * kMillisecondNs;  // Longer than a wait behind all three lists.

Status StatusOfFault(nvml::Code code) {
  if (code == nvml::kGpuIsLost || code == nvml::kGone) return Status::kLost;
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

Card::Card(unsigned index) {
  state.index = index;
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
  changed |= Adopt(known.gpu_instance_id, found.gpu_instance_id);
  changed |= Adopt(known.compute_instance_id, found.compute_instance_id);
  changed |= !found.instances.empty() || found.unified_memory > known.unified_memory;
  if (!found.instances.empty()) known.instances = found.instances;
  known.unified_memory = std::max(known.unified_memory, found.unified_memory);
  known.fast_power_sensor |= found.fast_power_sensor;
  return changed;
}

bool Card::NeedsDescribing() const {
  const bool nameless = state.description.uuid.empty() || state.description.name.empty();
  // After a reset the old handle stays lost, and only a new one shows that the card is back.
  const bool failed = state.status != Status::kOk && (nameless || state.status != Status::kStalled);
  return !HasHandle() || failed || (nameless && describe_attempts < kMostDescribeAttempts);
}

bool Card::AnyMetricGave(nvml::Code code) const {
  return std::find(state.codes.begin(), state.codes.end(), code) != state.codes.end();
}

bool Card::IsBroken() const {
  const bool destroyed = nvml::IsInstance(state.index) && AnyMetricGave(nvml::kGone);
  return (state.status == Status::kLost || state.status == Status::kError) && !destroyed;
}

// Older drivers have no field for it, and say so through whichever call is made.
unsigned Card::DeriveRecoveryAction() const {
  if (advised_recovery != 0) return advised_recovery;
  const bool refused = AnyMetricGave(nvml::kResetRequired) ||
                       state.description.handle_code == nvml::kResetRequired ||
                       record(Query::kProcesses).code == nvml::kResetRequired ||
                       record(Query::kHealth).code == nvml::kResetRequired;
  return refused ? nvml::kRecoveryReset : 0;
}

bool Card::GivesMemoryPromptly(int64_t now_ns) const {
  return !memory_calls.slow() && memory_call_started_ns > now_ns - kOverdueMemoryCallNs;
}

// One refused query is that metric's problem (MIG refuses memory); only all of them make it the card's.
Status Card::DeriveStatus() const {
  if (stuck_calls > 0) return Status::kStalled;
  const nvml::Code handle_code = state.description.handle_code;
  if (handle_code != nvml::kSuccess && handle_code != nvml::kNotRead) return StatusOfFault(handle_code);
  if (AnyMetricGave(nvml::kNoAnswer)) return Status::kStalled;
  if (AnyMetricGave(nvml::kGpuIsLost)) return Status::kLost;
  if (AnyMetricGave(nvml::kSuccess) || AnyMetricGave(nvml::kNotRead)) return Status::kOk;
  const auto fault = std::find_if(state.codes.begin(), state.codes.end(), nvml::IsFault);
  return fault == state.codes.end() ? Status::kOk : StatusOfFault(*fault);
}

}  // namespace gpuscope
