#pragma once

#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "../nvml/reading.h"

namespace gpuscope {

// One process, as opposed to one PID: a reused PID gets a new Identity.
struct Identity {
  uint64_t id = 0;
  uint32_t pid = 0;
  bool present = false;  // Whether the operating system knows the PID.
  std::string name;
  double start_ms = nvml::kUnknown;
  std::vector<uint32_t> ancestors;  // When first seen, nearest first.
  std::optional<bool> holds_gpu;    // Looked at only inside a container.
  std::string job_tag;
};

struct ProcessEntry {
  std::shared_ptr<const Identity> identity;
  double parent_pid = nvml::kUnknown;
  double cpu_percent = nvml::kUnknown;
  double memory_bytes = nvml::kUnknown;
  double spilled_bytes = nvml::kUnknown;
  double utilization_percent = nvml::kUnknown;
};

// Less than any process holds, and more than a growing card gains between two calls. As in
// lib/analysis/report/job-memory.ts.
inline bool IsSameSize(double a_bytes, double b_bytes) { return std::abs(a_bytes - b_bytes) < 256 * 1024; }

// One read of one card. Immutable once published, so that streams share it.
struct ProcessList {
  nvml::Code code = nvml::kNotRead;
  std::vector<ProcessEntry> entries;  // By PID.
  int64_t read_ns = 0;
  int64_t driver_cost_ns = 0;
  bool from_v3 = false;
  double listed_bytes = nvml::kUnknown;
  // What the card held besides. Unknown if its memory moved meanwhile, and the figure is a new one.
  double unlisted_bytes = nvml::kUnknown;
};

using SharedProcessList = std::shared_ptr<const ProcessList>;

}  // namespace gpuscope
