#include "card_memory.h"

#include <algorithm>

#include "machine.h"
#include "visible_cards.h"

namespace simulator {
namespace {

// Makes finding room and taking it one step, across processes.
class AllocationLock {
 public:
  AllocationLock(SharedState& shared, uint32_t pid) : owner_(shared.allocating_pid) {
    constexpr int64_t kRetryNs = 50'000;
    for (uint32_t expected = 0; !owner_.compare_exchange_strong(expected, pid);) {
      if (expected == 0 || !platform::IsAlive(expected)) continue;
      platform::SleepNs(kRetryNs);
      expected = 0;
    }
  }
  ~AllocationLock() { owner_ = 0; }
  AllocationLock(const AllocationLock&) = delete;
  AllocationLock& operator=(const AllocationLock&) = delete;

 private:
  std::atomic<uint32_t>& owner_;
};

Result AddAllocator(CardState& state, uint32_t pid, int64_t bytes) {
  Allocator* slot = FindSlot(state, 0);
  if (slot == nullptr) return kOutOfMemory;
  slot->bytes = bytes;
  slot->busy_until_us = 0;
  const auto slots = static_cast<uint32_t>(slot - state.allocators) + 1;
  if (slots > state.allocator_slots_used) state.allocator_slots_used = slots;
  slot->pid = pid;
  return kSuccess;
}

}  // namespace

Allocator* FindSlot(CardState& state, uint32_t pid) {
  for (Allocator& allocator : state.allocators) {
    if (allocator.pid == pid) return &allocator;
  }
  return nullptr;
}

double UsedBytes(const Card& card, CardState& state, double now_ms) {
  double used = std::max(0.0, card.base_memory_bytes.At(now_ms)) + card.process_memory.settled;
  for (const CardProcess* process : card.process_memory.changing) {
    if (process->life.Covers(now_ms)) used += std::max(0.0, process->memory_bytes.At(now_ms));
  }
  ForEachAllocator(state, [&](uint32_t /*pid*/, int64_t bytes) { used += static_cast<double>(bytes); });
  return std::clamp(used, 0.0, UsableBytes(card));
}

Result Allocate(uint32_t card, int64_t bytes) {
  SharedState* shared = FindSharedState();
  const WorldLease world(shared);
  if (!world) return kDriverNotLoaded;
  if (card >= world->cards.size()) return kInvalidArgument;
  // First bury the dead: one of them may have had this PID.
  for (size_t i = 0; i < world->cards.size(); ++i)
    ForEachAllocator(shared->cards[i], [](uint32_t, int64_t) {});
  if (!platform::AnnounceLife()) return kOperatingSystem;

  const uint32_t pid = platform::ProcessId();
  const AllocationLock lock(*shared, pid);
  CardState& state = shared->cards[card];
  const Card& facts = world->cards[card];
  if (static_cast<double>(bytes) > UsableBytes(facts) - UsedBytes(facts, state, ElapsedMs(*shared))) {
    return kOutOfMemory;
  }
  Allocator* own = FindSlot(state, pid);
  if (bytes < -(own == nullptr ? 0 : own->bytes.load())) return kInvalidArgument;
  if (own == nullptr) return AddAllocator(state, pid, bytes);
  own->bytes += bytes;
  return kSuccess;
}

// For any language with a C interface. Returns 0, or 20 when the card has no room.
SIMULATOR_EXPORT Result gpuscopeSimulatedAllocate(uint32_t ordinal, int64_t bytes) {
  return Allocate(CardOfOrdinal(ordinal), bytes);
}

}  // namespace simulator
