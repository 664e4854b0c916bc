#include "settings.h"

#include <fcntl.h>

#include <cstdlib>
#include <string_view>

namespace gpuscope::supervisor {
namespace {

int NumberIn(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? static_cast<int>(std::strtol(text, nullptr, 10)) : otherwise;
}

int SocketIn(const char* name) {
  const int fd = NumberIn(name, -1);
  return fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 ? fd : -1;
}

}  // namespace

Settings ReadSettings(char** environment) {
  Settings settings;
  settings.control = SocketIn("CONTROL");
  settings.lifeline = SocketIn("LIFELINE");
  settings.stderr_tail = SocketIn("STDERR_TAIL");
  settings.stdout_tail = SocketIn("STDOUT_TAIL");
  settings.tail_bytes = static_cast<size_t>(NumberIn("TAIL_BYTES", 0));
  settings.stands_for_job = NumberIn("STANDS_FOR_JOB", 0) != 0;
  settings.ignores_hangup = NumberIn("IGNORES_HANGUP", 0) != 0;
  for (; *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    // The prefix keeps the job's LD_PRELOAD and the like from applying to us.
    if (entry.rfind("JOB_", 0) == 0) settings.job_environment.push_back(*environment + 4);
    if (entry.rfind("TEMPORARY_", 0) == 0)
      settings.temporary_paths.push_back(*environment + entry.find('=') + 1);
  }
  settings.job_environment.push_back(nullptr);
  return settings;
}

}  // namespace gpuscope::supervisor
