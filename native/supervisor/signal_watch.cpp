#include "signal_watch.h"

#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "process_state.h"

namespace gpuscope::supervisor {
namespace {

// Node asks 50 ms after its own copy, and the job's may have come a little before that.
constexpr std::chrono::milliseconds kJustNow{150};
// A sender that goes through a tree of processes takes less than this.
constexpr std::chrono::seconds kOneSweep{1};
// A job may reap a child with no signal to tell us.
constexpr std::chrono::milliseconds kLookAgain{500};
constexpr std::chrono::milliseconds kPause{5};

int OpenKeptPending() {
  sigset_t kept;
  sigemptyset(&kept);
  sigaddset(&kept, SignalWatch::kKeptPending);
  raise(SignalWatch::kKeptPending);
  return signalfd(-1, &kept, SFD_CLOEXEC);
}

}  // namespace

SignalWatch::SignalWatch() : epoll_(epoll_create1(EPOLL_CLOEXEC)), signals_(OpenKeptPending()) {}

void SignalWatch::Attach() const {
  epoll_event wanted{EPOLLIN | EPOLLET, {}};
  epoll_ctl(epoll_, EPOLL_CTL_ADD, signals_, &wanted);
  // A trial, since a sandbox that only imitates Linux may differ. It is discarded once it is unblocked.
  raise(SIGURG);
}

void SignalWatch::Follow(pid_t job) {
  job_ = job;
  works_ = WasWoken();
}

bool SignalWatch::WasWoken() const {
  epoll_event event{};
  return epoll_wait(epoll_, &event, 1, 0) > 0;
}

void SignalWatch::Update() {
  const uint64_t child_faults = StateOf(job_).child_faults;
  if (!WasWoken()) {
    child_faults_ = child_faults;
    return;
  }
  const bool is_streaming = Clock::now() - woken_at_ < 2 * kPause;
  woken_at_ = Clock::now();
  // In this order, a child that has ended shows either as a zombie or as reaped. Whether the job handles
  // SIGCHLD says nothing: libuv drops its handler with its last child.
  if (AllChildrenRun(job_) && StateOf(job_).child_faults == child_faults_) {
    has_other_source_ = has_other_source_ || !stray_.explained;
    stray_ = {woken_at_, false};
  }
  // A job that is sent a stream of signals must not keep us busy.
  if (is_streaming) std::this_thread::sleep_for(kPause);
}

// Soon after a signal, since the job may be about to reap, and then at doubling intervals.
int SignalWatch::TimeoutMs() const {
  const auto passed = std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - woken_at_);
  return works_ ? static_cast<int>(std::min(passed, kLookAgain).count()) : -1;
}

void SignalWatch::NoteOwn(int number) { own_at_[static_cast<size_t>(number)] = Clock::now(); }

void SignalWatch::Send(int number) {
  Update();
  kill(job_, number);
  WasWoken();
}

// In doubt it says no: a signal that is lost does more harm than one that comes twice.
bool SignalWatch::CanOnlyHaveBeen(int number) const {
  if (stray_.explained || has_other_source_ || Clock::now() - stray_.at > kJustNow) return false;
  for (int other = 1; other < NSIG; ++other) {
    if (other != number && own_at_[static_cast<size_t>(other)] > stray_.at - kJustNow) return false;
  }
  // Had it no handler, that signal would have ended it.
  return StateOf(job_).Catches(number);
}

Receipt SignalWatch::Take(int number) {
  Update();
  const Clock::time_point own_at = own_at_[static_cast<size_t>(number)];
  // These are the two whose second copy tells a program to give up at once.
  const bool received = (number == SIGTERM || number == SIGINT) && CanOnlyHaveBeen(number);
  if (received || std::chrono::abs(stray_.at - own_at) < kJustNow) stray_.explained = true;
  if (received) return Receipt::kReceived;
  return works_ && woken_at_ < own_at - kOneSweep ? Receipt::kNone : Receipt::kUnknown;
}

}  // namespace gpuscope::supervisor
