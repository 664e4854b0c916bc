#include "machine.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gpuscope {
namespace {

constexpr int64_t kLongestChargeNs = 5 * kSecondNs;
constexpr int64_t kFirstBackoffNs = 5 * kSecondNs;
// Time for new handles to work, and for the Xid that explains the failure to arrive.
constexpr int64_t kFirstRenewalNs = 3 * kSecondNs;
constexpr int64_t kRenewalPeriodNs = 5 * kSecondNs;
// A renewal interrupts the cards that work, so beside those it is rarer, and rare once a card seems dead.
constexpr int64_t kSharedRenewalPeriodNs = 15 * kSecondNs;
constexpr int64_t kSeemsDeadNs = 120 * kSecondNs;
constexpr int64_t kDeadRenewalPeriodNs = 300 * kSecondNs;

bool SameNumber(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

bool SameHoldings(const ProcessList& a, const ProcessList& b) {
  return a.code == b.code && SameNumber(a.unlisted_bytes, b.unlisted_bytes) &&
         std::equal(a.entries.begin(), a.entries.end(), b.entries.begin(), b.entries.end(),
                    [](const ProcessEntry& x, const ProcessEntry& y) {
                      return x.identity == y.identity && SameNumber(x.memory_bytes, y.memory_bytes);
                    });
}

}  // namespace

double Machine::StampMs(int64_t now_ns) {
  stamped_us_ = std::max(stamped_us_ + 1, UnixUs(now_ns));
  return static_cast<double>(stamped_us_) / 1000;
}

const std::shared_ptr<const MachineState>& Machine::State() {
  if (state_changed_) {
    MachineState state{state_ ? state_->revision + 1 : 1, {}, read_every_ns_};
    for (const Card& card : cards) state.cards.push_back(card.state);
    state_ = std::make_shared<const MachineState>(std::move(state));
    state_changed_ = false;
  }
  return state_;
}

void Machine::SetReadEvery(Query query, int64_t period_ns) {
  state_changed_ |= read_every_ns_[IndexOf(query)] != period_ns;
  read_every_ns_[IndexOf(query)] = period_ns;
}

void Machine::UpdateBudgetShare() {
  double share = 0;
  for (const auto& [id, stream] : streams) {
    if (stream.config.processes && stream.periodic() && stream.config.process_interval_ns == 0)
      share = std::max(share, stream.config.process_budget_share);
  }
  if (share > 0) budget.SetShare(share);
}

bool Machine::RunsJob(const Card& card) const {
  if (!card.processes) return false;
  for (const auto& [id, stream] : streams) {
    if (stream.job_pids.empty()) continue;
    for (const ProcessEntry& entry : card.processes->entries) {
      if (std::binary_search(stream.job_pids.begin(), stream.job_pids.end(), entry.identity->pid))
        return true;
    }
  }
  return false;
}

void Machine::AddCard(unsigned index) {
  cards.emplace_back(index);
  state_changed_ = true;
}

Job Machine::DescribeJob(size_t index, int64_t now_ns) {
  const Card& card = cards[index];
  const int64_t failed_for_ns = now_ns - card.failed_ns;
  const bool driver_gone =
      card.AnyMetricGave(nvml::kUninitialized) || card.AnyMetricGave(nvml::kDriverNotLoaded);
  const bool any_works = std::any_of(selected.begin(), selected.end(), [this](size_t other) {
    return cards[other].state.status == Status::kOk;
  });
  const int64_t shared_period_ns =
      failed_for_ns < kSeemsDeadNs ? kSharedRenewalPeriodNs : kDeadRenewalPeriodNs;
  const bool due = card.IsBroken() && (driver_gone || failed_for_ns >= kFirstRenewalNs) &&
                   now_ns - renewed_ns_ >= (any_works && !driver_gone ? shared_period_ns : kRenewalPeriodNs);
  if (due) renewed_ns_ = now_ns;
  return {index, Query::kDescribe, due ? Job::kRenew : Job::kAlways};
}

void Machine::ForgetUnwatchedFaults() {
  if (std::any_of(streams.begin(), streams.end(),
                  [](const auto& entry) { return entry.second.config.faults; }))
    return;
  for (Card& card : cards) {
    card.ecc_errors = nvml::kUnknown;
    card.xids_are_old = card.record(Query::kXid).code != nvml::kNotRead;
  }
}

void Machine::Set(Card& card, Metric metric, nvml::Reading reading) {
  state_changed_ |= card.Set(metric, reading);
}

void Machine::Announce(size_t index, Event::Kind kind, double value, int64_t now_ns) {
  const Event event{StampMs(now_ns), static_cast<double>(cards[index].state.index), kind, value};
  for (auto& [id, stream] : streams) stream.AddEvent(event, State());
}

void Machine::Apply(const Job& job, const Answer& answer, int64_t started_ns, int64_t now_ns) {
  Card& card = cards[job.card];
  QueryRecord& record = card.record(job.query);
  const bool is_list = job.query == Query::kProcesses;
  int64_t cost_ns = is_list ? answer.processes->driver_cost_ns : now_ns - started_ns;
  // The watchdog would have caught a call this long, so the whole process was suspended.
  if (cost_ns > 2 * kStalledAfterNs) cost_ns = record.cost_ns;
  if (is_list) {
    const bool is_edge = job.condition == Job::kEdge && card.processes;
    budget.Charge(cost_ns, is_edge || job.condition == Job::kExpress, now_ns);
    started_ns = answer.processes->read_ns;
  }
  if (job.query == Query::kXid && !std::exchange(card.xids_are_old, false)) {
    for (const double xid : answer.xids) Announce(job.card, Event::kXid, xid, now_ns);
  }
  if (started_ns < record.started_ns) return;  // Another thread has a newer answer.
  if (answer.code == nvml::kBusy && card.state.status != Status::kOk) return;  // A renewal is no recovery.
  if (answer.code == nvml::kSuccess) card.has_answered |= Only(job.query);
  const bool may_need_reset = answer.code == nvml::kResetRequired || card.state.recovery_action != 0;
  if (nvml::IsFault(answer.code) != nvml::IsFault(record.code) && job.query != Query::kXid) {
    card.needs_recheck = true;
    sensor_wakeup.Notify();
  }
  record = {answer.code, started_ns, cost_ns, record.code == nvml::kNotRead ? cost_ns : record.cost_ns};

  if (job.query == Query::kMemory) {
    TimeMemoryCall(card, now_ns - cost_ns, now_ns);
    ApplyMemory(job.card, answer.memory, now_ns);
  } else if (is_list) {
    if (card.state.status == Status::kOk) ApplyProcesses(job.card, answer.processes, now_ns);
  } else if (job.query == Query::kDescribe) {
    state_changed_ |= card.Describe(answer.description);
  } else if (job.query == Query::kHealth) {
    if (answer.code == nvml::kSuccess) card.advised_recovery = static_cast<unsigned>(answer.first.value);
  } else if (job.query == Query::kEcc) {
    ApplyEcc(job.card, answer.first.value, now_ns);
  } else {
    ApplySensor(card, job.query, answer.first, answer.second);
  }
  if (job.query == Query::kPower) {
    state_changed_ |= std::exchange(card.state.power_source, answer.power_source) != answer.power_source;
  }
  if (may_need_reset || job.query == Query::kHealth) {
    const unsigned action = card.DeriveRecoveryAction();
    state_changed_ |= std::exchange(card.state.recovery_action, action) != action;
  }
  if (state_changed_) UpdateStatus(job.card, now_ns);
}

void Machine::TimeMemoryCall(Card& card, int64_t started_ns, int64_t now_ns) {
  const bool was_slow = card.memory_calls.slow();
  card.memory_calls.Add(started_ns, now_ns, memory_interval_ns);
  if (card.memory_calls.slow() == was_slow) return;
  const auto cost_ms = static_cast<double>(card.record(Query::kMemory).TypicalCostNs()) / kMillisecondNs;
  card.state.slow_memory_ms = was_slow ? nvml::kUnknown : cost_ms;
  // Explains the rows that fall between its readings.
  for (const Metric metric : {kMemoryUsed, kPeakMemory, kMemoryFree})
    card.state.last_failures[metric] = nvml::kBusy;
  state_changed_ = true;
}

void Machine::ApplyMemory(size_t index, const nvml::MemoryReading& memory, int64_t now_ns) {
  Card& card = cards[index];
  // True also when memory is unknown: then any tick may hide a change.
  if (memory.used_bytes != card.values[kMemoryUsed]) {
    if (!card.processes_stale) {
      card.processes_stale = true;
      card.quiet_before_change_ns = now_ns - card.memory_changed_ns;
      process_wakeup.Notify();
    }
    card.memory_changed_ns = now_ns;
  }
  const bool only_headroom = memory.code == nvml::kSuccess && std::isnan(memory.used_bytes);
  const nvml::Reading used{only_headroom ? nvml::kUnified : memory.code, memory.used_bytes};
  Set(card, kMemoryUsed, used);
  Set(card, kPeakMemory, used);
  Set(card, kMemoryFree, {memory.code, memory.free_bytes});
  if (memory.code != nvml::kSuccess) return;
  state_changed_ |=
      card.state.memory_total_bytes != memory.total_bytes || card.state.memory_from_v1 != memory.from_v1;
  card.state.memory_total_bytes = memory.total_bytes;
  card.state.memory_from_v1 = memory.from_v1;
  if (card.state.status != Status::kOk) return;
  for (auto& [id, stream] : streams) stream.SeeMemory(index, memory.used_bytes);
}

void Machine::ApplySensor(Card& card, Query query, nvml::Reading first, nvml::Reading second) {
  for (size_t metric = 0; metric < kMetricCount; metric++) {
    if (kQueryOfMetric[metric] == query) Set(card, static_cast<Metric>(metric), std::exchange(first, second));
  }
}

void Machine::ApplyEcc(size_t index, double errors, int64_t now_ns) {
  if (std::isnan(errors)) return;
  const double new_errors = errors - cards[index].ecc_errors;
  cards[index].ecc_errors = errors;
  if (new_errors > 0) Announce(index, Event::kEcc, new_errors, now_ns);
}

void Machine::ApplyProcesses(size_t index, const SharedProcessList& list, int64_t now_ns) {
  Card& card = cards[index];
  if (!card.processes || !SameHoldings(*card.processes, *list)) card.processes_revision++;
  card.processes = list;
  if (list->from_v3) state_changed_ |= !std::exchange(card.state.lists_from_v3, true);
  const double time_ms = StampMs(now_ns);
  for (auto& [id, stream] : streams) stream.AddList(index, card, time_ms, now_ns);
}

void Machine::UpdateStatus(size_t index, int64_t now_ns) {
  Card& card = cards[index];
  const Status status = card.DeriveStatus();
  if (status == card.state.status) return;
  if (card.state.status == Status::kOk) card.failed_ns = now_ns;
  card.state.status = status;
  state_changed_ = true;
  Announce(index, Event::kStatus, static_cast<double>(status), now_ns);
  if (status == Status::kOk) {
    card.describe_attempts = 0;
    card.processes_stale = true;
    card.quiet_before_change_ns = card.late_processes ? 0 : kNeverNs;
    if (card.late_processes) ApplyProcesses(index, std::exchange(card.late_processes, nullptr), now_ns);
    process_wakeup.Notify();
  } else {
    ApplyProcesses(index, std::make_shared<const ProcessList>(ProcessList{nvml::kNoAnswer, {}, now_ns}),
                   now_ns);
    sensor_wakeup.Notify();
  }
}

// The last value must not be repeated as a new one while the call is pending.
void Machine::MarkBusy(size_t index) {
  for (const Metric metric : {kMemoryUsed, kPeakMemory, kMemoryFree})
    Set(cards[index], metric, {nvml::kBusy});
}

void Machine::MarkStuck(size_t index, int64_t now_ns) {
  Card& card = cards[index];
  card.stuck_calls++;
  for (size_t metric = 0; metric < kMetricCount; metric++) {
    const bool backing_off = now_ns < card.record(kQueryOfMetric[metric]).backoff_until_ns;
    if (!backing_off) Set(card, static_cast<Metric>(metric), {nvml::kNoAnswer});
  }
  UpdateStatus(index, now_ns);
}

// The card stays stalled until every metric has been read again. One stall may be chance; a second in a row
// means that the call is always that slow, so it is made less often.
void Machine::MarkUnstuck(const Job& job, const Answer& answer, int64_t started_ns, int64_t now_ns) {
  Card& card = cards[job.card];
  card.stuck_calls--;
  card.needs_recheck = true;
  sensor_wakeup.Notify();
  QueryRecord& record = card.record(job.query);
  if (++record.stalls_in_a_row < 2 || job.query == Query::kMemory || job.query == Query::kDescribe) return;
  if (job.query == Query::kProcesses) {
    record.started_ns = started_ns;
    record.cost_ns = record.previous_cost_ns = std::min(now_ns - started_ns, kLongestChargeNs);
    budget.Charge(record.cost_ns, job.condition == Job::kExpress, now_ns);
    if (now_ns - started_ns < kLongestChargeNs) card.late_processes = answer.processes;
    return;
  }
  record.backoff_until_ns = now_ns + (kFirstBackoffNs << std::min(record.stalls_in_a_row - 2, 6));
  ApplySensor(card, job.query, {nvml::kBusy}, {nvml::kBusy});
}

}  // namespace gpuscope
