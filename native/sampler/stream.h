// One consumer's view of the sampler: its own rate, columns, peaks and backlog.
#pragma once

#include "backlog.h"
#include "card.h"

namespace gpuscope {

// Told that something is ready. Called from any thread with the machine's mutex held, so it must not block.
class Listener {
 public:
  virtual ~Listener() = default;
  virtual void Wake() = 0;
};

struct StreamConfig {
  int64_t interval_ns = 0;  // Zero for a single fresh row.
  std::vector<Metric> metrics;
  bool processes = false;
  bool faults = false;
  int64_t process_interval_ns = 0;  // Zero leaves it to the budget.
  double process_budget_share = 0;
  int64_t list_spacing_ns = 0;    // It has no use for more lists of a card than one in this long.
  int64_t sensor_spacing_ns = 0;  // The same, for readings of a sensor.
  size_t most_rows = 1;
  bool latest_only = false;      // Keeps no events, marks or past lists.
  bool exact_start = false;      // Its first lists should match its first row, as at a phase's edge.
  int64_t deliver_every_ns = 0;  // Rows are gathered for this long.
  int64_t max_delay_ns = 0;      // Events, lists and marks wait this long for a row.
  int channel = 0;               // Nonzero for a stream that takes only its own and everyone's marks.
};

struct MachineState {
  uint64_t revision = 0;
  std::vector<CardState> cards;
  std::array<int64_t, kTimedQueryCount> read_every_ns{};
};

struct Delivery {
  Backlog::Contents contents;
  size_t row_width = 0;
  std::shared_ptr<const MachineState> state;  // As of the newest thing in it.
};

// Guarded by the machine's mutex.
class Stream {
 public:
  Stream(StreamConfig config, std::vector<size_t> cards, size_t card_count,
         std::shared_ptr<Listener> listener);

  void SeeMemory(size_t card, double used_bytes);
  // `fresh` says that every card has just been read, the slow ones too.
  void AddRow(const std::vector<Card>& cards, double time_ms, int64_t now_ns,
              const std::shared_ptr<const MachineState>& state, bool fresh);
  void AddList(size_t index, const Card& card, double time_ms, int64_t now_ns);
  void AddSkippedList(size_t index, const Card& card, double time_ms);
  void AddEvent(Event event, const std::shared_ptr<const MachineState>& state);
  void AddMark(Mark mark);

  // Nothing if it is not yet time; the listener is then woken when it is.
  std::optional<Delivery> Take(int64_t now_ns, bool at_once);
  void WakeIfReady(int64_t now_ns);

  [[nodiscard]] bool started() const { return state_ != nullptr; }
  [[nodiscard]] bool periodic() const { return config.interval_ns > 0; }

  const StreamConfig config;
  const QuerySet queries;
  int64_t next_tick_ns = kNeverNs;
  std::vector<uint32_t> job_pids;  // Sorted.

 private:
  struct CardView {
    double peak_bytes = nvml::kUnknown;
    uint64_t list_revision = 0;
    int64_t listed_ns = kLongAgoNs;
  };

  [[nodiscard]] bool IsReady(int64_t now_ns) const;

  const std::vector<size_t> cards_;
  const std::shared_ptr<Listener> listener_;
  Backlog backlog_;
  std::vector<CardView> views_;
  std::vector<double> row_;
  std::shared_ptr<const MachineState> state_;
  int64_t last_row_ns_ = 0;
  int64_t taken_ns_ = kLongAgoNs;
  bool awaited_ = true;
};

}  // namespace gpuscope
