// What a stream holds until its consumer reads it. Every part is bounded.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "process_list.h"

namespace gpuscope {

struct StampedList {
  double time_ms;
  size_t card;
  SharedProcessList list;
};

// At the row of this time, the card's list was out of date and the budget allowed no other.
struct SkippedList {
  double time_ms;
  size_t card;
};

struct Event {
  enum Kind : uint8_t { kStatus, kXid, kEcc, kGap };  // As EVENT_KINDS in lib/live/addon-types.ts.
  double time_ms;
  double card;  // kUnknown means all of them.
  Kind kind;
  double value;
};

struct Mark {
  double time_ms = 0;
  std::string kind, name;
  double value = nvml::kUnknown, card = nvml::kUnknown, pid = nvml::kUnknown;
  std::string allocator;  // Empty unless the job named one.
  int scope = 0;          // Nonzero where several profiles share a channel.
};

class Backlog {
 public:
  // A row is its time, then each card's columns. `peak_offsets` says where in it the peaks are.
  Backlog(size_t row_width, size_t most_rows, std::vector<size_t> peak_offsets);

  // When full, drops the oldest row and folds its peaks into the next.
  void AddRow(const std::vector<double>& row);
  // When full, keeps only each card's newest list and those in which a process was at its peak.
  void AddList(StampedList list);
  // Keeps only the newest list of each card.
  void ReplaceList(StampedList list);
  void AddSkippedList(SkippedList skipped);
  void AddEvent(Event event);
  void AddMark(Mark mark);

  struct Contents {
    std::deque<double> rows;
    std::vector<StampedList> lists;
    std::vector<SkippedList> skipped_lists;
    std::vector<Event> events;
    std::vector<Mark> marks;
    size_t dropped_rows = 0, dropped_lists = 0, dropped_events = 0, dropped_marks = 0;
    double first_dropped_ms = nvml::kUnknown;
  };
  Contents Take();

  [[nodiscard]] bool HasRows() const { return !held_.rows.empty(); }
  [[nodiscard]] bool IsEmpty() const;
  [[nodiscard]] size_t row_width() const { return row_width_; }

 private:
  void ThinLists();

  const size_t row_width_;
  const size_t most_rows_;
  const std::vector<size_t> peak_offsets_;
  Contents held_;
  size_t list_weight_ = 0;
  size_t allocation_bytes_ = 0;
};

}  // namespace gpuscope
