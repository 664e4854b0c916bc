#include "request_schedule.h"

#include <algorithm>

#include "process_schedule.h"

namespace gpuscope {
namespace {

constexpr int64_t kCostlySensorNs = 200'000;  // For all cards together. A whole edge costs about this.

bool HasOldList(const Card& card, int64_t now_ns) {
  return now_ns - card.record(Query::kProcesses).started_ns > kHeartbeatNs;
}

}  // namespace

uint64_t RequestSchedule::Submit(Request request) {
  waiting_.push_back(std::move(request));
  return finished_ticket_ + running_.size() + waiting_.size();
}

void RequestSchedule::FlushMarks(int stream_id, Stream& stream, double time_ms) {
  for (const std::vector<Request>* requests : {&running_, &waiting_}) {
    for (const Request& request : *requests) {
      if (std::count(request.stream_ids.begin(), request.stream_ids.end(), stream_id) == 0) continue;
      for (Mark mark : request.marks) {
        mark.time_ms = time_ms;
        stream.AddMark(std::move(mark));
      }
    }
  }
}

// Whether a costly sensor was read so recently that it has hardly refreshed since.
bool RequestSchedule::HasRecent(Query query, int64_t now_ns) const {
  int64_t cost_ns = 0;
  int64_t oldest_ns = now_ns;
  for (const size_t index : machine_.selected) {
    const QueryRecord& record = machine_.cards[index].record(query);
    cost_ns += record.TypicalCostNs();
    oldest_ns = std::min(oldest_ns, record.started_ns);
  }
  return cost_ns >= kCostlySensorNs &&
         now_ns - oldest_ns <
             std::min(cost_ns * kSensorTimeShare, kRefreshMs[IndexOf(query)] * kMillisecondNs);
}

void RequestSchedule::PlanLists(Request::Lists lists, Request::Lists edge_lists, int64_t now_ns,
                                std::vector<Job>& jobs) const {
  const auto first = static_cast<std::ptrdiff_t>(jobs.size());
  for (const size_t index : machine_.selected) {
    const Card& card = machine_.cards[index];
    const bool only_missing = lists == Request::kMissing && edge_lists == Request::kMissing;
    if (only_missing ? !card.processes : lists == Request::kChangedOrOld && HasOldList(card, now_ns)) {
      jobs.push_back({index, Query::kProcesses});
    } else if (lists != Request::kMissing) {
      jobs.push_back({index, Query::kProcesses, Job::kIfStale});
    } else if (edge_lists != Request::kMissing) {
      jobs.push_back({index, Query::kProcesses, Job::kEdge});
    }
  }
  // The budget may not last for all of them, so the cards take turns.
  std::sort(jobs.begin() + first, jobs.end(), [this](const Job& a, const Job& b) {
    return machine_.cards[a.card].record(a.query).started_ns <
           machine_.cards[b.card].record(b.query).started_ns;
  });
}

bool RequestSchedule::StillWants(const Job& job, int64_t now_ns) {
  const Card& card = machine_.cards[job.card];
  if (!card.processes) return true;
  if (job.condition == Job::kEdge) return EdgeReadsList(job.card, now_ns);
  return job.condition != Job::kIfStale || !card.HasCurrentList();
}

bool RequestSchedule::EdgeReadsList(size_t index, int64_t now_ns) {
  const Card& card = machine_.cards[index];
  const bool changed = !card.HasCurrentList();
  if (!changed && !(edge_renews_old_lists_ && HasOldList(card, now_ns))) return false;
  // Memory that has come back to where it was needs no new list, unless that may show the job for the first
  // time.
  const ProcessList& list = *card.processes;
  const bool explained = IsSameSize(card.values[kMemoryUsed], list.listed_bytes + list.unlisted_bytes);
  const auto runs_job = [this](size_t other) { return machine_.RunsJob(machine_.cards[other]); };
  if (explained && runs_job(index)) return false;
  const bool urgent = changed && (runs_job(index) ||
                                  std::none_of(machine_.selected.begin(), machine_.selected.end(), runs_job));
  if (machine_.budget.AllowsEdge(card.record(Query::kProcesses).TypicalCostNs(), urgent, now_ns)) return true;
  if (changed && !explained) skipped_lists_.push_back(index);
  return false;
}

// Requests that wait together share one reading.
int64_t RequestSchedule::Plan(int64_t now_ns, std::vector<Job>& jobs) {
  if (waiting_.empty()) return kNeverNs;
  running_.swap(waiting_);
  QuerySet queries = 0;
  Request::Lists lists = Request::kMissing;
  Request::Lists edge_lists = Request::kMissing;
  bool only_edges = true;
  for (const Request& request : running_) {
    if (request.describe) queries |= Only(Query::kMemory) | Only(Query::kPower) | Only(Query::kHealth);
    for (const int id : request.stream_ids) {
      const auto found = machine_.streams.find(id);
      if (found == machine_.streams.end()) continue;
      const StreamConfig& config = found->second.config;
      queries |= found->second.queries;
      only_edges &= request.is_edge || found->second.queries == Only(Query::kMemory);
      // A stream with a fixed rate of lists has opted out of the budget.
      Request::Lists& asked = request.is_edge && config.process_interval_ns == 0 ? edge_lists : lists;
      if (config.processes) asked = std::max(asked, request.lists);
    }
  }
  edge_renews_old_lists_ = edge_lists == Request::kChangedOrOld;
  machine_.UpdateBudgetShare();
  const bool wants_lists = Has(queries, Query::kProcesses);
  const auto for_each_card = [&](Query query, Job::Condition condition = Job::kAlways) {
    for (const size_t index : machine_.selected) jobs.push_back({index, query, condition});
  };

  for (const size_t index : machine_.selected) {
    const Card& card = machine_.cards[index];
    if (card.NeedsDescribing()) jobs.push_back(machine_.DescribeJob(index, now_ns));
    if (card.state.recovery_action != 0) jobs.push_back({index, Query::kHealth});
    // Only a whole reading can clear a failed card.
    for (size_t query = 0; card.state.status != Status::kOk && query < kMetricQueryCount; query++) {
      jobs.push_back({index, static_cast<Query>(query)});
    }
  }
  // Lists are slow, so where they do not depend on memory they go first and leave the rest fresh.
  if (wants_lists && lists == Request::kAll) for_each_card(Query::kProcesses, Job::kAllFresh);
  for (size_t query = 0; query < kTimedQueryCount; query++) {
    const auto kind = static_cast<Query>(query);
    if (Has(queries, kind) && !(only_edges && HasRecent(kind, now_ns))) for_each_card(kind);
  }
  if (wants_lists && lists != Request::kAll) PlanLists(lists, edge_lists, now_ns, jobs);
  return kNow;
}

void RequestSchedule::AddFreshRow(Stream& stream, double time_ms, int64_t now_ns) {
  const bool first = !stream.started();
  stream.AddRow(machine_.cards, time_ms, now_ns, machine_.State(), true);
  if (first) {
    for (const size_t index : machine_.selected)
      stream.AddList(index, machine_.cards[index], time_ms, now_ns);
  }
  for (const size_t index : skipped_lists_) stream.AddSkippedList(index, machine_.cards[index], time_ms);
  if (!first) return;
  for (const size_t index : machine_.selected) {
    const Card& card = machine_.cards[index];
    if (card.state.status == Status::kOk) continue;
    stream.AddEvent({time_ms, static_cast<double>(card.state.index), Event::kStatus,
                     static_cast<double>(card.state.status)},
                    machine_.State());
  }
  if (!stream.periodic()) return;
  stream.next_tick_ns = NextOnGridNs(now_ns + stream.config.interval_ns / 2, stream.config.interval_ns);
  machine_.process_wakeup.Notify();
}

void RequestSchedule::Finish(int64_t now_ns) {
  const double time_ms = machine_.StampMs(now_ns);
  std::vector<int> served;
  for (Request& request : running_) {
    for (Mark& mark : request.marks) mark.time_ms = time_ms;
    for (const int id : request.stream_ids) {
      const auto found = machine_.streams.find(id);
      if (found == machine_.streams.end()) continue;
      Stream& stream = found->second;
      if (std::count(served.begin(), served.end(), id) == 0) {
        AddFreshRow(stream, time_ms, now_ns);
        served.push_back(id);
      }
      for (const Mark& mark : request.marks) stream.AddMark(mark);
      stream.WakeIfReady(now_ns);
    }
    if (request.listener) request.listener->Wake();
  }
  finished_ticket_ += running_.size();
  running_.clear();
  skipped_lists_.clear();
}

}  // namespace gpuscope
