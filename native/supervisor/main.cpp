// The parent of a job under `run`: see "The supervisor" in docs/architecture.md.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "job.h"
#include "posix.h"
#include "settings.h"
#include "streams.h"

namespace gpuscope::supervisor {
namespace {

// For a descendant such as `tee` to put the job's last words in the file.
constexpr useconds_t kFileLingerUs = 100'000;

// Node writes a byte when it has no more need of us. If it dies first, its files go once the job has ended.
pid_t StartCleaner(const Settings& settings, char** argv, int job_ended) {
  const pid_t pid = ForkHelper("job-cleaner", argv, {settings.lifeline, job_ended});
  if (pid != 0) return pid;
  char released = 0;
  if (read(settings.lifeline, &released, 1) <= 0) {
    WaitForEnd(job_ended);
    for (const char* path : settings.temporary_paths) unlink(path);
  }
  _exit(0);
}

void Supervise(Settings& settings, char** argv, Pipe job_ended) {
  // Until this is answered, Node may still do without us, or may have been told to stop.
  Tell(settings.control, "ready");
  char answer = 0;
  if (read(settings.control, &answer, 1) <= 0) return;
  const Streams streams = ConnectStreams(settings, argv, job_ended.read_end);
  Job job(settings, streams, argv + 1);
  const int reader = streams.file ? streams.file->reader() : -1;
  const int tail = streams.file ? settings.stderr_tail : -1;
  const int errors = streams.file || streams.terminal >= 0 ? STDERR_FILENO : -1;
  CloseAllBut({settings.control, job.signals(), job.watch().epoll(), job.watch().signals(),
               job_ended.write_end, reader, tail, streams.terminal, errors});
  Tell(settings.control, "started", {job.pid(), streams.mixes_buffered_output ? 1 : 0});

  const int status = job.Wait();
  // The report must not be written over what the job added by the file's name, as with `>>/dev/stderr`.
  if (streams.file) lseek(STDERR_FILENO, 0, SEEK_END);
  Tell(settings.control, "ended",
       {WIFEXITED(status) ? WEXITSTATUS(status) : 0, WIFSIGNALED(status) ? WTERMSIG(status) : 0});
  if (!streams.file || status == 0) return;
  usleep(kFileLingerUs);
  streams.file->SendTo(tail, settings.tail_bytes);
}

int Main(int argc, char** argv) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  prctl(PR_SET_NAME, "job-supervisor");
  Settings settings = ReadSettings(environ);
  if (argc < 2 || settings.control < 0 || settings.tail_bytes == 0) {
    WriteAll(STDERR_FILENO, "This program is part of gpuscope. Use `gpuscope run`.\n");
    return 2;
  }
  pid_t cleaner = 0;
  try {
    const Pipe job_ended = MakePipe();
    cleaner = StartCleaner(settings, argv, job_ended.read_end);
    Supervise(settings, argv, job_ended);
  } catch (const std::system_error& error) {
    Tell(settings.control, "failed", {error.code().value()});
  }
  CloseAllBut({settings.control});
  // Reaps the helpers, since the first process of a container may never. A relay that serves a daemon stays.
  WaitForEnd(settings.control);
  if (cleaner != 0) waitpid(cleaner, nullptr, 0);
  while (waitpid(-1, nullptr, WNOHANG) > 0) {
  }
  return 0;
}

}  // namespace
}  // namespace gpuscope::supervisor

int main(int argc, char** argv) { return gpuscope::supervisor::Main(argc, argv); }
