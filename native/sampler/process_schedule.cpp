#include "process_schedule.h"

#include <algorithm>

namespace gpuscope {
namespace {

constexpr int64_t kHeartbeatSlackNs = 50 * kMillisecondNs;  // Lets the cards' heartbeats share a wake-up.
constexpr int64_t kQuietPeriodNs = 400 * kMillisecondNs;
constexpr double kJobCardWeight = 4;

// A change after a quiet period gets an urgent read; constant changes get routine ones.
bool HasIsolatedChange(const Card& card, int64_t tick_interval_ns) {
  return card.processes_stale &&
         card.quiet_before_change_ns >= std::max(kQuietPeriodNs, tick_interval_ns * 3 / 2);
}

}  // namespace

// One card at a time, so that an urgent one never queues behind a round of the others.
int64_t ProcessSchedule::PlanWithinBudget(int64_t tick_interval_ns, int64_t spacing_ns, int64_t now_ns,
                                          std::vector<Job>& jobs) {
  int64_t wake_ns = kNeverNs;
  std::optional<size_t> chosen;
  std::pair<bool, double> best_claim;
  for (const size_t index : machine_.selected) {
    const Card& card = machine_.cards[index];
    if (card.state.status != Status::kOk || !card.HasHandle()) continue;
    const QueryRecord& record = card.record(Query::kProcesses);
    const int64_t heartbeat_ns = record.started_ns + kHeartbeatNs;
    if (!card.processes_stale && now_ns < heartbeat_ns - kHeartbeatSlackNs) {
      wake_ns = std::min(wake_ns, heartbeat_ns);
      continue;
    }
    const auto earliest_ns = [&](bool express) {
      return machine_.budget.EarliestStartNs(record.TypicalCostNs(), express, now_ns);
    };
    const int64_t express_ns = HasIsolatedChange(card, tick_interval_ns) ? earliest_ns(true) : kNeverNs;
    const int64_t spaced_ns = spacing_ns > 0 ? NextOnGridNs(record.started_ns, spacing_ns) : now_ns;
    const int64_t start_ns = std::min(express_ns, std::max(spaced_ns, earliest_ns(false)));
    if (start_ns > now_ns) {
      wake_ns = std::min(wake_ns, start_ns);
      continue;
    }
    // A heartbeat's wait counts from when it fell due, so that changed cards go first but none starves.
    const auto waited_ns =
        static_cast<double>(now_ns - (card.processes_stale ? record.started_ns : heartbeat_ns));
    const std::pair claim{express_ns <= now_ns,
                          waited_ns * (card.processes_stale && machine_.RunsJob(card) ? kJobCardWeight : 1)};
    if (!chosen || claim > best_claim) {
      chosen = index;
      best_claim = claim;
    }
  }
  if (!chosen) return wake_ns;
  jobs.push_back({*chosen, Query::kProcesses, best_claim.first ? Job::kExpress : Job::kAlways});
  return kNow;
}

int64_t ProcessSchedule::Plan(int64_t now_ns, std::vector<Job>& jobs) {
  int64_t forced_interval_ns = kNeverNs;
  int64_t tick_interval_ns = kNeverNs;
  int64_t spacing_ns = kNeverNs;
  // Where streams disagree, the one that asks for most is served.
  for (const auto& [id, stream] : machine_.streams) {
    const StreamConfig& config = stream.config;
    if (!config.processes || !stream.periodic() || !stream.started()) continue;
    if (config.process_interval_ns > 0) {
      forced_interval_ns = std::min(forced_interval_ns, config.process_interval_ns);
    } else {
      tick_interval_ns = std::min(tick_interval_ns, config.interval_ns);
      spacing_ns = std::min(spacing_ns, config.list_spacing_ns);
    }
  }
  const int64_t forced_due_ns =
      forced_interval_ns == kNeverNs ? kNeverNs : NextOnGridNs(forced_ns_, forced_interval_ns);
  if (forced_due_ns <= now_ns) {
    forced_ns_ = now_ns;
    for (const size_t card : machine_.selected) jobs.push_back({card, Query::kProcesses});
    return kNow;
  }
  if (tick_interval_ns == kNeverNs) return forced_due_ns;
  machine_.UpdateBudgetShare();
  return std::min(forced_due_ns, PlanWithinBudget(tick_interval_ns, spacing_ns, now_ns, jobs));
}

}  // namespace gpuscope
