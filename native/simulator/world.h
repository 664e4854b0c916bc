// A machine as its scenario and controls last described it. A world never changes: each control publishes a
// new one. Members are decoded in the order of their declaration, which lib/testing must keep to.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "decoder.h"
#include "function.h"
#include "nvml_abi.h"
#include "timeline.h"

namespace simulator {

constexpr uint32_t kMaxCards = 64;
constexpr uint32_t kNoCard = kMaxCards;  // For calls about the whole driver, and faults on any card.

struct Span {
  explicit Span(Decoder& in) : start_ms(in.Number()), end_ms(in.Number()) {}
  bool Covers(double ms) const { return ms >= start_ms && ms < end_ms; }
  double start_ms;
  double end_ms;
};

// A process as the operating system would describe it.
struct HostProcess {
  explicit HostProcess(Decoder& in);
  uint32_t pid;
  uint32_t host_pid;
  uint32_t parent_pid;
  bool real;
  bool outside;  // Of the caller's container.
  Span life;
  std::string name;
  Timeline cpu_percent;
  std::vector<Span> on_cards;
};

enum class ListKind : uint8_t { kCompute, kGraphics, kMps, kComputeAndGraphics };

// A process as one card sees it.
struct CardProcess {
  explicit CardProcess(Decoder& in);
  uint32_t pid;
  uint32_t host_pid;
  bool outside;
  ListKind kind;
  Span life;
  Timeline memory_bytes;
  Timeline spilled_bytes;
  Timeline counter_error_bytes;
  Timeline utilization_percent;
};

struct Sensor {
  explicit Sensor(Decoder& in) : refresh_ms(in.Number()), window_ms(in.Number()) {}
  double LastRefreshMs(double now_ms) const;
  double refresh_ms;  // Zero: always fresh.
  double window_ms;   // Zero: no averaging.
};

struct Xid {
  explicit Xid(Decoder& in) : id(in.Whole()), ms(in.Number()), code(in.Whole()) {}
  uint32_t id;  // Unique on its card.
  double ms;
  uint32_t code;
};

// A sum over a card's processes, split so that those that no longer change cost nothing to add.
struct ProcessSum {
  double settled = 0;
  std::vector<const CardProcess*> changing;
};

enum class UnifiedMemory : uint8_t { kNone, kSystem, kNuma };

// A card, or one of its MIG instances.
struct Card {
  explicit Card(Decoder& in);
  bool IsInstance() const { return parent != kNoCard; }
  uint32_t parent;
  uint32_t mig_slot;
  uint32_t gpu_instance_id;
  uint32_t compute_instance_id;
  bool in_mig_mode;
  bool destroyed;
  UnifiedMemory unified_memory;
  uint32_t resets;
  int32_t recovery_action;  // Negative where the driver has no such field.
  double energy_counter_share;
  std::string name;
  std::string uuid;
  uint32_t architecture;
  double total_bytes;
  double reserved_bytes;
  uint32_t max_sm_clock_mhz;
  uint32_t max_memory_clock_mhz;
  uint32_t max_link_width;
  bool has_power_fields;
  bool utilization_follows_processes;
  Sensor utilization_sensor;
  Sensor average_power_sensor;
  Sensor instant_power_sensor;
  Sensor energy_sensor;
  Sensor status_sensor;
  Timeline base_memory_bytes;
  Timeline utilization_percent;
  Timeline memory_busy_percent;
  Timeline power_watts;
  Timeline power_limit_watts;
  Timeline temperature_celsius;
  Timeline sm_clock_mhz;
  Timeline memory_clock_mhz;
  Timeline clock_reasons;
  Timeline link_width;
  Timeline uncorrected_ecc_errors;
  std::vector<CardProcess> processes;
  std::vector<Xid> xids;  // By time.
  ProcessSum process_memory;
  ProcessSum process_utilization;
};

enum class Effect : uint8_t { kFail, kHang, kDelay, kGrowList, kNonsense, kChaos };

struct Fault {
  explicit Fault(Decoder& in);
  uint32_t id;
  uint32_t counter;  // Its place in SharedState::fault_hits.
  Effect effect;
  uint32_t card;
  uint64_t functions;
  Span span;
  double times;
  Result error;
  bool blocks_driver;
  double delay_ms;
  uint32_t seed;
  double fail_share;
  double stall_share;
  double nonsense_share;
};

enum class Container : uint8_t { kNone, kHostPids, kNoProcesses, kNoMemory, kHostUtilization, kOwnPids };

struct World {
  World(Decoder& in, double now_ms);
  const Fault* FindFault(uint32_t id) const;
  uint32_t CardCount() const;  // Without the instances.

  std::string driver_version;
  bool wide_v3_entries;
  bool hides_process_memory;
  bool has_process_counters;
  uint32_t driver_loads;
  Container container;
  uint32_t host_pid_offset;            // What a real process's PID gains outside the container.
  std::vector<Card> cards;             // Instances come after all the cards.
  std::vector<HostProcess> processes;  // By PID.
  std::vector<uint32_t> absent_pids;   // Sorted. Unless in `processes`, no process has them here.
  std::vector<Fault> faults;
  std::array<int64_t, kFunctionCount> cost_ns{};
  std::array<uint64_t, kMaxCards + 1> faulty_functions{};  // By card, so that healthy calls skip `faults`.
  uint32_t generation = 0;
};

}  // namespace simulator
