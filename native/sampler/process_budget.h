// Rations the time for which process lists hold the driver's lock.
#pragma once

#include <array>

#include "clock.h"

namespace gpuscope {

// Routine reads are paced evenly by a token bucket that every read draws on. An isolated change need not wait
// for it: it has an express bucket of its own, which refills more slowly, so that routine reads always get a
// share. A hard cap applies to both: no read starts that would overspend the last 10 s.
class ProcessBudget {
 public:
  void SetShare(double share) { share_ = share; }

  // Counts a read, whether or not it waited for its turn.
  void Charge(int64_t cost_ns, bool express, int64_t now_ns);

  // Whether a phase's edge, which cannot wait, may read a list now. It draws on the express bucket, but
  // leaves some for isolated changes, and more unless the list is `urgent`.
  bool AllowsEdge(int64_t cost_ns, bool urgent, int64_t now_ns);

  // When a read may start; at most `now_ns` if it may start now.
  int64_t EarliestStartNs(int64_t cost_ns, bool express, int64_t now_ns);

 private:
  static constexpr int64_t kWindowNs = 10 * kSecondNs;
  static constexpr int64_t kSlotNs = 100 * kMillisecondNs;

  // The first two are shares of the budget.
  struct Bucket {
    double refill, savings;
    double tokens_ns = 0;
  };

  void Advance(int64_t now_ns);
  [[nodiscard]] double allowance_ns() const { return share_ * kWindowNs; }

  double share_ = 0.05;
  Bucket routine_{0.75, 0.05};
  Bucket express_{0.5, 0.25};
  int64_t advanced_ns_ = 0;
  std::array<int64_t, kWindowNs / kSlotNs + 1> spent_by_slot_ns_{};
  int64_t spent_ns_ = 0;
};

}  // namespace gpuscope
