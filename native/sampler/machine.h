// The state that all of a sampler's threads share: the cards, and the streams that follow them.
#pragma once

#include <map>
#include <mutex>

#include "card_reader.h"
#include "process_budget.h"
#include "stream.h"
#include "thread_support.h"

namespace gpuscope {

constexpr int64_t kStalledAfterNs = kSecondNs;

// Everything here is guarded by `mutex`, which is never held across a driver call.
class Machine {
 public:
  // Stores a job's answer, and passes its changes on to the streams.
  void Apply(const Job& job, const Answer& answer, int64_t started_ns, int64_t now_ns);
  void MarkBusy(size_t index);
  void MarkStuck(size_t index, int64_t now_ns);
  void MarkUnstuck(const Job& job, const Answer& answer, int64_t started_ns, int64_t now_ns);
  // Before a stream starts to watch for faults, so that it is not told of earlier ones.
  void ForgetUnwatchedFaults();
  void SetReadEvery(Query query, int64_t period_ns);
  // Where streams disagree, the largest budget holds.
  void UpdateBudgetShare();
  // Whether any stream's job was on the card's last list.
  [[nodiscard]] bool RunsJob(const Card& card) const;
  // Looks a card up again, after a new initialisation when new handles have not helped.
  Job DescribeJob(size_t index, int64_t now_ns);
  void AddCard(unsigned index);

  // Unix time, later than any stamp before it, so that every stream is in order.
  double StampMs(int64_t now_ns);
  const std::shared_ptr<const MachineState>& State();

  std::mutex mutex;
  bool stopping = false;
  std::vector<Card> cards;
  std::vector<size_t> selected;  // The cards that are sampled.
  std::map<int, Stream> streams;
  ProcessBudget budget;
  int64_t memory_interval_ns = kNeverNs;  // Of the fastest stream that reads it.
  Wakeup tick_wakeup, slow_card_wakeup, sensor_wakeup, process_wakeup, request_wakeup;

 private:
  void ApplyMemory(size_t index, const nvml::MemoryReading& memory, int64_t now_ns);
  void TimeMemoryCall(Card& card, int64_t started_ns, int64_t now_ns);
  void ApplyProcesses(size_t index, const SharedProcessList& list, int64_t now_ns);
  void ApplySensor(Card& card, Query query, nvml::Reading first, nvml::Reading second);
  void ApplyEcc(size_t index, double errors, int64_t now_ns);
  void UpdateStatus(size_t index, int64_t now_ns);
  void Announce(size_t index, Event::Kind kind, double value, int64_t now_ns);
  void Set(Card& card, Metric metric, nvml::Reading reading);

  bool state_changed_ = true;
  std::shared_ptr<const MachineState> state_;
  std::array<int64_t, kTimedQueryCount> read_every_ns_{};
  int64_t stamped_us_ = 0;
  int64_t renewed_ns_ = kLongAgoNs;
};

}  // namespace gpuscope
