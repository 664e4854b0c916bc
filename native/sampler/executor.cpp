#include "executor.h"

#include <algorithm>

namespace gpuscope {
namespace {

constexpr int64_t kWakeCardNs = 4 * kSecondNs;  // Looking a card up also starts it, if nothing else has.
// After one hang, calls are given up on quickly; but one that is merely slow must not count as stalled.
constexpr int64_t kLeastOwnWaitNs = 400 * kMillisecondNs;
constexpr int64_t kStragglerPollNs = 2 * kMillisecondNs;

}  // namespace

Executor::Executor(Machine& machine, std::deque<CardReader>& readers, Schedule& schedule, Wakeup& wakeup,
                   int64_t timeout_ns, Spawn spawn)
    : machine_(machine),
      readers_(readers),
      schedule_(schedule),
      wakeup_(wakeup),
      timeout_ns_(timeout_ns),
      spawn_(std::move(spawn)) {}

bool Executor::Start() {
  const auto worker = workers_.emplace(workers_.end());
  const bool started = spawn_([this, worker](Lock& lock) {
    Work(*worker, lock);
    if (current_ == &*worker) current_ = nullptr;
    workers_.erase(worker);
  });
  if (started) {
    current_ = &*worker;
  } else {
    workers_.erase(worker);
  }
  return started;
}

void Executor::Work(Worker& self, Lock& lock) {
  Answer answer;
  int64_t now_ns = NowNs();
  while (!machine_.stopping && current_ == &self) {
    if (next_job_ < jobs_.size()) {
      Job job = jobs_[next_job_++];
      job.slow_memory = !machine_.cards[job.card].GivesMemoryPromptly(now_ns);
      if (HasStraggler(job.card)) {
        deferred_.push_back(job);
      } else if (!ShouldSkip(job, now_ns)) {
        now_ns = Perform(self, job, answer, now_ns, lock);
      }
    } else if (const int64_t wake_ns = Advance(now_ns); wake_ns != Schedule::kNow) {
      lock.unlock();
      wakeup_.SleepUntil(wake_ns);
      lock.lock();
      now_ns = NowNs();
    }
  }
}

int64_t Executor::Advance(int64_t now_ns) {
  // An executor with a long timeout also waits for its stragglers, so that its pass is complete.
  const bool waits_for_stragglers = timeout_ns_ >= kStalledAfterNs;
  if (waits_for_stragglers && HasStraggler({})) return now_ns + kStragglerPollNs;
  jobs_.clear();
  next_job_ = 0;
  if (waits_for_stragglers) jobs_.swap(deferred_);
  deferred_.clear();
  if (!jobs_.empty()) return Schedule::kNow;
  if (in_pass_) schedule_.Finish(now_ns);
  blocked_since_ns_ = kNeverNs;
  const int64_t wake_ns = schedule_.Plan(now_ns, jobs_);
  in_pass_ = wake_ns == Schedule::kNow;
  return wake_ns;
}

bool Executor::HasStraggler(std::optional<size_t> card) const {
  return workers_.size() > 1 && std::any_of(workers_.begin(), workers_.end(), [&](const Worker& worker) {
           return worker.job && !worker.stuck && (!card || worker.job->card == *card);
         });
}

bool Executor::ShouldSkip(const Job& job, int64_t now_ns) const {
  const Card& card = machine_.cards[job.card];
  if (card.stuck_calls > 0 || now_ns < card.record(job.query).backoff_until_ns) return true;
  if (job.query != Query::kProcesses) return !card.HasHandle() && job.query != Query::kDescribe;
  return !card.HasHandle() || card.state.status != Status::kOk || !schedule_.StillWants(job, now_ns);
}

int64_t Executor::Perform(Worker& self, const Job& job, Answer& answer, int64_t now_ns, Lock& lock) {
  if (job.query == Query::kProcesses) machine_.cards[job.card].processes_stale = false;
  if (job.query == Query::kMemory) machine_.cards[job.card].memory_call_started_ns = now_ns;
  self = {job, now_ns, now_ns};
  CardReader& reader = readers_[job.card];  // Under the lock, since opening adds readers.
  lock.unlock();
  reader.Read(job, answer);
  lock.lock();
  const int64_t ended_ns = NowNs();
  self.job.reset();
  if (job.query == Query::kMemory) machine_.cards[job.card].memory_call_started_ns = kNeverNs;
  // A reading that took this long could be from any time; a card's identity and Xids are still valid.
  const bool timeless = job.query == Query::kDescribe || job.query == Query::kXid;
  if (self.stuck) machine_.MarkUnstuck(job, answer, now_ns, ended_ns);
  if (!self.stuck || timeless) machine_.Apply(job, answer, now_ns, ended_ns);
  return ended_ns;
}

int64_t Executor::TimeoutNs(const Job& job) const {
  if (job.query == Query::kDescribe && blocked_since_ns_ == kNeverNs) return kWakeCardNs;
  // After one hang the whole driver may be blocked, and every card must be found stalled within 2 s.
  const auto cards = static_cast<int64_t>(machine_.selected.size());
  const int64_t timeout_ns = blocked_since_ns_ == kNeverNs
                                 ? timeout_ns_
                                 : std::min(100 * kMillisecondNs, 500 * kMillisecondNs / cards);
  // A call that is always slow is waited for.
  const int64_t usual_ns = machine_.cards[job.card].record(job.query).cost_ns;
  return std::clamp(2 * usual_ns, timeout_ns, kStalledAfterNs);
}

bool Executor::Supervise(int64_t now_ns, int64_t suspended_ns) {
  for (Worker& worker : workers_) {
    worker.started_ns = std::min(now_ns, worker.started_ns + suspended_ns);
    worker.waiting_since_ns = std::min(now_ns, worker.waiting_since_ns + suspended_ns);
  }
  if (Worker* slow = current_; slow != nullptr && slow->job) {
    const Job job = *slow->job;
    if (now_ns - slow->started_ns >= TimeoutNs(job) && Start()) {
      blocked_since_ns_ = std::min(blocked_since_ns_, slow->started_ns);
      slow->waiting_since_ns = blocked_since_ns_;
      if (job.query == Query::kMemory && machine_.cards[job.card].stuck_calls == 0)
        machine_.MarkBusy(job.card);
    }
  }
  for (Worker& worker : workers_) {
    if (!worker.job || worker.stuck) continue;
    const int64_t own_limit_ns = worker.job->query == Query::kDescribe ? kWakeCardNs : kLeastOwnWaitNs;
    if (now_ns - worker.started_ns < own_limit_ns || now_ns - worker.waiting_since_ns < kStalledAfterNs)
      continue;
    worker.stuck = true;
    machine_.MarkStuck(worker.job->card, now_ns);
  }
  return blocked_since_ns_ != kNeverNs;
}

int Executor::CallsInFlight() const {
  return static_cast<int>(
      std::count_if(workers_.begin(), workers_.end(), [](auto& worker) { return worker.job; }));
}

int Executor::StuckCalls() const {
  return static_cast<int>(std::count_if(workers_.begin(), workers_.end(),
                                        [](auto& worker) { return worker.job && worker.stuck; }));
}

}  // namespace gpuscope
