// What /proc says of a process.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace gpuscope::supervisor {

// All zero if the process is gone.
struct ProcessState {
  char letter = 0;
  // Page faults of the children that it has reaped, which grow with each one.
  uint64_t child_faults = 0;
  uint64_t caught_signals = 0;

  bool Catches(int number) const { return ((caught_signals >> (number - 1)) & 1) != 0; }
};

ProcessState StateOf(pid_t pid);

// False if a child has ended or stopped, or if that cannot be told.
bool AllChildrenRun(pid_t pid);

}  // namespace gpuscope::supervisor
