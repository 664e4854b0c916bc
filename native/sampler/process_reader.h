// Joins one card's process memory, utilisation and identities into a list.
#pragma once

#include "counted_memory.h"
#include "process_table.h"

namespace gpuscope {

class ProcessReader {
 public:
  ProcessReader(const nvml::Driver& driver, nvml::Device& device, ProcessTable& table)
      : device_(device), query_(driver, device), counted_(driver, device), table_(table) {}

  struct Options {
    bool all_fresh;    // Utilisation is read now, and not just about once a second.
    bool hurried;      // The job is waiting, so no list is read merely because it has not been for long.
    bool slow_memory;  // The card's memory costs more to read than the lists that it could spare.
  };

  // Any thread; may block for ever.
  SharedProcessList Read(Options options);

 private:
  struct Busy {
    double percent;
    int64_t seen_ns;
  };

  void ReadHoldings(ProcessList& list, Options options);
  // Returns whether any process is new to the card.
  bool Identify(ProcessList& list);
  void ReadUtilization(ProcessList& list);

  std::mutex mutex_;
  nvml::Device& device_;
  nvml::ProcessQuery query_;
  CountedMemory counted_;
  ProcessTable& table_;
  std::vector<nvml::ProcessMemory> listed_;
  std::vector<nvml::ProcessUtilizationSample> samples_;
  SharedProcessList previous_ = std::make_shared<const ProcessList>();
  std::unordered_map<uint32_t, Busy> busy_by_pid_;
  bool utilization_known_ = false;
  int64_t utilization_read_ns_ = kLongAgoNs;
  // When every kind of list was last read, and how much of the card's memory they left unexplained.
  int64_t all_kinds_read_ns_ = kLongAgoNs;
  double unlisted_bytes_ = 0;
};

}  // namespace gpuscope
