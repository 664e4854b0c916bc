// Small helpers around system calls. Every process here blocks all signals, so none sees EINTR.
#pragma once

#include <sys/types.h>

#include <initializer_list>
#include <string_view>

namespace gpuscope::supervisor {

struct Pipe {
  int read_end = -1;
  int write_end = -1;
};

// Both ends close on exec. Throws std::system_error, as does Fork.
Pipe MakePipe();
pid_t Fork();

// Waits for room even if the descriptor is non-blocking. False once nobody reads.
bool WriteAll(int fd, std::string_view bytes);

// Reads and discards until every writer has gone.
void WaitForEnd(int fd);

void CloseAllBut(std::initializer_list<int> kept);

// Forks a process that no signal to the job's group or command line reaches, and that holds only `kept` open.
// Gives 0 in that process. `argv` is main's, which it overwrites with `name`.
pid_t ForkHelper(const char* name, char** argv, std::initializer_list<int> kept);

}  // namespace gpuscope::supervisor
