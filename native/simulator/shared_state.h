// What changes as calls are made. It lives in a file that every process using the machine maps, and starts
// as zeros. Any of those processes may be killed at any moment, so nothing here waits on a dead owner.
#pragma once

#include <atomic>
#include <cstdint>

#include "world.h"

namespace simulator {

constexpr uint32_t kMaxFaults = 1024;
constexpr uint32_t kMaxCallers = 4096;
constexpr uint32_t kMaxAllocatorsPerCard = 256;
constexpr int64_t kWorkBuckets = 2048;
constexpr uint32_t kClosedGeneration = 0xFFFFFFFF;

struct Allocator {
  std::atomic<uint32_t> pid;  // Zero when the slot is free.
  std::atomic<int64_t> bytes;
  std::atomic<int64_t> busy_until_us;
};

struct CardState {
  std::atomic<uint64_t> calls[64];  // By function.
  std::atomic<uint32_t> allocator_slots_used;
  Allocator allocators[kMaxAllocatorsPerCard];
  std::atomic<int64_t> busy_until_us;  // Since the machine started; zero until a process queues work.
  std::atomic<uint64_t> work_buckets[kWorkBuckets];
};

struct SharedState {
  std::atomic<uint32_t> generation;  // Names the file that holds the current world.
  std::atomic<int64_t> origin_ns;
  std::atomic<int64_t> origin_unix_us;

  // The driver-wide lock is a queue of reservations rather than a mutex: fair, and with no owner to die.
  std::atomic<int64_t> locked_until_ns;  // Zero when free.
  std::atomic<int64_t> lock_held_ns;
  std::atomic<uint32_t> blocking_fault;  // The id of a hang that took the lock with it.
  std::atomic<uint32_t> allocating_pid;

  std::atomic<uint64_t> shutdowns_under_calls;
  std::atomic<uint64_t> chaos_failures;
  std::atomic<uint64_t> chaos_stalls;
  std::atomic<uint64_t> chaos_nonsense;
  std::atomic<uint64_t> fault_hits[kMaxFaults];

  std::atomic<uint32_t> caller_resets;
  std::atomic<uint32_t> caller_count;
  std::atomic<uint64_t> callers[kMaxCallers];  // The PID, above the thread's id.

  CardState cards[kMaxCards + 1];
};

static_assert(std::atomic<uint64_t>::is_always_lock_free, "Atomics must work across processes");

}  // namespace simulator
