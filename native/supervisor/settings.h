// What lib/profiler/run/supervisor.ts asks for. It comes in the environment, which leaves the arguments
// to the job's command line.
#pragma once

#include <cstddef>
#include <vector>

namespace gpuscope::supervisor {

struct Settings {
  // Sockets to Node. `stdout_tail` is -1 unless standard output is collected.
  int control = -1;
  int lifeline = -1;
  int stderr_tail = -1;
  int stdout_tail = -1;
  size_t tail_bytes = 0;
  // Node is the command line, which stands for the job towards a shell or a scheduler.
  bool stands_for_job = false;
  bool ignores_hangup = false;
  std::vector<const char*> temporary_paths;
  // Ends with a null pointer.
  std::vector<char*> job_environment;
};

Settings ReadSettings(char** environment);

}  // namespace gpuscope::supervisor
