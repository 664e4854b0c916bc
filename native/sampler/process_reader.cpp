#include "process_reader.h"

#include <algorithm>
#include <cmath>

namespace gpuscope {
namespace {

// Just under the heartbeat, so that every heartbeat reads it.
constexpr int64_t kUtilizationPeriodNs = 900 * kMillisecondNs;
// A process that holds no memory shows in no total, so now and then every kind of list is read.
constexpr int64_t kAllKindsPeriodNs = 30 * kSecondNs;

double TotalBytes(const std::vector<nvml::ProcessMemory>& processes) {
  double total_bytes = 0;
  for (const nvml::ProcessMemory& process : processes) total_bytes += process.bytes;
  return total_bytes;
}

const ProcessEntry* FindPid(const ProcessList& list, uint32_t pid) {
  const auto found =
      std::partition_point(list.entries.begin(), list.entries.end(),
                           [pid](const ProcessEntry& entry) { return entry.identity->pid < pid; });
  return found != list.entries.end() && found->identity->pid == pid ? &*found : nullptr;
}

}  // namespace

bool ProcessReader::Identify(ProcessList& list) {
  bool any_new = false;
  list.entries.reserve(listed_.size());
  for (const auto& [pid, bytes, spilled_bytes] : listed_) {
    const ProcessEntry* before = FindPid(*previous_, pid);
    const bool unchanged = before != nullptr && (before->memory_bytes == bytes || std::isnan(bytes));
    ProcessEntry entry = table_.Identify(pid, unchanged, list.read_ns);
    // The driver lists a process for a moment after it has gone; it keeps its identity meanwhile.
    if (before != nullptr && before->identity->present && !entry.identity->present &&
        entry.identity->name.empty()) {
      entry.identity = before->identity;
      entry.parent_pid = before->parent_pid;
    }
    if (before == nullptr || before->identity != entry.identity) {
      any_new = true;
      busy_by_pid_.erase(pid);
    }
    entry.memory_bytes = bytes;
    entry.spilled_bytes = spilled_bytes;
    list.entries.push_back(std::move(entry));
  }
  return any_new;
}

// The driver omits idle processes, but also omits a busy one until its next sample: so a sample is kept for
// a period, and only then does a missing sample mean idle.
void ProcessReader::ReadUtilization(ProcessList& list) {
  const int64_t start_ns = NowNs();
  utilization_known_ = query_.ReadUtilization(samples_) == nvml::kSuccess;
  list.driver_cost_ns += NowNs() - start_ns;
  utilization_read_ns_ = list.read_ns;
  for (auto it = busy_by_pid_.begin(); it != busy_by_pid_.end();) {
    it = list.read_ns - it->second.seen_ns >= kUtilizationPeriodNs ? busy_by_pid_.erase(it) : std::next(it);
  }
  for (const nvml::ProcessUtilizationSample& sample : samples_) {
    if (FindPid(list, sample.pid) == nullptr) continue;
    busy_by_pid_[sample.pid] = {sample.sm_util <= 100 ? sample.sm_util : nvml::kUnknown, list.read_ns};
  }
}

// A list costs some hundred times what the card's memory does, so that is read to see if more are needed.
void ProcessReader::ReadHoldings(ProcessList& list, Options options) {
  const auto read_used_bytes = [&] {
    return options.slow_memory ? nvml::kUnknown : device_.ReadMemory().used_bytes;
  };
  const double before_bytes = read_used_bytes();
  double after_bytes = nvml::kUnknown;
  int64_t memory_cost_ns = 0;
  list.read_ns = NowNs();
  const bool all_kinds_due = !options.hurried && list.read_ns - all_kinds_read_ns_ >= kAllKindsPeriodNs;
  bool sufficed = false;
  list.code = query_.ReadMemory(listed_, [&] {
    const int64_t start_ns = NowNs();
    after_bytes = read_used_bytes();
    memory_cost_ns = NowNs() - start_ns;
    const double expected_bytes = TotalBytes(listed_) + unlisted_bytes_;
    sufficed = !all_kinds_due &&
               (IsSameSize(after_bytes, expected_bytes) || IsSameSize(before_bytes, expected_bytes));
    return sufficed;
  });
  list.driver_cost_ns = NowNs() - list.read_ns - memory_cost_ns;
  if (list.code != nvml::kSuccess) return;

  list.listed_bytes = TotalBytes(listed_);
  if (!sufficed) all_kinds_read_ns_ = list.read_ns;
  const double unlisted_bytes = after_bytes - list.listed_bytes;
  if (sufficed || IsSameSize(unlisted_bytes, unlisted_bytes_)) {
    list.unlisted_bytes = unlisted_bytes_;
    return;
  }
  unlisted_bytes_ = unlisted_bytes;
  if (IsSameSize(before_bytes, after_bytes)) list.unlisted_bytes = unlisted_bytes;
}

SharedProcessList ProcessReader::Read(Options options) {
  const std::lock_guard lock(mutex_);
  auto list = std::make_shared<ProcessList>();
  ReadHoldings(*list, options);
  if (list->code != nvml::kSuccess) return list;

  list->from_v3 = query_.reads_v3();
  counted_.Fill(listed_);
  const bool any_new = Identify(*list);
  const bool due =
      options.all_fresh || any_new || list->read_ns - utilization_read_ns_ >= kUtilizationPeriodNs;
  if (due && !list->entries.empty()) ReadUtilization(*list);
  if (utilization_known_) {
    for (ProcessEntry& entry : list->entries) {
      const auto busy = busy_by_pid_.find(entry.identity->pid);
      entry.utilization_percent = busy != busy_by_pid_.end() ? busy->second.percent : 0;
    }
  }
  previous_ = list;
  return list;
}

}  // namespace gpuscope
