// Device memory of the cards whose calls are too slow for the tick, so that the others keep their rate.
#pragma once

#include "schedule.h"

namespace gpuscope {

class SlowCardSchedule : public Schedule {
 public:
  explicit SlowCardSchedule(Machine& machine) : machine_(machine) {}
  int64_t Plan(int64_t now_ns, std::vector<Job>& jobs) override;

 private:
  Machine& machine_;
  int64_t planned_ns_ = 0;
};

}  // namespace gpuscope
