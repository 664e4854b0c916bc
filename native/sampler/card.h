// What is known about one card now.
#pragma once

#include "../nvml/device.h"
#include "metrics.h"
#include "process_list.h"
#include "slow_calls.h"

namespace gpuscope {

// In the order of STATUSES in lib/live/addon-types.ts.
enum class Status : uint8_t { kOk, kStalled, kLost, kForbidden, kError };

// The part that seldom changes, and so crosses to JavaScript only when it has.
struct CardState {
  unsigned index = 0;  // As users know it. Only for a whole card is that its place in Machine::cards.
  nvml::Description description;
  double memory_total_bytes = nvml::kUnknown;
  bool memory_from_v1 = false;
  bool lists_from_v3 = false;
  double slow_memory_ms = nvml::kUnknown;  // What a memory call takes, while that is too long for the tick.
  nvml::PowerSource power_source = nvml::PowerSource::kUnknown;
  Status status = Status::kOk;
  unsigned recovery_action = 0;  // As NVML numbers them: 0 is none.
  std::array<nvml::Code, kMetricCount> codes{};
  std::array<nvml::Code, kMetricCount> last_failures{};  // Explains a NaN after the metric has recovered.
};

struct QueryRecord {
  nvml::Code code = nvml::kNotRead;
  int64_t started_ns = kLongAgoNs;
  int64_t cost_ns = 0;
  int64_t previous_cost_ns = 0;
  int stalls_in_a_row = 0;
  int64_t backoff_until_ns = 0;  // A sensor that keeps stalling is left alone for a while.

  // One slow call is more likely a descheduled thread than a slow driver.
  [[nodiscard]] int64_t TypicalCostNs() const {
    return cost_ns < previous_cost_ns ? cost_ns : previous_cost_ns;
  }
};

// Guarded by the machine's mutex.
struct Card {
  explicit Card(unsigned index);

  // Both return whether `state` changed.
  bool Set(Metric metric, nvml::Reading reading);
  bool Describe(const nvml::Description& found);

  [[nodiscard]] Status DeriveStatus() const;
  [[nodiscard]] bool HasHandle() const { return state.description.handle_code == nvml::kSuccess; }
  [[nodiscard]] bool NeedsDescribing() const;
  // Whether a call for its memory is likely to answer at once.
  [[nodiscard]] bool GivesMemoryPromptly(int64_t now_ns) const;
  // Whether its memory has not changed since its list was read. The stale flag clears when a read starts, so
  // that read must have finished too.
  [[nodiscard]] bool HasCurrentList() const {
    return !processes_stale && record(Query::kProcesses).started_ns >= memory_changed_ns;
  }
  [[nodiscard]] bool AnyMetricGave(nvml::Code code) const;
  // Whether it fails in a way that a new initialisation might cure.
  [[nodiscard]] bool IsBroken() const;
  [[nodiscard]] unsigned DeriveRecoveryAction() const;
  QueryRecord& record(Query query) { return records[IndexOf(query)]; }
  [[nodiscard]] const QueryRecord& record(Query query) const { return records[IndexOf(query)]; }

  CardState state;
  std::array<double, kMetricCount> values{};
  std::array<QueryRecord, kQueryCount> records{};
  QuerySet has_answered = 0;
  double ecc_errors = nvml::kUnknown;
  unsigned advised_recovery = 0;
  int64_t failed_ns = 0;      // When it last ceased to be ok.
  bool xids_are_old = false;  // They queued up while nobody watched, so their times are unknown.

  int stuck_calls = 0;
  int describe_attempts = 0;
  bool needs_recheck = false;  // A call began or ceased to fail, so all the others are worth a look.
  int64_t rechecked_ns = kLongAgoNs;

  SlowCalls memory_calls;
  int64_t memory_call_started_ns = kNeverNs;  // Of one that is in flight.
  bool read_apart = false;                    // Its memory is left to the slow cards' thread.

  SharedProcessList processes;
  SharedProcessList late_processes;  // From a list that is always slow, until the card has recovered.
  uint64_t processes_revision = 0;
  int64_t memory_changed_ns = kLongAgoNs;
  bool processes_stale = false;  // Memory has changed since the list was read.
  int64_t quiet_before_change_ns = 0;
};

}  // namespace gpuscope
