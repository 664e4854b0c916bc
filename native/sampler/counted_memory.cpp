#include "counted_memory.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace gpuscope {
namespace {

// A window's surface counts both to its program and to the compositor, so sums run a little high.
constexpr double kCounterSlackBytes = 256 * 0x1p20;
constexpr double kCounterSlackShare = 0.1;

// Reads the number that follows `label`, and moves past it. Null from the first mismatch on.
uint64_t TakeNumber(const char*& cursor, const char* label, int base) {
  const size_t length = std::strlen(label);
  if (cursor == nullptr || std::strncmp(cursor, label, length) != 0) {
    cursor = nullptr;
    return 0;
  }
  char* end = nullptr;
  const uint64_t number = std::strtoull(cursor + length, &end, base);
  cursor = end;
  return number;
}

}  // namespace

// Windows' address has no PCI domain, so two adapters may share one.
std::optional<uint64_t> CountedMemory::FindLuid() const {
  std::vector<GpuscopeAdapter> adapters;
  if (driver_.simulated_adapter == nullptr) {
    adapters = ReadAdapters();
  } else {
    for (GpuscopeAdapter next{};
         driver_.simulated_adapter(static_cast<uint32_t>(adapters.size()), &next) != 0;)
      adapters.push_back(next);
  }
  nvml::PciInfo pci{};
  if (adapters.empty() ||
      nvml::Call(driver_.functions.nvmlDeviceGetPciInfo_v3, device_.handle(), &pci) != nvml::kSuccess)
    return {};
  const auto matches = [&](const GpuscopeAdapter& adapter) {
    return adapter.bus == pci.bus && adapter.device == pci.device;
  };
  if (std::count_if(adapters.begin(), adapters.end(), matches) != 1) return {};
  return std::find_if(adapters.begin(), adapters.end(), matches)->luid;
}

// Instances are named pid_N_luid_0xHIGH_0xLOW_phys_N, and a process's are summed.
std::map<uint32_t, CountedMemory::Usage> CountedMemory::ReadUsage() const {
  std::vector<ProcessCounter> counters;
  if (driver_.simulated_counters == nullptr) {
    counters = ReadProcessCounters();
  } else {
    const auto add = [](void* all, const char* instance, double local_bytes, double non_local_bytes) {
      static_cast<std::vector<ProcessCounter>*>(all)->push_back({instance, local_bytes, non_local_bytes});
    };
    driver_.simulated_counters(add, &counters);
  }
  std::map<uint32_t, Usage> usage;
  for (const ProcessCounter& counter : counters) {
    const char* cursor = counter.instance.c_str();
    const auto pid = static_cast<uint32_t>(TakeNumber(cursor, "pid_", 10));
    const uint64_t high = TakeNumber(cursor, "_luid_", 16);
    const uint64_t low = TakeNumber(cursor, "_", 16);
    if (cursor == nullptr || (high << 32U | low) != luid_) continue;
    usage[pid].local_bytes += counter.local_bytes;
    usage[pid].non_local_bytes += counter.non_local_bytes;
  }
  return usage;
}

// The counters are known to show growth that is not there, which the card's own figure does not follow.
bool CountedMemory::HasDrifted(const std::map<uint32_t, Usage>& usage, double least_used_bytes,
                               double most_used_bytes) {
  std::vector<uint32_t> pids;
  double counted_bytes = 0;
  for (const auto& [pid, held] : usage) {
    pids.push_back(pid);
    counted_bytes += held.local_bytes;
  }
  if (std::exchange(counted_pids_, pids) != pids) first_excess_bytes_ = counted_bytes - least_used_bytes;
  return counted_bytes - most_used_bytes > first_excess_bytes_ + kCounterSlackBytes;
}

void CountedMemory::Fill(std::vector<nvml::ProcessMemory>& processes) {
  const auto is_unknown = [](const nvml::ProcessMemory& process) { return std::isnan(process.bytes); };
  if (processes.empty() || !std::all_of(processes.begin(), processes.end(), is_unknown)) return;
  if (!luid_) luid_ = FindLuid();
  if (!luid_) return;
  // Memory may move while the counters are read, so the card's is read on both sides.
  const double before_bytes = device_.ReadMemory().used_bytes;
  const std::map<uint32_t, Usage> usage = ReadUsage();
  const double after_bytes = device_.ReadMemory().used_bytes;
  if (usage.empty()) luid_.reset();  // It changes when the driver is updated.
  if (usage.empty() || std::isnan(before_bytes + after_bytes)) return;
  const auto [least_bytes, most_bytes] = std::minmax(before_bytes, after_bytes);
  if (HasDrifted(usage, least_bytes, most_bytes)) return;

  double listed_bytes = 0;
  for (const nvml::ProcessMemory& process : processes) {
    if (const auto found = usage.find(process.pid); found != usage.end())
      listed_bytes += found->second.local_bytes;
  }
  if (listed_bytes > most_bytes + std::max(kCounterSlackBytes, kCounterSlackShare * most_bytes)) return;
  for (nvml::ProcessMemory& process : processes) {
    const auto found = usage.find(process.pid);
    if (found == usage.end()) continue;
    process.bytes = found->second.local_bytes;
    process.spilled_bytes = found->second.non_local_bytes;
  }
}

}  // namespace gpuscope
