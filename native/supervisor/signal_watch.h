// Notices when the job is sent a signal, without tracing it.
//
// An epoll entry for a signalfd waits on the signals of the process that added it (see signalfd(2)), even
// after an exec. So the job adds one before it starts, and we are woken by each signal that it does not
// ignore. Linux does not say which signal that was, so the job's other sources of signals have to be ruled
// out.
#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdint>

namespace gpuscope::supervisor {

enum class Receipt : char { kNone, kUnknown, kReceived };

class SignalWatch {
 public:
  // The entry counts as ready only for a process that has this pending. So we keep one, and never read it.
  static constexpr int kKeptPending = SIGILL;

  SignalWatch();
  // Call in the job, while it still blocks all signals.
  void Attach() const;
  // Call once the job has started.
  void Follow(pid_t job);

  // Call when `epoll()` is readable, or after `TimeoutMs()`.
  void Update();
  int TimeoutMs() const;

  // We got this signal, so the job may have too.
  void NoteOwn(int number);
  // Sends the job a signal, which is not taken for anybody else's.
  void Send(int number);
  // Whether the job has just been sent this signal.
  Receipt Take(int number);

  int epoll() const { return epoll_; }
  int signals() const { return signals_; }

 private:
  using Clock = std::chrono::steady_clock;

  bool WasWoken() const;
  bool CanOnlyHaveBeen(int number) const;

  int epoll_;
  int signals_;
  pid_t job_ = 0;
  bool works_ = false;
  Clock::time_point woken_at_;
  std::array<Clock::time_point, NSIG> own_at_{};
  // The last signal that did not come from a child of the job.
  struct Stray {
    Clock::time_point at;
    bool explained = true;
  } stray_;
  // An earlier one was never explained, so the job may have a timer, or someone else who signals it.
  bool has_other_source_ = false;
  // The job's `child_faults`, from before any signal that is still to be seen.
  uint64_t child_faults_ = 0;
};

}  // namespace gpuscope::supervisor
