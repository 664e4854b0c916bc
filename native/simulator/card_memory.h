// Who holds a card's memory: the scenario, and real processes that allocate under their own PIDs.
#pragma once

#include <cstdint>

#include "platform.h"
#include "shared_state.h"

namespace simulator {

// Calls `visit(pid, bytes)` for each real process on the card, and frees the slots of those that have died.
template <typename Visit>
void ForEachAllocator(CardState& state, Visit visit) {
  for (uint32_t slot = 0, end = state.allocator_slots_used; slot < end; ++slot) {
    Allocator& allocator = state.allocators[slot];
    uint32_t pid = allocator.pid;
    if (pid == 0) continue;
    if (platform::IsAlive(pid)) {
      visit(pid, allocator.bytes.load());
    } else {
      allocator.pid.compare_exchange_strong(pid, 0);
    }
  }
}

Allocator* FindSlot(CardState& state, uint32_t pid);  // Null when the process is not on the card.

inline double UsableBytes(const Card& card) { return card.total_bytes - card.reserved_bytes; }

inline bool MemoryDependsOnTime(const Card& card) {
  return !card.base_memory_bytes.IsConstant() || !card.process_memory.changing.empty();
}

// Without the driver's reservation, and never more than fits.
double UsedBytes(const Card& card, CardState& state, double now_ms);

// For the calling process. Negative bytes free.
Result Allocate(uint32_t card, int64_t bytes);

}  // namespace simulator
