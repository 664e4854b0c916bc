#include "world.h"

#include <algorithm>
#include <cmath>

namespace simulator {
namespace {

constexpr double kNsPerUs = 1000;

uint64_t DecodeFunctions(Decoder& in) {
  uint64_t functions = 0;
  for (size_t left = in.Count(); left > 0; --left) functions |= uint64_t{1} << (in.Whole() % kFunctionCount);
  return functions;
}

std::vector<uint32_t> DecodePids(Decoder& in) {
  std::vector<uint32_t> pids(in.Count());
  for (uint32_t& pid : pids) pid = in.Whole();
  return pids;
}

ProcessSum SplitSum(const Card& card, Timeline CardProcess::*quantity, double now_ms) {
  ProcessSum sum;
  for (const CardProcess& process : card.processes) {
    const Timeline& timeline = process.*quantity;
    const bool stays = process.life.start_ms <= now_ms && std::isinf(process.life.end_ms);
    if (timeline.IsConstant() && (stays || timeline.At(now_ms) == 0)) {
      sum.settled += timeline.At(now_ms);
    } else if (process.life.end_ms > now_ms) {
      sum.changing.push_back(&process);
    }
  }
  return sum;
}

}  // namespace

HostProcess::HostProcess(Decoder& in)
    : pid(in.Whole()),
      host_pid(in.Whole()),
      parent_pid(in.Whole()),
      real(in.Flag()),
      outside(in.Flag()),
      life(in),
      name(in.Text()),
      cpu_percent(in),
      on_cards(in.List<Span>()) {}

CardProcess::CardProcess(Decoder& in)
    : pid(in.Whole()),
      host_pid(in.Whole()),
      outside(in.Flag()),
      kind(static_cast<ListKind>(in.Whole())),
      life(in),
      memory_bytes(in),
      spilled_bytes(in),
      counter_error_bytes(in),
      utilization_percent(in) {}

double Sensor::LastRefreshMs(double now_ms) const {
  return refresh_ms == 0 ? now_ms : std::floor(now_ms / refresh_ms) * refresh_ms;
}

Card::Card(Decoder& in)
    : parent(in.Whole()),
      mig_slot(in.Whole()),
      gpu_instance_id(in.Whole()),
      compute_instance_id(in.Whole()),
      in_mig_mode(in.Flag()),
      destroyed(in.Flag()),
      unified_memory(static_cast<UnifiedMemory>(in.Whole())),
      resets(in.Whole()),
      recovery_action(static_cast<int32_t>(in.Number())),
      energy_counter_share(in.Number()),
      name(in.Text()),
      uuid(in.Text()),
      architecture(in.Whole()),
      total_bytes(in.Number()),
      reserved_bytes(in.Number()),
      max_sm_clock_mhz(in.Whole()),
      max_memory_clock_mhz(in.Whole()),
      max_link_width(in.Whole()),
      has_power_fields(in.Flag()),
      utilization_follows_processes(in.Flag()),
      utilization_sensor(in),
      average_power_sensor(in),
      instant_power_sensor(in),
      energy_sensor(in),
      status_sensor(in),
      base_memory_bytes(in),
      utilization_percent(in),
      memory_busy_percent(in),
      power_watts(in),
      power_limit_watts(in),
      temperature_celsius(in),
      sm_clock_mhz(in),
      memory_clock_mhz(in),
      clock_reasons(in),
      link_width(in),
      uncorrected_ecc_errors(in),
      processes(in.List<CardProcess>()),
      xids(in.List<Xid>()) {}

Fault::Fault(Decoder& in)
    : id(in.Whole()),
      counter(in.Whole()),
      effect(static_cast<Effect>(in.Whole())),
      card(in.Whole()),
      functions(DecodeFunctions(in)),
      span(in),
      times(in.Number()),
      error(static_cast<Result>(in.Whole())),
      blocks_driver(in.Flag()),
      delay_ms(in.Number()),
      seed(in.Whole()),
      fail_share(in.Number()),
      stall_share(in.Number()),
      nonsense_share(in.Number()) {}

World::World(Decoder& in, double now_ms)
    : driver_version(in.Text()),
      wide_v3_entries(in.Flag()),
      hides_process_memory(in.Flag()),
      has_process_counters(in.Flag()),
      driver_loads(in.Whole()),
      container(static_cast<Container>(in.Whole())),
      host_pid_offset(in.Whole()),
      cards(in.List<Card>()),
      processes(in.List<HostProcess>()),
      absent_pids(DecodePids(in)),
      faults(in.List<Fault>()) {
  for (int64_t& cost : cost_ns) cost = std::llround(in.Number() * kNsPerUs);
  if (!in.ReadExactlyAll()) return;

  for (Card& card : cards) {
    card.process_memory = SplitSum(card, &CardProcess::memory_bytes, now_ms);
    card.process_utilization = SplitSum(card, &CardProcess::utilization_percent, now_ms);
  }
  for (const Fault& fault : faults) {
    for (uint32_t card = 0; card <= kNoCard; ++card) {
      if (fault.card == kNoCard || fault.card == card) faulty_functions[card] |= fault.functions;
    }
  }
}

uint32_t World::CardCount() const {
  return static_cast<uint32_t>(
      std::count_if(cards.begin(), cards.end(), [](const Card& card) { return !card.IsInstance(); }));
}

const Fault* World::FindFault(uint32_t id) const {
  for (const Fault& fault : faults) {
    if (fault.id == id) return &fault;
  }
  return nullptr;
}

}  // namespace simulator
