// Under WDDM the driver lists processes without their memory. This fills it in from Windows' counters.
#pragma once

#include <map>

#include "../nvml/process_query.h"
#include "host.h"

namespace gpuscope {

// For one thread at a time. May block for ever.
class CountedMemory {
 public:
  CountedMemory(const nvml::Driver& driver, nvml::Device& device) : driver_(driver), device_(device) {}

  // Does nothing to a list that has figures, and leaves all unknown if they disagree with the card's.
  void Fill(std::vector<nvml::ProcessMemory>& processes);

 private:
  struct Usage {
    double local_bytes = 0, non_local_bytes = 0;
  };

  [[nodiscard]] std::optional<uint64_t> FindLuid() const;
  [[nodiscard]] std::map<uint32_t, Usage> ReadUsage() const;
  bool HasDrifted(const std::map<uint32_t, Usage>& usage, double least_used_bytes, double most_used_bytes);

  const nvml::Driver& driver_;
  nvml::Device& device_;
  std::optional<uint64_t> luid_;
  std::vector<uint32_t> counted_pids_;
  double first_excess_bytes_ = 0;  // What the counters of these PIDs first had over the card's own figure.
};

}  // namespace gpuscope
