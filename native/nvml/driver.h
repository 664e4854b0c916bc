// A loaded and initialised NVML.
#pragma once

#include <string>
#include <vector>

#include "../simulator_hook.h"
#include "session.h"

namespace gpuscope::nvml {

struct Driver {
  Functions functions;
  GpuscopeSimulatedHostFn simulated_host = nullptr;
  GpuscopeSimulatedProcessFn simulated_process = nullptr;
  GpuscopeSimulatedSystemMemoryFn simulated_system_memory = nullptr;
  GpuscopeSimulatedAdapterFn simulated_adapter = nullptr;
  GpuscopeSimulatedCountersFn simulated_counters = nullptr;
  Session* session = nullptr;  // Joined when `init_code` is kSuccess, and the caller's to leave.
  std::string path;
  std::string version;
  unsigned device_count = 0;

  Code init_code = kNotRead;               // Stays kNotRead when no library loaded.
  std::vector<std::string> skipped_paths;  // They loaded, but could not start.
  std::vector<std::string> load_errors;    // One for each place that was tried in vain.
};

// Loads `library` or, when that is empty, the first of the system's that starts. Opens no card.
// Like all that follows, it may block for ever.
Driver OpenDriver(const std::string& library);

// The index of the card that has this UUID, or whose MIG instance has it. NVML may open others as it looks.
Reading FindCardIndex(const Driver& driver, const std::string& uuid);

// The text that a call writes into a buffer, ended even if the driver did not end it. Empty on failure.
template <typename... Parameters, typename... Arguments>
std::string CallForText(Code (*function)(Parameters...), Arguments... arguments) {
  char text[kTextBufferSize + 1] = {};
  return Call(function, arguments..., text, kTextBufferSize) == kSuccess ? text : "";
}

}  // namespace gpuscope::nvml
