// Which processes use a card. These calls hold a driver-wide lock, and may block for ever.
#pragma once

#include <functional>
#include <vector>

#include "device.h"

namespace gpuscope::nvml {

struct ProcessMemory {
  unsigned pid;
  double bytes;  // kUnknown under WDDM and WSL.
  double spilled_bytes = kUnknown;
};

// For one thread at a time: it reuses its buffers.
class ProcessQuery {
 public:
  ProcessQuery(const Driver& driver, const Device& device);

  // The compute, graphics and MPS lists as one, with each process once, by PID. Whole or not at all.
  // Lists that added nothing last time are read only if `suffices` refuses what the others have given.
  Code ReadMemory(std::vector<ProcessMemory>& processes, const std::function<bool()>& suffices);

  // The samples that are new since the last call, oldest first. Idle processes have none.
  Code ReadUtilization(std::vector<ProcessUtilizationSample>& samples);

  // Whether _v3 has had to stand in for _v2.
  [[nodiscard]] bool reads_v3() const { return reads_v3_; }

 private:
  struct List {
    decltype(Functions::nvmlDeviceGetComputeRunningProcesses) v1;
    decltype(Functions::nvmlDeviceGetComputeRunningProcesses_v2) v2, v3;
  };

  Code AppendList(const List& list);
  Code AddKind(size_t kind, std::vector<ProcessMemory>& processes);
  template <typename Entry>
  Code AppendEntries(Code (*function)(DeviceHandle, unsigned*, Entry*), size_t stride_bytes);

  const Functions& functions_;
  const Device& device_;
  const size_t v3_stride_bytes_;
  static constexpr size_t kListKinds = 3;
  bool list_has_worked_[kListKinds] = {};
  bool list_added_[kListKinds] = {};
  bool reads_v3_ = false;
  unsigned list_capacity_ = 64;
  unsigned sample_capacity_ = 128;
  std::vector<uint64_t> buffer_;
  std::vector<ProcessUtilizationSample> sample_buffer_;
  std::vector<ProcessInfoV2> entries_;
  unsigned long long newest_sample_us_ = 0;
};

}  // namespace gpuscope::nvml
