#include "control.h"

#include <algorithm>

#include "card_memory.h"
#include "machine.h"
#include "visible_cards.h"

namespace simulator {
namespace {

// In the order of lib/testing/simulator-client.ts.
enum class Command : uint8_t {
  kStart,
  kElapsedMs,
  kPublish,
  kArea,
  kAllocate,
  kMemory,
  kFaultHits,
  kClearFaultHits,
  kCallCounts,
  kActivity,
  kResetActivity,
  kCardOfOrdinal,
};

template <typename Number>
double ToDouble(const std::atomic<Number>& number) {
  return static_cast<double>(number.load());
}

std::vector<double> Publish(SharedState& shared, uint32_t generation) {
  shared.generation = generation;
  platform::WakeWaiters(shared.generation);
  // Loading it here spares the next caller in this process, whose time may be measured.
  return {WorldLease(&shared) ? 1.0 : 0.0};
}

std::vector<double> TotalAndFreeBytes(SharedState& shared, uint32_t index) {
  const WorldLease world(&shared);
  if (!world || index >= world->cards.size()) return {};
  const Card& card = world->cards[index];
  return {card.total_bytes, UsableBytes(card) - UsedBytes(card, shared.cards[index], ElapsedMs(shared))};
}

std::vector<double> CallCounts(const SharedState& shared, uint32_t only_card) {
  std::vector<double> counts(kFunctionCount);
  for (uint32_t card = 0; card <= kNoCard; ++card) {
    if (only_card != kNoCard && card != only_card) continue;
    for (size_t i = 0; i < counts.size(); ++i) counts[i] += ToDouble(shared.cards[card].calls[i]);
  }
  return counts;
}

std::vector<double> Activity(const SharedState& shared) {
  std::vector<double> answer = {ToDouble(shared.lock_held_ns), ToDouble(shared.chaos_failures),
                                ToDouble(shared.chaos_stalls), ToDouble(shared.chaos_nonsense),
                                ToDouble(shared.shutdowns_under_calls)};
  for (uint32_t i = 0, end = std::min(shared.caller_count.load(), kMaxCallers); i < end; ++i) {
    const uint64_t caller = shared.callers[i];
    if (caller == 0) continue;
    answer.push_back(static_cast<uint32_t>(caller >> 32U));
    answer.push_back(static_cast<uint32_t>(caller));
  }
  return answer;
}

void ResetActivity(SharedState& shared) {
  shared.lock_held_ns = 0;
  shared.shutdowns_under_calls = 0;
  shared.chaos_failures = shared.chaos_stalls = shared.chaos_nonsense = 0;
  for (CardState& card : shared.cards) {
    for (auto& count : card.calls) count = 0;
  }
  for (auto& caller : shared.callers) caller = 0;
  shared.caller_count = 0;
  ++shared.caller_resets;
}

}  // namespace

std::vector<double> RunCommand(Decoder& command) {
  SharedState* shared = FindSharedState();
  if (shared == nullptr) return {};
  switch (static_cast<Command>(command.Whole())) {
    case Command::kStart:
      shared->origin_ns = platform::SteadyNs();
      shared->origin_unix_us = static_cast<int64_t>(command.Number() * 1000);
      break;
    case Command::kElapsedMs:
      return {ElapsedMs(*shared)};
    case Command::kPublish:
      return Publish(*shared, command.Whole());
    case Command::kArea: {
      const Timeline timeline(command);
      return {timeline.AreaTo(command.Number())};
    }
    case Command::kAllocate: {
      const uint32_t card = command.Whole();
      return {static_cast<double>(Allocate(card, static_cast<int64_t>(command.Number())))};
    }
    case Command::kMemory:
      return TotalAndFreeBytes(*shared, command.Whole());
    case Command::kFaultHits:
      return {ToDouble(shared->fault_hits[command.Whole() % kMaxFaults])};
    case Command::kClearFaultHits:
      shared->fault_hits[command.Whole() % kMaxFaults] = 0;
      break;
    case Command::kCallCounts:
      return CallCounts(*shared, command.Whole());
    case Command::kActivity:
      return Activity(*shared);
    case Command::kResetActivity:
      ResetActivity(*shared);
      break;
    case Command::kCardOfOrdinal:
      return {static_cast<double>(CardOfOrdinal(command.Whole()))};
  }
  return {};
}

}  // namespace simulator
