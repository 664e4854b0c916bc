// NVML's lists of the processes on a card, as seen from inside or outside a container.
#include <algorithm>
#include <cstring>
#include <vector>

#include "call.h"
#include "card_memory.h"
#include "card_work.h"
#include "rounding.h"

namespace simulator {
namespace {

// Fills the caller's array as far as it goes, and counts on.
class ListWriter {
 public:
  ListWriter(void* entries, uint32_t capacity, size_t entry_bytes)
      : entries_(static_cast<char*>(entries)), capacity_(capacity), entry_bytes_(entry_bytes) {}

  void Add(const void* entry) {
    if (count_ < capacity_) std::memcpy(entries_ + count_ * entry_bytes_, entry, entry_bytes_);
    ++count_;
  }

  uint32_t count() const { return count_; }

  Result Finish(Call& call, uint32_t* count) const {
    if (call.list_is_growing()) {
      *count = std::max(capacity_ + 1, count_ / 2);
      return kInsufficientSize;
    }
    *count = count_;
    if (count_ > capacity_) return kInsufficientSize;
    // Nonsense is a count beyond the buffer, or entries of rubbish when there are any.
    return count_ == 0 ? call.Deliver(count, sizeof *count) : call.Deliver(entries_, count_ * entry_bytes_);
  }

