// Who each PID is. Asked when a list is read, because the process may be gone before JavaScript looks.
#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "../nvml/driver.h"
#include "clock.h"
#include "host.h"
#include "process_list.h"

namespace gpuscope {

// Safe to use from several threads at once.
class ProcessTable {
 public:
  explicit ProcessTable(const nvml::Driver& driver);

  // Gives the entry's identity, parent and CPU use. `unchanged` says that the card listed the same PID with
  // the same memory last time, so that a recent answer will do.
  ProcessEntry Identify(uint32_t pid, bool unchanged, int64_t now_ns);

  void ReadJobTags() { reads_job_tags_ = true; }
  [[nodiscard]] const HostFacts& host() const { return host_; }

 private:
  struct Known {
    ProcessEntry entry;
    bool invented = false;
    int64_t probed_ns = kLongAgoNs;
    int64_t cpu_since_ns = 0;
    double cpu_since_ms = 0;
  };
  struct Probe {
    std::optional<HostProcess> process;
    bool invented = false;
    bool invented_holds_gpu = false;
  };

  [[nodiscard]] Probe Read(uint32_t pid) const;
  [[nodiscard]] Identity NewIdentity(uint32_t pid, const Probe& probe) const;
  void Update(uint32_t pid, Known& known, int64_t now_ns) const;
  void Remember(uint32_t pid, const Known& known, int64_t now_ns);

  const nvml::Driver& driver_;
  HostFacts host_;
  std::atomic<bool> reads_job_tags_{false};
  std::mutex mutex_;  // Never held while asking the system or the driver.
  std::unordered_map<uint32_t, Known> known_;
  int64_t swept_ns_ = 0;
};

}  // namespace gpuscope
