// What the operating system knows about processes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "../simulator_hook.h"

namespace gpuscope {

struct HostFacts {
  bool in_container = false;  // In a PID namespace, where the driver's PIDs may not be ours.
  bool has_device_files = false;
};

struct HostProcess {
  std::string name;
  uint32_t parent_pid = 0;
  double start_ms = 0;  // Unix time.
  double cpu_ms = 0;
};

struct SystemMemory {
  double total_bytes = 0, available_bytes = 0;  // Zero when unknown.
};

// One instance of Windows' "GPU Process Memory" counters.
struct ProcessCounter {
  std::string instance;
  double local_bytes = 0, non_local_bytes = 0;
};

HostFacts ReadHostFacts();
SystemMemory ReadSystemMemory();

// Both are empty on Linux, and wherever Windows does not offer them.
std::vector<GpuscopeAdapter> ReadAdapters();
std::vector<ProcessCounter> ReadProcessCounters();

// Nothing when there is no such process, or when it is hidden from us.
std::optional<HostProcess> ReadHostProcess(uint32_t pid);

// Whether it has the driver's device files open. Nothing when we may not look.
std::optional<bool> HoldsDeviceFiles(uint32_t pid);

// The GPUSCOPE_EVENTS that it was started with, which marks a job's processes even once they are orphans.
std::string ReadJobTag(uint32_t pid);

inline std::string BaseName(const std::string& path) { return path.substr(path.find_last_of("/\\") + 1); }

}  // namespace gpuscope