 private:
  char* entries_;
  uint32_t capacity_;
  size_t entry_bytes_;
  uint32_t count_ = 0;
};

bool IsOnList(ListKind process, ListKind list) {
  return process == list || (process == ListKind::kComputeAndGraphics && list != ListKind::kMps);
}

void AddProcess(ListWriter& list, const World& world, const Card& card, uint32_t pid, uint32_t host_pid,
                uint64_t bytes) {
  if (world.container == Container::kNoProcesses) return;
  if (world.container == Container::kNoMemory) bytes = 0;
  if (world.hides_process_memory) bytes = kValueNotAvailable;
  // Each layout begins with the one before it.
  ProcessInfoEarly535 entry{};
  entry.common.pid = world.container == Container::kHostPids ? host_pid : pid;
  entry.common.used_gpu_memory = bytes;
  entry.common.gpu_instance_id = card.IsInstance() ? card.gpu_instance_id : kNoInstance;
  entry.common.compute_instance_id = card.IsInstance() ? card.compute_instance_id : kNoInstance;
  list.Add(&entry);
}

void AddProcessesOf(uint32_t index, ListKind kind, Call& call, ListWriter& list) {
  const World& world = call.world();
  const Card& card = world.cards[index];
  for (const CardProcess& process : card.processes) {
    if (!IsOnList(process.kind, kind) || !process.life.Covers(call.NowMs())) continue;
    if (process.outside && world.container != Container::kHostPids) continue;
    const double bytes = std::min(process.memory_bytes.At(call.NowMs()), UsableBytes(card));
    AddProcess(list, world, card, process.pid, process.host_pid, RoundTo<uint64_t>(bytes));
  }
  if (kind != ListKind::kCompute) return;
  ForEachAllocator(call.shared().cards[index], [&](uint32_t pid, int64_t bytes) {
    AddProcess(list, world, card, pid, pid + world.host_pid_offset, static_cast<uint64_t>(bytes));
  });
}

template <typename Entry>
Result ListProcesses(Function function, ListKind kind, Device device, uint32_t* count, Entry* entries) {
  return AskCard(function, device, [&](Call& call) {
    if (count == nullptr || (entries == nullptr && *count > 0)) return kInvalidArgument;
    const World& world = call.world();
    const bool wide = world.wide_v3_entries &&
                      (function == Function::kComputeProcessesV3 ||
                       function == Function::kGraphicsProcessesV3 || function == Function::kMpsProcessesV3);
    ListWriter list(entries, *count, wide ? sizeof(ProcessInfoEarly535) : sizeof(Entry));

    AddProcessesOf(call.card_index(), kind, call, list);
    for (uint32_t index = 0; call.card().in_mig_mode && index < world.cards.size(); ++index) {
      if (world.cards[index].parent == call.card_index()) AddProcessesOf(index, kind, call, list);
    }
    return list.Finish(call, count);
  });
}

// Real processes that worked in the sensor's window share the card's busy time evenly.
void AddWorkSamples(ListWriter& list, Call& call, double sampled_ms, uint32_t pid_offset) {
  const Sensor& sensor = call.card().utilization_sensor;
  CardState& state = call.shared().cards[call.card_index()];
  std::vector<uint32_t> pids;
  for (uint32_t slot = 0, end = state.allocator_slots_used; slot < end; ++slot) {
    const Allocator& process = state.allocators[slot];
    const uint32_t pid = process.pid;
    if (pid != 0 && WorkedInWindow(process, sensor, sampled_ms)) pids.push_back(pid);
  }
  for (const uint32_t pid : pids) {
    ProcessUtilizationSample sample{};
    sample.pid = pid + pid_offset;
    sample.time_stamp = call.UnixUs(sampled_ms);
    sample.sm_util =
        RoundTo<uint32_t>(WorkPercent(state, sensor, sampled_ms) / static_cast<double>(pids.size()));
    if (sample.sm_util > 0) list.Add(&sample);
  }
}

}  // namespace

SIMULATOR_EXPORT Result nvmlDeviceGetComputeRunningProcesses(Device device, uint32_t* count,
                                                             ProcessInfoV1* entries) {
  return ListProcesses(Function::kComputeProcesses, ListKind::kCompute, device, count, entries);
}

SIMULATOR_EXPORT Result nvmlDeviceGetComputeRunningProcesses_v2(Device device, uint32_t* count,
                                                                ProcessInfoV2* entries) {
  return ListProcesses(Function::kComputeProcessesV2, ListKind::kCompute, device, count, entries);
}

SIMULATOR_EXPORT Result nvmlDeviceGetComputeRunningProcesses_v3(Device device, uint32_t* count,
                                                                ProcessInfoV2* entries) {
  return ListProcesses(Function::kComputeProcessesV3, ListKind::kCompute, device, count, entries);
}

SIMULATOR_EXPORT Result nvmlDeviceGetGraphicsRunningProcesses(Device device, uint32_t* count,
                                                              ProcessInfoV1* entries) {
  return ListProcesses(Function::kGraphicsProcesses, ListKind::kGraphics, device, count, entries);
}

SIMULATOR_EXPORT Result nvmlDeviceGetGraphicsRunningProcesses_v2(Device device, uint32_t* count,
                                                                 ProcessInfoV2* entries) {
  return ListProcesses(Function::kGraphicsProcessesV2, ListKind::kGraphics, device, count, entries);
}

SIMULATOR_EXPORT Result nvmlDeviceGetGraphicsRunningProcesses_v3(Device device, uint32_t* count,
                                                                 ProcessInfoV2* entries) {
  return ListProcesses(Function::kGraphicsProcessesV3, ListKind::kGraphics, device, count, entries);
}

SIMULATOR_EXPORT Result nvmlDeviceGetMPSComputeRunningProcesses(Device device, uint32_t* count,
                                                                ProcessInfoV1* entries) {
  return ListProcesses(Function::kMpsProcesses, ListKind::kMps, device, count, entries);
}

SIMULATOR_EXPORT Result nvmlDeviceGetMPSComputeRunningProcesses_v2(Device device, uint32_t* count,
                                                                   ProcessInfoV2* entries) {
  return ListProcesses(Function::kMpsProcessesV2, ListKind::kMps, device, count, entries);
}

SIMULATOR_EXPORT Result nvmlDeviceGetMPSComputeRunningProcesses_v3(Device device, uint32_t* count,
                                                                   ProcessInfoV2* entries) {
  return ListProcesses(Function::kMpsProcessesV3, ListKind::kMps, device, count, entries);
}

SIMULATOR_EXPORT Result nvmlDeviceGetProcessUtilization(Device device, ProcessUtilizationSample* samples,
                                                        uint32_t* count, uint64_t last_seen_us) {
  return AskCard(Function::kProcessUtilization, device, [&](Call& call) {
    if (count == nullptr) return kInvalidArgument;
    const Sensor& sensor = call.card().utilization_sensor;
    const double sampled_ms = sensor.LastRefreshMs(call.NowMs());
    const uint64_t sampled_us = call.UnixUs(sampled_ms);
    const Container container = call.world().container;
    const bool translated = container == Container::kNone || container == Container::kOwnPids;

    ListWriter list(samples, samples == nullptr ? 0 : *count, sizeof(ProcessUtilizationSample));
    for (const CardProcess& process : call.card().processes) {
      if (sampled_us <= last_seen_us) break;
      if (!process.life.Covers(sampled_ms) || (process.outside && translated)) continue;
      ProcessUtilizationSample sample{};
      sample.pid = translated ? process.pid : process.host_pid;
      sample.time_stamp = sampled_us;
      sample.sm_util =
          RoundTo<uint32_t>(process.utilization_percent.MeanBefore(sampled_ms, sensor.window_ms));
      if (sample.sm_util > 0) list.Add(&sample);
    }
    if (sampled_us > last_seen_us) {
      AddWorkSamples(list, call, sampled_ms, translated ? 0 : call.world().host_pid_offset);
    }
    if (list.count() > 0) return list.Finish(call, count);
    *count = 0;
    return kNotFound;
  });
}

}  // namespace simulator
