// One monitor's sampler: a watchdog and five executors, so that no kind of call delays another.
#pragma once

#include "executor.h"
#include "process_schedule.h"
#include "request_schedule.h"
#include "sensor_schedule.h"
#include "slow_card_schedule.h"
#include "tick_schedule.h"

namespace gpuscope {

struct Opening {
  nvml::Code code;  // nvml::kNotRead when no library loaded.
  std::vector<std::string> load_errors, skipped_paths;
  std::string path, driver_version;
  bool simulated;
  HostFacts host;
  std::vector<double> located;  // nvml::kUnknown for a UUID that was not found.
  std::shared_ptr<const MachineState> state;
};

// Any thread may call these. None calls the driver or waits for it.
// Its threads own it too, so one that is stuck in the driver never returns to freed memory.
class Sampler : public std::enable_shared_from_this<Sampler> {
 public:
  // Starts to load the driver, and wakes the listener once `opening` has an answer.
  void Open(const std::string& library, const std::shared_ptr<Listener>& listener);
  std::optional<Opening> opening();
  // Both are for before the first stream. `Select` opens and describes the devices with these indices, which
  // become those that are sampled, and returns a ticket. `Locate` wakes the listener once `opening` has each
  // UUID's card.
  uint64_t Select(const std::vector<unsigned>& indices, std::shared_ptr<Listener> listener);
  void Locate(std::vector<std::string> uuids, const std::shared_ptr<Listener>& listener);

  int Subscribe(StreamConfig&& config, const std::shared_ptr<Listener>& listener);
  std::optional<Delivery> Take(int stream_id, bool at_once);
  // Returns what the stream still held.
  std::optional<Delivery> Unsubscribe(int stream_id);
  void SetJobPids(int stream_id, std::vector<uint32_t> pids);
  void ReadJobTags();

  // Channel 0 reaches every stream; another reaches its own streams and those of channel 0.
  void AddMark(int channel, Mark mark);
  // Both take a fresh row and return a ticket. An edge's marks get that row's time, and its lists
  // are within the budget.
  uint64_t MarkEdge(int channel, std::vector<Mark> marks, std::shared_ptr<Listener> listener);
  uint64_t Refresh(int stream_id, std::shared_ptr<Listener> listener);
  uint64_t finished_ticket();

  std::vector<std::array<QueryRecord, kQueryCount>> Records();

  // `exiting` forgoes giving things back to the driver, which may be tearing itself down.
  void Stop(bool exiting);
  // Threads that will end soon after Stop, as opposed to those that are stuck in the driver.
  int ResponsiveThreads();

 private:
  bool Spawn(const char* name, std::function<void(Executor::Lock&)> body);
  void StartExecutors();
  void AddDevice(unsigned index);
  void ReleaseDriver();
  void Watch(Executor::Lock& lock);
  uint64_t Submit(Request request, Executor::Lock& lock);
  [[nodiscard]] std::vector<int> StreamsOn(int channel) const;

  Machine machine_;
  nvml::Driver driver_;
  std::optional<ProcessTable> process_table_;
  std::deque<CardReader> readers_;
  std::vector<double> located_;
  TickSchedule ticks_{machine_};
  SlowCardSchedule slow_cards_{machine_};
  SensorSchedule sensors_{machine_};
  ProcessSchedule processes_{machine_};
  RequestSchedule requests_{machine_};
  std::deque<Executor> executors_;

  Wakeup watchdog_wakeup_;
  bool watchdog_dormant_ = false;
  int64_t requested_ns_ = 0;
  enum class Stage : uint8_t { kLoading, kFailed, kRunning } stage_ = Stage::kLoading;
  bool exiting_ = false;
  bool in_session_ = false;
  int threads_ = 0;
  int last_stream_id_ = 0;
};

}  // namespace gpuscope
