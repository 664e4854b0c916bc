// A pseudo-terminal that stands in for the user's on the job's output. It is nobody's controlling terminal,
// so the keyboard, /dev/tty and job control stay with the real one.
#pragma once

#include <termios.h>

#include <optional>

#include "posix.h"

namespace gpuscope::supervisor {

// With the size and modes of `real`. The read end is in packet mode: see TIOCPKT in ioctl_tty(2).
std::optional<Pipe> OpenTerminalLike(int real);

// Whether the size had to change.
bool CopyWindowSize(int from, int to);

// Curses sets the keyboard's modes through its output, so what changes on the stand-in must change for real.
class ModeMirror {
 public:
  ModeMirror(int stand_in, int real);
  void Update();

 private:
  int stand_in_;
  int real_;
  termios known_{};
};

}  // namespace gpuscope::supervisor
