#include "process_table.h"

#include <algorithm>
#include <cmath>

namespace gpuscope {
namespace {

constexpr int64_t kAnswerLifetimeNs = 100 * kMillisecondNs;
constexpr int64_t kShortestCpuWindowNs = 200 * kMillisecondNs;  // The kernel counts in 10 ms ticks.
constexpr int64_t kForgetAfterNs = 300 * kSecondNs;
constexpr size_t kCrowdedTable = 8192;
constexpr size_t kMostAncestors = 64;

uint64_t NextIdentityId() {
  static std::atomic<uint64_t> last_id{0};
  return ++last_id;
}

// The driver gives the start of a command line, and a process title can put arguments in that.
std::string DriverProgramName(const nvml::Driver& driver, uint32_t pid) {
  char text[1024 + 1] = {};
  if (nvml::Call(driver.functions.nvmlSystemGetProcessName, pid, text, 1024U) != nvml::kSuccess) return "";
  const std::string command = text;
  return BaseName(command.substr(0, command.find(" -")));
}

}  // namespace

ProcessTable::ProcessTable(const nvml::Driver& driver) : driver_(driver), host_(ReadHostFacts()) {
  if (driver.simulated_host == nullptr) return;
  GpuscopeSimulatedHost simulated{};
  driver.simulated_host(&simulated);
  host_ = {simulated.in_container != 0, true};
}

ProcessTable::Probe ProcessTable::Read(uint32_t pid) const {
  GpuscopeSimulatedProcess invented{};
  const int32_t answer =
      driver_.simulated_process != nullptr ? driver_.simulated_process(pid, &invented) : kGpuscopeProcessReal;
  if (answer == kGpuscopeProcessReal) return {ReadHostProcess(pid)};
  if (answer == kGpuscopeProcessAbsent) return {std::nullopt, true};
  invented.name[sizeof invented.name - 1] = '\0';
  return {HostProcess{invented.name, invented.parent_pid, std::round(invented.start_ms), invented.cpu_ms},
          true, invented.holds_gpu != 0};
}

Identity ProcessTable::NewIdentity(uint32_t pid, const Probe& probe) const {
  Identity identity;
  identity.pid = pid;
  if (!probe.process) return identity;
  identity.present = true;
  identity.start_ms = probe.process->start_ms;
  HostProcess child = *probe.process;
  while (child.parent_pid != 0 && identity.ancestors.size() < kMostAncestors) {
    const std::optional<HostProcess> parent = Read(child.parent_pid).process;
    // Windows keeps a dead parent's PID, which a younger process may have taken.
    if (parent && !probe.invented && parent->start_ms > child.start_ms) break;
    identity.ancestors.push_back(child.parent_pid);
    if (!parent) break;
    child = *parent;
  }
  if (probe.invented) {
    identity.holds_gpu = probe.invented_holds_gpu;
    return identity;
  }
  if (host_.in_container && host_.has_device_files && driver_.simulated_host == nullptr) {
    identity.holds_gpu = HoldsDeviceFiles(pid);
  }
  if (reads_job_tags_) identity.job_tag = ReadJobTag(pid);
  return identity;
}

void ProcessTable::Update(uint32_t pid, Known& known, int64_t now_ns) const {
  const Probe probe = Read(pid);
  const std::optional<HostProcess>& process = probe.process;
  const Identity* old = known.entry.identity.get();
  const bool same = old != nullptr && (process ? old->start_ms == process->start_ms : !old->present);
  const std::string name = process ? process->name : DriverProgramName(driver_, pid);
  if (!same || old->name != name) {
    Identity identity = same ? *old : NewIdentity(pid, probe);
    identity.id = NextIdentityId();
    identity.name = name;
    known.entry.identity = std::make_shared<const Identity>(std::move(identity));
  }
  known.invented = probe.invented;
  known.probed_ns = now_ns;
  known.entry.parent_pid = process && process->parent_pid != 0 ? process->parent_pid : nvml::kUnknown;

  const int64_t window_ns = now_ns - known.cpu_since_ns;
  if (!same || !process) {
    known.entry.cpu_percent = nvml::kUnknown;
  } else if (window_ns >= kShortestCpuWindowNs) {
    const double share =
        (process->cpu_ms - known.cpu_since_ms) * kMillisecondNs / static_cast<double>(window_ns);
    known.entry.cpu_percent = std::max(0.0, std::round(share * 100));
  } else {
    return;
  }
  known.cpu_since_ns = now_ns;
  known.cpu_since_ms = process ? process->cpu_ms : 0;
}

void ProcessTable::Remember(uint32_t pid, const Known& known, int64_t now_ns) {
  const std::lock_guard lock(mutex_);
  known_[pid] = known;
  if (now_ns - swept_ns_ < kSecondNs) return;
  swept_ns_ = now_ns;
  const int64_t oldest_ns = now_ns - (known_.size() > kCrowdedTable ? 2 * kSecondNs : kForgetAfterNs);
  for (auto it = known_.begin(); it != known_.end();) {
    it = it->second.probed_ns < oldest_ns ? known_.erase(it) : std::next(it);
  }
}

ProcessEntry ProcessTable::Identify(uint32_t pid, bool unchanged, int64_t now_ns) {
  Known known;
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = known_.find(pid); found != known_.end()) known = found->second;
  }
  // A scenario can reuse a PID in no time at all, which no real system does.
  if (unchanged && !known.invented && now_ns - known.probed_ns < kAnswerLifetimeNs) return known.entry;
  Update(pid, known, now_ns);
  Remember(pid, known, now_ns);
  return known.entry;
}

}  // namespace gpuscope
