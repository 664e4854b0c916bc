#include "process_budget.h"

#include <algorithm>

namespace gpuscope {
namespace {

constexpr double kRoutineShareOfWindow = 0.85;  // The rest is kept for isolated changes.
// Shares of a window's allowance. By default they give edges a burst of some 16 lists at 4.5 ms each.
constexpr double kKeptFromUrgentEdges = 0.1;
constexpr double kKeptFromOtherEdges = 0.15;
constexpr int64_t kFreeListNs = 50'000;  // It costs no more than the rest of an edge.

}  // namespace

void ProcessBudget::Advance(int64_t now_ns) {
  if (now_ns <= advanced_ns_) return;
  for (Bucket* bucket : {&routine_, &express_}) {
    const double earned_ns = static_cast<double>(now_ns - advanced_ns_) * share_ * bucket->refill;
    bucket->tokens_ns = std::min(bucket->tokens_ns + earned_ns, allowance_ns() * bucket->savings);
  }
  const auto slots = static_cast<int64_t>(spent_by_slot_ns_.size());
  const int64_t newest = now_ns / kSlotNs;
  for (int64_t slot = std::max(advanced_ns_ / kSlotNs, newest - slots) + 1; slot <= newest; slot++) {
    spent_ns_ -= spent_by_slot_ns_[slot % slots];
    spent_by_slot_ns_[slot % slots] = 0;
  }
  advanced_ns_ = now_ns;
}

void ProcessBudget::Charge(int64_t cost_ns, bool express, int64_t now_ns) {
  Advance(now_ns);
  const auto cost = static_cast<double>(cost_ns);
  // The deficit is capped at one window's tokens, or at this read's cost if that is more.
  routine_.tokens_ns = std::max(routine_.tokens_ns - cost, -std::max(cost, allowance_ns() * routine_.refill));
  if (express) express_.tokens_ns -= cost;
  spent_by_slot_ns_[(advanced_ns_ / kSlotNs) % spent_by_slot_ns_.size()] += cost_ns;
  spent_ns_ += cost_ns;
}

bool ProcessBudget::AllowsEdge(int64_t cost_ns, bool urgent, int64_t now_ns) {
  if (cost_ns < kFreeListNs) return true;
  return EarliestStartNs(cost_ns, true, now_ns) <= now_ns &&
         express_.tokens_ns >= allowance_ns() * (urgent ? kKeptFromUrgentEdges : kKeptFromOtherEdges);
}

int64_t ProcessBudget::EarliestStartNs(int64_t cost_ns, bool express, int64_t now_ns) {
  Advance(now_ns);
  const double room_ns = allowance_ns() * (express ? 1 : kRoutineShareOfWindow);
  if (express && static_cast<double>(cost_ns) > room_ns) return kNeverNs;
  if (spent_ns_ > 0 && static_cast<double>(spent_ns_ + cost_ns) > room_ns)
    return NextOnGridNs(now_ns, kSlotNs);
  const Bucket& bucket = express ? express_ : routine_;
  return now_ns + static_cast<int64_t>(std::max(0.0, -bucket.tokens_ns) / (share_ * bucket.refill));
}

}  // namespace gpuscope
