#include "slow_card_schedule.h"

#include <algorithm>

namespace gpuscope {

int64_t SlowCardSchedule::Plan(int64_t now_ns, std::vector<Job>& jobs) {
  const auto is_apart = [this](size_t index) { return machine_.cards[index].read_apart; };
  const int64_t interval_ns = machine_.memory_interval_ns;
  if (interval_ns == kNeverNs || std::none_of(machine_.selected.begin(), machine_.selected.end(), is_apart))
    return kNeverNs;
  const int64_t due_ns = NextOnGridNs(planned_ns_, interval_ns);
  if (due_ns > now_ns) return due_ns;
  planned_ns_ = now_ns;
  for (const size_t index : machine_.selected) {
    if (is_apart(index)) jobs.push_back({index, Query::kMemory});
  }
  return kNow;
}

}  // namespace gpuscope
