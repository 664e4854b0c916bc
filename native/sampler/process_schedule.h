// Process lists: when a card's memory has changed and on a heartbeat, as the budget allows.
#pragma once

#include "schedule.h"

namespace gpuscope {

constexpr int64_t kHeartbeatNs = kSecondNs;

class ProcessSchedule : public Schedule {
 public:
  explicit ProcessSchedule(Machine& machine) : machine_(machine) {}
  int64_t Plan(int64_t now_ns, std::vector<Job>& jobs) override;

 private:
  int64_t PlanWithinBudget(int64_t tick_interval_ns, int64_t spacing_ns, int64_t now_ns,
                           std::vector<Job>& jobs);

  Machine& machine_;
  int64_t forced_ns_ = 0;
};

}  // namespace gpuscope
