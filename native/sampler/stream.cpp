#include "stream.h"

#include <algorithm>
#include <cmath>

namespace gpuscope {
namespace {

constexpr int64_t kRepeatListAfterNs = 900 * kMillisecondNs;

QuerySet QueriesOf(const StreamConfig& config) {
  QuerySet queries = config.faults ? kFaultQueries : 0;
  for (const Metric metric : config.metrics) queries |= Only(kQueryOfMetric[metric]);
  // A change in memory is what says that a list is worth reading.
  if (config.processes) queries |= Only(Query::kProcesses) | Only(Query::kMemory);
  return queries;
}

Backlog BacklogFor(const StreamConfig& config, size_t cards) {
  const size_t row_width = 1 + cards * config.metrics.size();
  std::vector<size_t> peak_offsets;
  for (size_t offset = 1; offset < row_width; offset++) {
    if (config.metrics[(offset - 1) % config.metrics.size()] == kPeakMemory) peak_offsets.push_back(offset);
  }
  return {row_width, config.most_rows, std::move(peak_offsets)};
}

}  // namespace

Stream::Stream(StreamConfig config, std::vector<size_t> cards, size_t card_count,
               std::shared_ptr<Listener> listener)
    : config(std::move(config)),
      queries(QueriesOf(this->config)),
      cards_(std::move(cards)),
      listener_(std::move(listener)),
      backlog_(BacklogFor(this->config, cards_.size())),
      views_(card_count),
      row_(backlog_.row_width()) {}

void Stream::SeeMemory(size_t card, double used_bytes) {
  double& peak_bytes = views_[card].peak_bytes;
  if (!(peak_bytes >= used_bytes)) peak_bytes = used_bytes;
}

void Stream::AddRow(const std::vector<Card>& cards, double time_ms, int64_t now_ns,
                    const std::shared_ptr<const MachineState>& state, bool fresh) {
  // The process was stopped, or the machine starved of CPU. A stalled call alone never takes this long.
  const int64_t silence_ns = now_ns - last_row_ns_;
  if (started() && silence_ns > 3 * config.interval_ns + 2 * kSecondNs) {
    AddEvent({time_ms, nvml::kUnknown, Event::kGap, std::floor(static_cast<double>(silence_ns) / 1e6)},
             state);
  }
  last_row_ns_ = now_ns;
  if (state_ != state) state_ = state;

  double* cell = row_.data();
  *cell++ = time_ms;
  for (const size_t index : cards_) {
    const Card& card = cards[index];
    const bool ok = card.state.status == Status::kOk;
    // A slow card's last reading must not pass for a new one.
    const bool has_memory = ok && (fresh || !card.read_apart || !std::isnan(views_[index].peak_bytes));
    if (has_memory && !std::isnan(card.values[kMemoryUsed])) SeeMemory(index, card.values[kMemoryUsed]);
    for (const Metric metric : config.metrics) {
      const bool known = kQueryOfMetric[metric] == Query::kMemory ? has_memory : ok;
      *cell++ = metric == kPeakMemory ? views_[index].peak_bytes
                : known               ? card.values[metric]
                                      : nvml::kUnknown;
    }
    views_[index].peak_bytes = nvml::kUnknown;
  }
  backlog_.AddRow(row_);
}

void Stream::AddList(size_t index, const Card& card, double time_ms, int64_t now_ns) {
  if (!config.processes || !started() || !card.processes) return;
  if (config.latest_only) {
    backlog_.ReplaceList({time_ms, card.state.index, card.processes});
    return;
  }
  CardView& view = views_[index];
  const bool repeat = view.list_revision == card.processes_revision;
  if (repeat && config.process_interval_ns == 0 && now_ns - view.listed_ns < kRepeatListAfterNs) return;
  view.list_revision = card.processes_revision;
  view.listed_ns = now_ns;
  backlog_.AddList({time_ms, card.state.index, card.processes});
}

void Stream::AddSkippedList(size_t index, const Card& card, double time_ms) {
  if (!config.processes || config.latest_only) return;
  views_[index].list_revision = 0;  // The next list is news, even if it is the same as the last.
  backlog_.AddSkippedList({time_ms, card.state.index});
}

void Stream::AddEvent(Event event, const std::shared_ptr<const MachineState>& state) {
  if (config.latest_only) return;
  if (started()) state_ = state;
  backlog_.AddEvent(event);
}

void Stream::AddMark(Mark mark) {
  if (config.channel == 0) mark.scope = 0;
  if (!config.latest_only) backlog_.AddMark(std::move(mark));
}

bool Stream::IsReady(int64_t now_ns) const {
  // A little early, or a tick that is on time would just miss its turn and wait for the next.
  if (backlog_.HasRows()) return now_ns - taken_ns_ >= config.deliver_every_ns - config.deliver_every_ns / 10;
  return started() && !config.latest_only && !backlog_.IsEmpty() && now_ns - taken_ns_ >= config.max_delay_ns;
}

std::optional<Delivery> Stream::Take(int64_t now_ns, bool at_once) {
  awaited_ = at_once ? backlog_.IsEmpty() : !IsReady(now_ns);
  if (awaited_) return {};
  taken_ns_ = now_ns;
  return Delivery{backlog_.Take(), backlog_.row_width(), state_};
}

void Stream::WakeIfReady(int64_t now_ns) {
  if (!awaited_ || !IsReady(now_ns)) return;
  awaited_ = false;
  listener_->Wake();
}

}  // namespace gpuscope
