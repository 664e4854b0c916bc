#include "tick_schedule.h"

#include <algorithm>

namespace gpuscope {

int64_t TickSchedule::Plan(int64_t now_ns, std::vector<Job>& jobs) {
  int64_t due_ns = kNeverNs;
  int64_t interval_ns = kNeverNs;
  QuerySet queries = 0;
  for (const auto& [id, stream] : machine_.streams) {
    due_ns = std::min(due_ns, stream.next_tick_ns);
    if (stream.next_tick_ns <= now_ns) queries |= stream.queries;
    if (stream.periodic() && Has(stream.queries, Query::kMemory))
      interval_ns = std::min(interval_ns, stream.config.interval_ns);
  }
  machine_.memory_interval_ns = interval_ns;
  if (due_ns > now_ns) return due_ns;
  tick_ns_ = now_ns;
  if (!Has(queries, Query::kMemory)) return kNow;
  const auto is_fast = [this](size_t index) { return !machine_.cards[index].memory_calls.slow(); };
  // Where every card is slow, rows of unknowns between their readings would help nobody.
  const bool any_fast = std::any_of(machine_.selected.begin(), machine_.selected.end(), is_fast);
  for (const size_t index : machine_.selected) {
    const bool apart = any_fast && !is_fast(index);
    machine_.cards[index].read_apart = apart;
    if (apart) {
      machine_.slow_card_wakeup.Notify();
    } else {
      jobs.push_back({index, Query::kMemory});
    }
  }
  return kNow;
}

// A stream that has not started gets no row yet, but its peaks are already being kept.
void TickSchedule::Finish(int64_t now_ns) {
  const double time_ms = machine_.StampMs(now_ns);
  for (auto& [id, stream] : machine_.streams) {
    if (stream.next_tick_ns > tick_ns_) continue;
    stream.next_tick_ns = NextOnGridNs(tick_ns_, stream.config.interval_ns);
    if (!stream.started()) continue;
    stream.AddRow(machine_.cards, time_ms, now_ns, machine_.State(), false);
    stream.WakeIfReady(now_ns);
  }
}

}  // namespace gpuscope
