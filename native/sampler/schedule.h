#pragma once

#include "machine.h"

namespace gpuscope {

// Decides what one executor reads, and when. Every method is called with the machine's mutex held.
class Schedule {
 public:
  static constexpr int64_t kNow = 0;

  virtual ~Schedule() = default;

  // Either fills `jobs` and returns kNow, or returns when to ask again.
  virtual int64_t Plan(int64_t now_ns, std::vector<Job>& jobs) = 0;

  // Asked when a job's turn comes, so the answer may rest on what the jobs before it found.
  virtual bool StillWants(const Job& /*job*/, int64_t /*now_ns*/) { return true; }

  // Every job of the plan has been done, skipped or given up on.
  virtual void Finish(int64_t /*now_ns*/) {}
};

}  // namespace gpuscope
