// Readings that someone is waiting for: the first look at the cards, a stream's first row, a phase's edge.
#pragma once

#include "schedule.h"

namespace gpuscope {

struct Request {
  // Which process lists are read again, from fewest to most.
  enum Lists : uint8_t { kMissing, kChanged, kChangedOrOld, kAll };

  std::vector<int> stream_ids;  // Each gets a fresh row, and then the marks at that row's time.
  std::vector<Mark> marks;
  Lists lists = kChanged;
  bool describe = false;
  std::shared_ptr<Listener> listener;  // Woken when it is done; may be null.
  // The job is waiting, and may ask on every request that it serves: lists are read only within the budget.
  bool is_edge = false;
};

class RequestSchedule : public Schedule {
 public:
  explicit RequestSchedule(Machine& machine) : machine_(machine) {}

  // Returns a ticket; the request is done once `finished_ticket` has reached it.
  uint64_t Submit(Request request);
  [[nodiscard]] uint64_t finished_ticket() const { return finished_ticket_; }

  // For a stream that ends before its edge was read: the marks are stamped all the same.
  void FlushMarks(int stream_id, Stream& stream, double time_ms);

  int64_t Plan(int64_t now_ns, std::vector<Job>& jobs) override;
  bool StillWants(const Job& job, int64_t now_ns) override;
  void Finish(int64_t now_ns) override;

 private:
  [[nodiscard]] bool HasRecent(Query query, int64_t now_ns) const;
  void PlanLists(Request::Lists lists, Request::Lists edge_lists, int64_t now_ns,
                 std::vector<Job>& jobs) const;
  bool EdgeReadsList(size_t index, int64_t now_ns);
  void AddFreshRow(Stream& stream, double time_ms, int64_t now_ns);

  Machine& machine_;
  std::vector<Request> waiting_, running_;
  bool edge_renews_old_lists_ = false;
  std::vector<size_t> skipped_lists_;  // The cards whose lists this pass has left out of date.
  uint64_t finished_ticket_ = 0;
};

}  // namespace gpuscope
