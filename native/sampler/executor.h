// Runs one schedule's jobs on one thread, and carries on with another thread when a call hangs.
//
// A hung driver call cannot be cancelled. Its thread is abandoned, and ends if the call ever returns.
// Meanwhile the executor skips that card, so it has at most one abandoned thread for each card.
#pragma once

#include <functional>
#include <list>

#include "schedule.h"

namespace gpuscope {

// Every method is called with the machine's mutex held.
class Executor {
 public:
  using Lock = std::unique_lock<std::mutex>;
  // Runs a function on a new thread, with the machine's mutex held. False if no thread could be made.
  using Spawn = std::function<bool(std::function<void(Lock&)>)>;

  Executor(Machine& machine, std::deque<CardReader>& readers, Schedule& schedule, Wakeup& wakeup,
           int64_t timeout_ns, Spawn spawn);

  bool Start();

  // Called by the watchdog. Returns whether a call is overdue, so that it should check again soon.
  // `suspended_ns` is time for which the whole process was suspended, which does not count against a call.
  bool Supervise(int64_t now_ns, int64_t suspended_ns);
  [[nodiscard]] int CallsInFlight() const;
  [[nodiscard]] int StuckCalls() const;

 private:
  struct Worker {
    std::optional<Job> job;  // Set while it is in the driver.
    int64_t started_ns = 0;
    int64_t waiting_since_ns = 0;
    bool stuck = false;
  };

  void Work(Worker& self, Lock& lock);
  // Returns the time at which it ended.
  int64_t Perform(Worker& self, const Job& job, Answer& answer, int64_t now_ns, Lock& lock);
  // Ends a pass and plans the next. Returns Schedule::kNow, or when to come back.
  int64_t Advance(int64_t now_ns);
  [[nodiscard]] bool ShouldSkip(const Job& job, int64_t now_ns) const;
  // Whether a call that was given up on may yet return in time: on this card, or on any.
  [[nodiscard]] bool HasStraggler(std::optional<size_t> card) const;
  [[nodiscard]] int64_t TimeoutNs(const Job& job) const;

  Machine& machine_;
  std::deque<CardReader>& readers_;
  Schedule& schedule_;
  Wakeup& wakeup_;
  const int64_t timeout_ns_;
  const Spawn spawn_;

  std::list<Worker> workers_;
  Worker* current_ = nullptr;
  std::vector<Job> jobs_;
  std::vector<Job> deferred_;  // Until their card's straggler has returned or stalled.
  size_t next_job_ = 0;
  bool in_pass_ = false;
  int64_t blocked_since_ns_ = kNeverNs;  // When the first call of this pass that was given up on began.
};

}  // namespace gpuscope
