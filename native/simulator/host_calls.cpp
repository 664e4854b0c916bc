// What the operating system would say about the invented machine, if it knew them.
#include <algorithm>
#include <cstdio>
#include <type_traits>

#include "call.h"
#include "card_memory.h"
#include "platform.h"

#include "../simulator_hook.h"

namespace simulator {
namespace {

struct Lookup {
  GpuscopeProcessAnswer answer;
  const HostProcess* process = nullptr;
};

Lookup FindProcess(const World& world, uint32_t pid, double now_ms) {
  auto match =
      std::lower_bound(world.processes.begin(), world.processes.end(), pid,
                       [](const HostProcess& process, uint32_t wanted) { return process.pid < wanted; });
  bool invented = std::binary_search(world.absent_pids.begin(), world.absent_pids.end(), pid);
  for (; match != world.processes.end() && match->pid == pid; ++match) {
    if (match->real) return {kGpuscopeProcessReal};
    if (!match->outside && match->life.Covers(now_ms)) return {kGpuscopeProcessDescribed, &*match};
    invented = true;
  }
  return {invented ? kGpuscopeProcessAbsent : kGpuscopeProcessReal};
}

uint64_t LuidOf(const World& world, uint32_t card) {
  return uint64_t{world.driver_loads} << 32U | (0xD3A0U + card);
}

void CopyCutting(const std::string& text, char* buffer, size_t capacity) {
  buffer[text.copy(buffer, capacity - 1)] = '\0';
}

}  // namespace

SIMULATOR_EXPORT Result nvmlSystemGetProcessName(uint32_t pid, char* name, uint32_t capacity) {
  Call call(Function::kProcessName, kNoCard);
  if (call.result() != kSuccess) return call.result();
  if (name == nullptr || capacity == 0) return kInvalidArgument;
  const Lookup found = FindProcess(call.world(), pid, call.NowMs());
  if (found.answer == kGpuscopeProcessAbsent) return kNotFound;
  const std::string text = found.process != nullptr ? found.process->name : platform::ProcessName(pid);
  if (text.empty()) return kNotFound;
  CopyCutting(text, name, capacity);
  return call.Deliver(name, capacity);
}

SIMULATOR_EXPORT void gpuscopeSimulatedHost(GpuscopeSimulatedHost* host) {
  const WorldLease world(FindSharedState());
  host->in_container = world && world->container != Container::kNone ? 1 : 0;
}

SIMULATOR_EXPORT int32_t gpuscopeSimulatedProcess(uint32_t pid, GpuscopeSimulatedProcess* description) {
  SharedState* shared = FindSharedState();
  const WorldLease world(shared);
  if (!world) return kGpuscopeProcessAbsent;
  const double now_ms = ElapsedMs(*shared);
  const Lookup found = FindProcess(*world, pid, now_ms);
  if (found.process == nullptr) return found.answer;

  const HostProcess& process = *found.process;
  CopyCutting(process.name, description->name, sizeof description->name);
  description->parent_pid = process.parent_pid;
  description->holds_gpu = std::any_of(process.on_cards.begin(), process.on_cards.end(),
                                       [&](const Span& span) { return span.Covers(now_ms); });
  description->start_ms = static_cast<double>(shared->origin_unix_us) / 1000 + process.life.start_ms;
  description->cpu_ms = process.cpu_percent.AreaTo(now_ms) / 100;
  return found.answer;
}

// The memory that a unified card shares is all that the system has.
SIMULATOR_EXPORT void gpuscopeSimulatedSystemMemory(double* total_bytes, double* available_bytes) {
  SharedState* shared = FindSharedState();
  const WorldLease world(shared);
  if (!world || world->cards.empty()) return;
  const Card& card = world->cards[0];
  *total_bytes = card.total_bytes;
  *available_bytes = UsableBytes(card) - UsedBytes(card, shared->cards[0], ElapsedMs(*shared));
}

// Last card first, since Windows' order is not NVML's.
SIMULATOR_EXPORT int32_t gpuscopeSimulatedAdapter(uint32_t position, GpuscopeAdapter* adapter) {
  const WorldLease world(FindSharedState());
  if (!world || !world->has_process_counters || position >= world->CardCount()) return 0;
  const uint32_t card = world->CardCount() - 1 - position;
  *adapter = {LuidOf(*world, card), card + 1, 0};
  return 1;
}

SIMULATOR_EXPORT void gpuscopeSimulatedCounters(GpuscopeCounterVisitor visit, void* context) {
  SharedState* shared = FindSharedState();
  const WorldLease world(shared);
  for (uint32_t card = 0; world && card < world->CardCount(); ++card) {
    const uint64_t luid = LuidOf(*world, card);
    // In two halves, as on linked adapters.
    const auto report = [&](uint32_t pid, double local_bytes, double non_local_bytes) {
      for (const int part : {0, 1}) {
        char instance[64];
        std::snprintf(instance, sizeof instance, "pid_%u_luid_0x%08X_0x%08X_phys_%d", pid,
                      static_cast<uint32_t>(luid >> 32U), static_cast<uint32_t>(luid), part);
        visit(context, instance, local_bytes / 2, non_local_bytes / 2);
      }
    };
    const double now_ms = ElapsedMs(*shared);
    for (const CardProcess& process : world->cards[card].processes) {
      if (!process.life.Covers(now_ms)) continue;
      const double bytes = std::min(process.memory_bytes.At(now_ms), UsableBytes(world->cards[card]));
      report(process.pid, bytes + process.counter_error_bytes.At(now_ms), process.spilled_bytes.At(now_ms));
    }
    ForEachAllocator(shared->cards[card],
                     [&](uint32_t pid, int64_t bytes) { report(pid, static_cast<double>(bytes), 0); });
  }
}

static_assert(std::is_same_v<decltype(&gpuscopeSimulatedSystemMemory), GpuscopeSimulatedSystemMemoryFn>);
static_assert(std::is_same_v<decltype(&gpuscopeSimulatedAdapter), GpuscopeSimulatedAdapterFn>);
static_assert(std::is_same_v<decltype(&gpuscopeSimulatedCounters), GpuscopeSimulatedCountersFn>);
static_assert(std::is_same_v<decltype(&gpuscopeSimulatedHost), GpuscopeSimulatedHostFn>);
static_assert(std::is_same_v<decltype(&gpuscopeSimulatedProcess), GpuscopeSimulatedProcessFn>);

}  // namespace simulator
