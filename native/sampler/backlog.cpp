#include "backlog.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace gpuscope {
namespace {

constexpr size_t kMostListWeight = 400'000;  // About 20 MB.
constexpr size_t kMostEvents = 10'000;
constexpr size_t kMostMarks = 100'000;
// Trackers' records travel as marks of some KiB each, and must leave room for the job's own.
constexpr size_t kMostAllocationBytes = 16 << 20;

// In entries; a list's own overhead is about two of them.
size_t WeightOf(const StampedList& stamped) { return stamped.list->entries.size() + 2; }

std::vector<bool> ListsWorthKeeping(const std::vector<StampedList>& lists) {
  struct Peak {
    double bytes;
    size_t position;
  };
  std::map<std::pair<size_t, uint64_t>, Peak> peak_by_process;
  std::map<size_t, size_t> newest_by_card;
  for (size_t position = 0; position < lists.size(); position++) {
    const StampedList& stamped = lists[position];
    newest_by_card[stamped.card] = position;
    for (const ProcessEntry& entry : stamped.list->entries) {
      const Peak seen{entry.memory_bytes, position};
      Peak& peak = peak_by_process.try_emplace({stamped.card, entry.identity->id}, seen).first->second;
      if (seen.bytes > peak.bytes) peak = seen;
    }
  }
  std::vector<bool> keep(lists.size());
  for (const auto& [process, peak] : peak_by_process) keep[peak.position] = true;
  for (const auto& [card, position] : newest_by_card) keep[position] = true;
  return keep;
}

}  // namespace

Backlog::Backlog(size_t row_width, size_t most_rows, std::vector<size_t> peak_offsets)
    : row_width_(row_width), most_rows_(most_rows), peak_offsets_(std::move(peak_offsets)) {}

void Backlog::AddRow(const std::vector<double>& row) {
  std::deque<double>& rows = held_.rows;
  rows.insert(rows.end(), row.begin(), row.end());
  if (rows.size() <= most_rows_ * row_width_) return;
  for (const size_t offset : peak_offsets_) {
    rows[row_width_ + offset] = std::fmax(rows[row_width_ + offset], rows[offset]);
  }
  if (held_.dropped_rows++ == 0) held_.first_dropped_ms = rows.front();
  rows.erase(rows.begin(), rows.begin() + static_cast<std::ptrdiff_t>(row_width_));
}

void Backlog::AddList(StampedList list) {
  list_weight_ += WeightOf(list);
  held_.lists.push_back(std::move(list));
  if (list_weight_ > kMostListWeight) ThinLists();
}

void Backlog::ThinLists() {
  const std::vector<bool> keep = ListsWorthKeeping(held_.lists);
  std::vector<StampedList> kept;
  list_weight_ = 0;
  // Newest first, so that the oldest peaks are the ones dropped.
  for (size_t position = keep.size(); position-- > 0 && list_weight_ < kMostListWeight / 2;) {
    if (!keep[position]) continue;
    list_weight_ += WeightOf(held_.lists[position]);
    kept.push_back(std::move(held_.lists[position]));
  }
  std::reverse(kept.begin(), kept.end());
  held_.dropped_lists += keep.size() - kept.size();
  held_.lists = std::move(kept);
}

void Backlog::ReplaceList(StampedList list) {
  for (StampedList& held : held_.lists) {
    if (held.card != list.card) continue;
    held = std::move(list);
    return;
  }
  held_.lists.push_back(std::move(list));
}

// Those of dropped rows go too, in bulk. A row has more cells than cards, so that frees at least half.
void Backlog::AddSkippedList(SkippedList skipped) {
  std::vector<SkippedList>& held = held_.skipped_lists;
  if (held.size() >= 2 * held_.rows.size()) {
    const auto was_dropped = [this](const SkippedList& old) { return old.time_ms < held_.rows.front(); };
    held.erase(held.begin(), std::partition_point(held.begin(), held.end(), was_dropped));
  }
  held.push_back(skipped);
}

void Backlog::AddEvent(Event event) {
  if (held_.events.size() < kMostEvents) {
    held_.events.push_back(event);
  } else {
    held_.dropped_events++;
  }
}

// Phases get room of their own, so that a flood of steps cannot push them out.
void Backlog::AddMark(Mark mark) {
  const bool is_allocation = mark.kind == "allocation";
  if (is_allocation) allocation_bytes_ += mark.name.size();
  const bool fits = !is_allocation || allocation_bytes_ <= kMostAllocationBytes;
  if (fits && held_.marks.size() < (mark.kind == "phase" ? 2 : 1) * kMostMarks) {
    held_.marks.push_back(std::move(mark));
  } else {
    held_.dropped_marks++;
  }
}

Backlog::Contents Backlog::Take() {
  list_weight_ = 0;
  allocation_bytes_ = 0;
  return std::exchange(held_, {});
}

bool Backlog::IsEmpty() const {
  return held_.rows.empty() && held_.lists.empty() && held_.events.empty() && held_.marks.empty();
}

}  // namespace gpuscope
