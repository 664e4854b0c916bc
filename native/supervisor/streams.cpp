#include "streams.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "posix.h"
#include "relay.h"
#include "terminal.h"

namespace gpuscope::supervisor {
namespace {

struct stat StatusOf(int fd) {
  struct stat status {};
  fstat(fd, &status);
  return status;
}

bool IsNullDevice(const struct stat& status) {
  struct stat null {};
  return S_ISCHR(status.st_mode) && stat("/dev/null", &null) == 0 && status.st_rdev == null.st_rdev;
}

// Where every write fails, the job has to see that from its first.
bool TakesWrites(int fd) {
  pollfd state{fd, 0, 0};
  return poll(&state, 1, 0) == 0 && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

}  // namespace

Streams ConnectStreams(const Settings& settings, char** argv, int job_ended) {
  const auto start_relay = [&](Pipe pipe, int destination, int tail_socket) {
    Relay relay(pipe.read_end, destination, settings.tail_bytes);
    if (ForkHelper("job-relay", argv, {pipe.read_end, destination, job_ended, tail_socket}) == 0) {
      // A daemon may keep it running for long, and it must not keep a disk from being unmounted.
      [[maybe_unused]] const int moved = chdir("/");
      relay.Run(job_ended, tail_socket);
      _exit(0);
    }
    close(pipe.read_end);
    return pipe.write_end;
  };

  Streams streams;
  if (settings.stdout_tail >= 0)
    streams.job_stdout = start_relay(MakePipe(), STDOUT_FILENO, settings.stdout_tail);

  const struct stat output = StatusOf(STDOUT_FILENO);
  const struct stat errors = StatusOf(STDERR_FILENO);
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  const bool is_null = IsNullDevice(errors);
  const bool is_shared = output.st_dev == errors.st_dev && output.st_ino == errors.st_ino && !is_null;
  const bool is_other_device =
      (S_ISCHR(errors.st_mode) || S_ISBLK(errors.st_mode)) && !is_terminal && !is_null;
  streams.mixes_buffered_output = is_shared && !is_terminal;
  streams.file = FileTail::Open(STDERR_FILENO);
  if (streams.file || is_other_device || !TakesWrites(STDERR_FILENO)) return streams;

  const std::optional<Pipe> pipe = is_terminal ? OpenTerminalLike(STDERR_FILENO) : MakePipe();
  if (!pipe) return streams;
  streams.job_stderr = start_relay(*pipe, STDERR_FILENO, settings.stderr_tail);
  if (is_terminal) streams.terminal = streams.job_stderr;
  // Only one queue keeps the two in the job's order.
  if (is_shared) streams.job_stdout = streams.job_stderr;
  return streams;
}

}  // namespace gpuscope::supervisor
