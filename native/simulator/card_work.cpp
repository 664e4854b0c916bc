#include "card_work.h"

#include <algorithm>

#include "card_memory.h"
#include "machine.h"
#include "visible_cards.h"

namespace simulator {
namespace {

constexpr int64_t kBucketUs = 10'000;
// The rest of the ring is history, for a sensor's longest period and window together.
constexpr int64_t kLongestQueueUs = kBucketUs * kWorkBuckets / 2;

// A bucket holds its number, which tells it from an older one in the same place, above its busy time.
constexpr unsigned kBusyBits = 16;

int64_t BusyUs(uint64_t bucket, int64_t number) {
  const bool is_current = bucket >> kBusyBits == static_cast<uint64_t>(number);
  return is_current ? static_cast<int64_t>(bucket & ((1U << kBusyBits) - 1)) : 0;
}

void RecordWork(CardState& state, int64_t start_us, int64_t end_us) {
  for (int64_t number = start_us / kBucketUs; number * kBucketUs < end_us; ++number) {
    const int64_t busy_us =
        std::min(end_us, (number + 1) * kBucketUs) - std::max(start_us, number * kBucketUs);
    std::atomic<uint64_t>& bucket = state.work_buckets[number % kWorkBuckets];
    const uint64_t tag = static_cast<uint64_t>(number) << kBusyBits;
    uint64_t seen = bucket;
    while (!bucket.compare_exchange_weak(seen, tag + static_cast<uint64_t>(BusyUs(seen, number) + busy_us))) {
    }
  }
}

}  // namespace

double WorkPercent(const CardState& state, const Sensor& sensor, double end_ms) {
  // Whole buckets only, since the one in progress is not yet full.
  const int64_t end = static_cast<int64_t>(end_ms * 1000) / kBucketUs;
  const int64_t count = std::max<int64_t>(1, static_cast<int64_t>(sensor.window_ms * 1000) / kBucketUs);
  int64_t busy_us = 0;
  for (int64_t number = std::max<int64_t>(0, end - count); number < end; ++number) {
    busy_us += BusyUs(state.work_buckets[number % kWorkBuckets], number);
  }
  return 100 * static_cast<double>(busy_us) / static_cast<double>(count * kBucketUs);
}

// Queues work without waiting for it. Returns the microseconds until the card has done it, or -1 when there
// is no such card or its queue would pass 10 s.
SIMULATOR_EXPORT int64_t gpuscopeSimulatedWork(uint32_t ordinal, int64_t duration_us) {
  const uint32_t card = CardOfOrdinal(ordinal);
  if (card == kNoCard || duration_us < 0 || duration_us > kLongestQueueUs) return -1;
  SharedState& shared = *FindSharedState();
  CardState& state = shared.cards[card];
  const auto now_us = static_cast<int64_t>(ElapsedMs(shared) * 1000);
  int64_t queued_until_us = state.busy_until_us;
  int64_t end_us = 0;
  do {
    end_us = std::max(now_us, queued_until_us) + duration_us;
    if (end_us - now_us > kLongestQueueUs) return -1;
  } while (!state.busy_until_us.compare_exchange_weak(queued_until_us, end_us));
  RecordWork(state, end_us - duration_us, end_us);
  if (Allocator* own = FindSlot(state, platform::ProcessId())) own->busy_until_us = end_us;
  return end_us - now_us;
}

}  // namespace simulator
