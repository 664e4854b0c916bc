#include "process_query.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <tuple>
#include <utility>

namespace gpuscope::nvml {
namespace {

constexpr size_t kWidestEntryBytes = 32;
constexpr unsigned kMostEntries = 65'536;
constexpr int kMostAttempts = 8;
constexpr unsigned kMostPid = 0x7fffffff;
constexpr unsigned long long kMostProcessBytes = 1ULL << 46U;
constexpr unsigned long long kSampleLifetimeUs = 3'000'000;

// Drivers 535.43 to 535.86 wrote longer entries through _v3, under the same name.
size_t V3StrideBytes(const std::string& version) {
  const bool early_535 = version.rfind("535.", 0) == 0 && std::strtol(&version[4], nullptr, 10) < 98;
  return early_535 ? kWidestEntryBytes : sizeof(ProcessInfoV2);
}

// NVML's retry protocol. The list can grow again before the retry, and the count given can be zero.
template <typename Attempt>
Code FillGrowing(unsigned& capacity, unsigned& count, Attempt attempt) {
  for (int attempts = 0; attempts < kMostAttempts; attempts++) {
    count = capacity;
    const Code code = attempt();
    if (code != kInsufficientSize && (code != kSuccess || count <= capacity)) return code;
    if (count > kMostEntries || capacity == kMostEntries) break;
    capacity = std::min(kMostEntries, 2 * std::max(count, capacity));
  }
  return kOutOfRange;
}

auto InstanceKey(const ProcessInfoV2& entry) {
  return std::tie(entry.pid, entry.gpu_instance_id, entry.compute_instance_id);
}

// A process that is in two lists counts once; one that is on two MIG instances holds their sum.
void Merge(std::vector<ProcessInfoV2>& entries, std::vector<ProcessMemory>& processes) {
  const auto known_bytes = [](const ProcessInfoV2& entry) {
    return entry.used_gpu_memory <= kMostProcessBytes ? static_cast<double>(entry.used_gpu_memory) : -1.0;
  };
  std::sort(entries.begin(), entries.end(), [&](const ProcessInfoV2& a, const ProcessInfoV2& b) {
    return InstanceKey(a) != InstanceKey(b) ? InstanceKey(a) < InstanceKey(b)
                                            : known_bytes(a) > known_bytes(b);
  });
  for (size_t i = 0; i < entries.size(); i++) {
    if (i > 0 && InstanceKey(entries[i]) == InstanceKey(entries[i - 1])) continue;
    const double bytes = known_bytes(entries[i]) < 0 ? kUnknown : known_bytes(entries[i]);
    if (!processes.empty() && processes.back().pid == entries[i].pid) {
      processes.back().bytes += bytes;
    } else {
      processes.push_back({entries[i].pid, bytes});
    }
  }
}

template <typename Clock>
unsigned long long MicrosecondsOf() {
  return std::chrono::duration_cast<std::chrono::microseconds>(Clock::now().time_since_epoch()).count();
}

}  // namespace

ProcessQuery::ProcessQuery(const Driver& driver, const Device& device)
    : functions_(driver.functions), device_(device), v3_stride_bytes_(V3StrideBytes(driver.version)) {}

template <typename Entry>
Code ProcessQuery::AppendEntries(Code (*function)(DeviceHandle, unsigned*, Entry*), size_t stride_bytes) {
  unsigned count = 0;
  const Code code = FillGrowing(list_capacity_, count, [&] {
    // Sized for the widest entry that any driver wrote, whatever this one should write.
    buffer_.resize(list_capacity_ * kWidestEntryBytes / sizeof(uint64_t));
    return Call(function, device_.handle(), &count, reinterpret_cast<Entry*>(buffer_.data()));
  });
  if (code != kSuccess) return code;
  for (size_t i = 0; i < count; i++) {
    ProcessInfoV2 entry{0, 0, ~0U, ~0U};
    char* slot = reinterpret_cast<char*>(buffer_.data()) + i * stride_bytes;
    std::memcpy(&entry, slot, sizeof(Entry));
    std::memset(slot, 0, stride_bytes);  // So that a slot the driver leaves unwritten is never read twice.
    if (entry.pid > kMostPid) return kOutOfRange;
    if (entry.pid != 0) entries_.push_back(entry);
  }
  return kSuccess;
}

// _v2 comes first: it is the one whose layout never changed.
Code ProcessQuery::AppendList(const List& list) {
  Code code = AppendEntries(list.v2, sizeof(ProcessInfoV2));
  if (!IsUnsupported(code)) return code;
  code = AppendEntries(list.v3, v3_stride_bytes_);
  reads_v3_ |= code == kSuccess;
  if (IsUnsupported(code)) code = AppendEntries(list.v1, sizeof(ProcessInfoV1));
  return code;
}

Code ProcessQuery::AddKind(size_t kind, std::vector<ProcessMemory>& processes) {
  const Functions& f = functions_;
  const List lists[] = {
      {f.nvmlDeviceGetComputeRunningProcesses, f.nvmlDeviceGetComputeRunningProcesses_v2,
       f.nvmlDeviceGetComputeRunningProcesses_v3},
      {f.nvmlDeviceGetGraphicsRunningProcesses, f.nvmlDeviceGetGraphicsRunningProcesses_v2,
       f.nvmlDeviceGetGraphicsRunningProcesses_v3},
      {f.nvmlDeviceGetMPSComputeRunningProcesses, f.nvmlDeviceGetMPSComputeRunningProcesses_v2,
       f.nvmlDeviceGetMPSComputeRunningProcesses_v3},
  };
  const Code code = AppendList(lists[kind]);
  list_has_worked_[kind] |= code == kSuccess;
  if (code != kSuccess) {
    // Many cards and modes never offer the other two lists, but without the compute list nothing is known.
    if (kind == 0 || list_has_worked_[kind] || code == kGpuIsLost || code == kOutOfRange) return code;
    // An error that repeats means that this list is never offered.
    if (!IsUnsupported(code) && AppendList(lists[kind]) != code) return code;
  }
  const size_t count_before = processes.size();
  processes.clear();
  Merge(entries_, processes);
  list_added_[kind] = processes.size() > count_before;
  return kSuccess;
}

Code ProcessQuery::ReadMemory(std::vector<ProcessMemory>& processes, const std::function<bool()>& suffices) {
  entries_.clear();
  processes.clear();
  bool left_out[kListKinds] = {};
  for (size_t kind = 0; kind < kListKinds; kind++) {
    left_out[kind] = kind != 0 && !list_added_[kind];
    if (const Code code = left_out[kind] ? kSuccess : AddKind(kind, processes); code != kSuccess) return code;
  }
  if (suffices()) return kSuccess;
  for (size_t kind = 0; kind < kListKinds; kind++) {
    if (const Code code = left_out[kind] ? AddKind(kind, processes) : kSuccess; code != kSuccess) return code;
  }
  return kSuccess;
}

Code ProcessQuery::ReadUtilization(std::vector<ProcessUtilizationSample>& samples) {
  samples.clear();
  unsigned count = 0;
  const Code code = FillGrowing(sample_capacity_, count, [&] {
    sample_buffer_.resize(sample_capacity_);
    return Call(functions_.nvmlDeviceGetProcessUtilization, device_.handle(), sample_buffer_.data(), &count,
                newest_sample_us_);
  });
  if (code != kSuccess) return code == kNotFound ? kSuccess : code;

  // Some drivers stamp from 1970, and others from boot.
  const unsigned long long now_us = MicrosecondsOf<std::chrono::system_clock>();
  for (size_t i = 0; i < count; i++) {
    const ProcessUtilizationSample sample = std::exchange(sample_buffer_[i], {});
    const bool unix_time = sample.time_stamp > now_us / 2;
    const bool absurd = sample.time_stamp > now_us + kSampleLifetimeUs;
    const bool stale = unix_time && sample.time_stamp + kSampleLifetimeUs < now_us;
    if (absurd) return kOutOfRange;
    if (sample.pid != 0 && !stale && sample.time_stamp >= newest_sample_us_) samples.push_back(sample);
  }
  std::sort(samples.begin(), samples.end(),
            [](const auto& a, const auto& b) { return a.time_stamp < b.time_stamp; });
  if (samples.empty()) return kSuccess;
  // A first sample that is recent by neither clock could be of any age. Later ones are known to be newer.
  const bool first = std::exchange(newest_sample_us_, samples.back().time_stamp) == 0;
  if (!first || newest_sample_us_ + kSampleLifetimeUs >= MicrosecondsOf<std::chrono::steady_clock>())
    return kSuccess;
  samples.clear();
  return kOutOfRange;
}

}  // namespace gpuscope::nvml
