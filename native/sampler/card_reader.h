// Makes one card's driver calls. Used with no lock held, because any of them may block for ever.
#pragma once

#include "../nvml/xid_watch.h"
#include "metrics.h"
#include "process_reader.h"

namespace gpuscope {

struct Job {
  size_t card;
  Query query;
  enum Condition : uint8_t {
    kAlways,
    kIfStale,
    kAllFresh,
    kExpress,
    kEdge,
    kRenew                // For a description: NVML is initialised anew first.
  } condition = kAlways;  // The others are for process lists.
  bool slow_memory = false;
};

// What a job found. Only the parts that belong to its query are written, so one is reused for every job.
struct Answer {
  nvml::Code code = nvml::kNotRead;
  nvml::Reading first, second;
  nvml::MemoryReading memory;
  nvml::PowerSource power_source = nvml::PowerSource::kUnknown;
  nvml::Description description;
  SharedProcessList processes;
  std::vector<double> xids;
};

class CardReader {
 public:
  CardReader(const nvml::Driver& driver, unsigned index, ProcessTable& table)
      : driver_(driver),
        device_(driver, index),
        processes_(driver, device_, table),
        xids_(driver, device_.address()) {}

  void Read(const Job& job, Answer& answer);

  // Frees what the driver holds for us. Only once no other thread can be in here.
  void Release();

 private:
  // Why the query cannot be made of this device now; kSuccess if it can.
  nvml::Code Obstacle(Query query);
  void Ask(const Job& job, Answer& answer);
  nvml::MemoryReading ReadMemory();
  nvml::Reading ReadHealth();

  const nvml::Driver& driver_;
  nvml::Device device_;
  ProcessReader processes_;
  std::mutex xid_mutex_;
  nvml::XidWatch xids_;
  std::atomic<int64_t> found_healthy_ns_{kLongAgoNs};
};

}  // namespace gpuscope
