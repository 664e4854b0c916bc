#include "job.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <string>
#include <system_error>

#include "posix.h"
#include "terminal.h"

namespace gpuscope::supervisor {
namespace {

int OpenSignals() {
  sigset_t all;
  sigfillset(&all);
  sigdelset(&all, SignalWatch::kKeptPending);
  const int fd = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
  if (fd < 0) throw std::system_error(errno, std::generic_category());
  return fd;
}

// Gives 0 when there are no more.
int NextSignal(int signals) {
  signalfd_siginfo info{};
  return read(signals, &info, sizeof info) > 0 ? static_cast<int>(info.ssi_signo) : 0;
}

// Returns only if it fails.
void Execute(Settings& settings, const Streams& streams, char** command) {
  dup2(streams.job_stdout, STDOUT_FILENO);
  dup2(streams.job_stderr, STDERR_FILENO);
  if (settings.ignores_hangup) signal(SIGHUP, SIG_IGN);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  environ = settings.job_environment.data();
  execvp(command[0], command);
}

}  // namespace

void Tell(int control, const char* word, std::initializer_list<int> numbers) {
  std::string line = word;
  for (const int number : numbers) line += ' ' + std::to_string(number);
  WriteAll(control, line + '\n');
}

Job::Job(Settings& settings, const Streams& streams, char** command)
    : settings_(settings), terminal_(streams.terminal), signals_(OpenSignals()), node_pid_(getppid()) {
  const Pipe failure = MakePipe();
  // These cannot have reached the job, so Node must not take them for signals to the whole group.
  while (NextSignal(signals_) != 0) {
  }
  pid_ = Fork();
  if (pid_ == 0) {
    if (settings.stands_for_job) watch_.Attach();
    Execute(settings, streams, command);
    const char error = static_cast<char>(errno);
    WriteAll(failure.write_end, {&error, 1});
    _exit(127);
  }
  close(failure.write_end);
  unsigned char error = 0;
  if (read(failure.read_end, &error, 1) > 0) throw std::system_error(error, std::generic_category());
  watch_.Follow(pid_);
}

int Job::Wait() {
  while (!ended_) {
    pollfd watched[] = {{signals_, POLLIN, 0},
                        {node_listens_ ? settings_.control : -1, POLLIN, 0},
                        {watch_.epoll(), POLLIN, 0}};
    poll(watched, 3, watch_.TimeoutMs());
    watch_.Update();
    ReadSignals();
    ReadStatus();
    if (!ended_ && watched[1].revents != 0) Serve();
  }
  if (settings_.stands_for_job && WIFSIGNALED(status_) && getppid() == node_pid_) {
    // Node will die of the same signal, and its core file would replace the job's.
    const rlimit none{0, 0};
    prlimit(node_pid_, RLIMIT_CORE, &none, nullptr);
  }
  return status_;
}

void Job::ReadSignals() {
  while (const int number = NextSignal(signals_)) {
    // The job was told of the new size when we were, and may have asked before its terminal had it.
    if ((number == SIGWINCH || number == SIGCONT) && CopyWindowSize(STDERR_FILENO, terminal_))
      kill(0, SIGWINCH);
    if (!settings_.stands_for_job || number == SIGCHLD) continue;
    watch_.NoteOwn(number);
    Tell(settings_.control, "signal", {number});
  }
}

void Job::ReadStatus() {
  const int changes = settings_.stands_for_job ? WUNTRACED | WCONTINUED : 0;
  while (!ended_ && waitpid(pid_, &status_, WNOHANG | changes) > 0) {
    stopped_ = WIFSTOPPED(status_);
    ended_ = WIFEXITED(status_) || WIFSIGNALED(status_);
    if (stopped_) {
      Tell(settings_.control, "stopped", {WSTOPSIG(status_)});
      continue;
    }
    ResumeNode();
    if (!ended_) Tell(settings_.control, "continued");
  }
}

void Job::Serve() {
  char request[2];
  node_listens_ = recv(settings_.control, request, sizeof request, MSG_WAITALL) == sizeof request;
  if (!node_listens_) return;
  switch (static_cast<Request>(request[0])) {
    case Request::kKill:
      watch_.Send(request[1]);
      break;
    case Request::kSync:
      Tell(settings_.control, "synced",
           {getpgid(pid_) == getpgrp() ? 1 : 0, static_cast<int>(watch_.Take(request[1]))});
      break;
    case Request::kStopNode:
      // Were Node to stop itself, the job could resume just before, and nothing would wake Node.
      node_stopped_ = stopped_ && kill(node_pid_, request[1]) == 0;
      break;
  }
}

void Job::ResumeNode() {
  if (!node_stopped_ || getppid() != node_pid_) return;
  node_stopped_ = false;
  // Told as one that we got too, so that Node does not pass it on.
  kill(node_pid_, SIGCONT);
  Tell(settings_.control, "signal", {SIGCONT});
}

}  // namespace gpuscope::supervisor
