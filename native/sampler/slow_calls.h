// Tells a card whose memory calls are slow from one that met a held lock or a descheduled thread.
#pragma once

#include <algorithm>

#include "clock.h"

namespace gpuscope {

class SlowCalls {
 public:
  // `interval_ns` is how often the call should be made.
  void Add(int64_t started_ns, int64_t ended_ns, int64_t interval_ns) {
    const bool slow = ended_ns - started_ns > std::max(interval_ns / 2, kLeastSlowNs);
    if (slow == slow_) {
      contrary_calls_ = 0;
      return;
    }
    if (contrary_calls_++ == 0) contrary_since_ns_ = started_ns;
    if (contrary_calls_ < kLeastCalls || (slow && ended_ns - contrary_since_ns_ < kLeastSpanNs)) return;
    slow_ = slow;
    contrary_calls_ = 0;
  }

  [[nodiscard]] bool slow() const { return slow_; }

 private:
  static constexpr int64_t kLeastSlowNs = 200'000;  // Well above a healthy call, at about 12 µs.
  static constexpr int kLeastCalls = 3;
  // Longer than all the lists of eight cards hold the driver's lock.
  static constexpr int64_t kLeastSpanNs = 150 * kMillisecondNs;

  bool slow_ = false;
  int contrary_calls_ = 0;
  int64_t contrary_since_ns_ = 0;
};

}  // namespace gpuscope
