#include "sensor_schedule.h"

#include <algorithm>

namespace gpuscope {
namespace {

constexpr int64_t kLongestBackOffNs = 5 * kSecondNs;
constexpr int64_t kRetryUnsupportedNs = 10 * kSecondNs;
constexpr int64_t kPromptRecheckNs = 50 * kMillisecondNs;
constexpr int64_t kRoutineRecheckNs = kSecondNs;

// Sensors are read just ahead of the tick that will carry them.
int64_t LeadNs(int64_t period_ns) { return (period_ns < kSecondNs ? 10 : 110) * kMillisecondNs; }

}  // namespace

// kNeverNs when no stream wants it.
int64_t SensorSchedule::PeriodNs(Query query) const {
  int64_t finest_interval_ns = kNeverNs;
  for (const auto& [id, stream] : machine_.streams) {
    if (stream.periodic() && Has(stream.queries, query)) {
      finest_interval_ns =
          std::min(finest_interval_ns, std::max(stream.config.interval_ns, stream.config.sensor_spacing_ns));
    }
  }
  if (finest_interval_ns == kNeverNs) return kNeverNs;

  int64_t refresh_ms = kRefreshMs[IndexOf(query)];
  int64_t cost_ns = 0;
  for (const size_t index : machine_.selected) {
    const Card& card = machine_.cards[index];
    cost_ns += card.record(query).TypicalCostNs();
    if (query == Query::kPower && card.state.description.fast_power_sensor) refresh_ms = kFastPowerRefreshMs;
  }
  const int64_t period_ns = std::max(refresh_ms * kMillisecondNs, finest_interval_ns);
  return NextOnGridNs(std::min(cost_ns * kSensorTimeShare, kLongestBackOffNs), period_ns);
}

int64_t SensorSchedule::PlanSensor(Query query, int64_t now_ns, std::vector<Job>& jobs) {
  const int64_t period_ns = PeriodNs(query);
  if (period_ns == kNeverNs) return kNeverNs;
  machine_.SetReadEvery(query, period_ns);
  int64_t& planned_ns = planned_ns_[IndexOf(query)];
  const int64_t due_ns = NextOnGridNs(planned_ns + LeadNs(period_ns), period_ns) - LeadNs(period_ns);
  if (due_ns > now_ns) return due_ns;
  planned_ns = now_ns;
  for (const size_t index : machine_.selected) {
    const Card& card = machine_.cards[index];
    const QueryRecord& record = card.record(query);
    // A sensor that has answered before has only dropped out.
    const bool unsupported = nvml::IsUnsupported(record.code) && !Has(card.has_answered, query);
    if (!unsupported || now_ns - record.started_ns >= kRetryUnsupportedNs) jobs.push_back({index, query});
  }
  return now_ns;
}

int64_t SensorSchedule::PlanRecheck(size_t index, int64_t now_ns, std::vector<Job>& jobs) {
  Card& card = machine_.cards[index];
  const bool failing = card.needs_recheck || card.state.status != Status::kOk;
  if (card.stuck_calls > 0 || (!failing && !card.NeedsDescribing())) return kNeverNs;
  const int64_t due_ns = card.rechecked_ns + (card.needs_recheck ? kPromptRecheckNs : kRoutineRecheckNs);
  if (due_ns > now_ns) return due_ns;
  card.needs_recheck = false;
  card.rechecked_ns = now_ns;
  if (card.NeedsDescribing()) jobs.push_back(machine_.DescribeJob(index, now_ns));
  if (card.state.recovery_action != 0) jobs.push_back({index, Query::kHealth});
  // Memory goes last, so that a card that recovers has a fresh value.
  for (size_t query = kMetricQueryCount; failing && query-- > 0;) {
    jobs.push_back({index, static_cast<Query>(query)});
  }
  return now_ns;
}

int64_t SensorSchedule::Plan(int64_t now_ns, std::vector<Job>& jobs) {
  const auto& streams = machine_.streams;
  if (std::none_of(streams.begin(), streams.end(),
                   [](const auto& entry) { return entry.second.periodic(); })) {
    return kNeverNs;
  }
  int64_t due_ns = kNeverNs;
  for (const size_t index : machine_.selected) due_ns = std::min(due_ns, PlanRecheck(index, now_ns, jobs));
  for (size_t query = IndexOf(Query::kMemory) + 1; query < kTimedQueryCount; query++) {
    due_ns = std::min(due_ns, PlanSensor(static_cast<Query>(query), now_ns, jobs));
  }
  return due_ns <= now_ns ? kNow : due_ns;
}

}  // namespace gpuscope
