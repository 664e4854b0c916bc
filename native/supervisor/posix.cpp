#include "posix.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <system_error>

namespace gpuscope::supervisor {

Pipe MakePipe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  return {ends[0], ends[1]};
}

pid_t Fork() {
  const pid_t pid = fork();
  if (pid < 0) throw std::system_error(errno, std::generic_category());
  return pid;
}

bool WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<size_t>(written));
      continue;
    }
    if (errno != EAGAIN) return false;
    pollfd room{fd, POLLOUT, 0};
    poll(&room, 1, -1);
  }
  return true;
}

void WaitForEnd(int fd) {
  char discarded[64];
  while (read(fd, discarded, sizeof discarded) > 0) {
  }
}

void CloseAllBut(std::initializer_list<int> kept) {
  DIR* listing = opendir("/proc/self/fd");
  if (listing == nullptr) return;
  const int own = dirfd(listing);
  while (const dirent* entry = readdir(listing)) {
    if (entry->d_name[0] == '.') continue;
    const int fd = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
    if (fd != own && std::find(kept.begin(), kept.end(), fd) == kept.end()) close(fd);
  }
  closedir(listing);
}

pid_t ForkHelper(const char* name, char** argv, std::initializer_list<int> kept) {
  const Pipe ready = MakePipe();
  const pid_t pid = Fork();
  if (pid != 0) {
    // The job may kill its group at once, so it starts only after the helper has left.
    close(ready.write_end);
    WaitForEnd(ready.read_end);
    close(ready.read_end);
    return pid;
  }
  setsid();
  prctl(PR_SET_NAME, name);
  const size_t room = std::strlen(argv[0]);
  for (char** argument = argv; *argument != nullptr; ++argument) {
    std::memset(*argument, 0, std::strlen(*argument));
  }
  std::string_view(name).copy(argv[0], room);
  close(ready.write_end);
  CloseAllBut(kept);
  return 0;
}

}  // namespace gpuscope::supervisor
