#include "terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace gpuscope::supervisor {

std::optional<Pipe> OpenTerminalLike(int real) {
  constexpr int kFlags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  termios modes{};
  if (tcgetattr(real, &modes) != 0) return std::nullopt;
  const int master = posix_openpt(kFlags);
  if (master < 0) return std::nullopt;
  const char* name = grantpt(master) == 0 && unlockpt(master) == 0 ? ptsname(master) : nullptr;
  const int slave = name != nullptr ? open(name, kFlags) : -1;
  if (slave < 0) {
    close(master);
    return std::nullopt;
  }
  // The real terminal adds the carriage returns. EXTPROC has each change of modes reported to the reader.
  modes.c_oflag &= ~static_cast<tcflag_t>(OPOST);
  modes.c_lflag |= EXTPROC;
  tcsetattr(slave, TCSANOW, &modes);
  const int on = 1;
  ioctl(master, TIOCPKT, &on);
  CopyWindowSize(real, slave);
  return Pipe{master, slave};
}

bool CopyWindowSize(int from, int to) {
  winsize wanted{};
  winsize had{};
  if (ioctl(from, TIOCGWINSZ, &wanted) != 0 || ioctl(to, TIOCGWINSZ, &had) != 0) return false;
  return std::memcmp(&wanted, &had, sizeof wanted) != 0 && ioctl(to, TIOCSWINSZ, &wanted) == 0;
}

ModeMirror::ModeMirror(int stand_in, int real) : stand_in_(stand_in), real_(real) {
  tcgetattr(stand_in_, &known_);
}

void ModeMirror::Update() {
  termios now{};
  termios real{};
  if (tcgetattr(stand_in_, &now) != 0 || tcgetattr(real_, &real) != 0) return;
  const auto carry = [&](tcflag_t termios::*flags, tcflag_t ours) {
    const tcflag_t changed = (known_.*flags ^ now.*flags) & ~ours;
    real.*flags = (real.*flags & ~changed) | (now.*flags & changed);
  };
  carry(&termios::c_iflag, 0);
  carry(&termios::c_oflag, OPOST);
  carry(&termios::c_lflag, EXTPROC);
  for (size_t key = 0; key < NCCS; ++key) {
    if (now.c_cc[key] != known_.c_cc[key]) real.c_cc[key] = now.c_cc[key];
  }
  known_ = now;
  tcsetattr(real_, TCSANOW, &real);
}

}  // namespace gpuscope::supervisor
