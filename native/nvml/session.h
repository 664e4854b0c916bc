// One initialisation of one library, which every sampler in the process shares. NVML counts initialisations,
// so only a single owner can really end one; and ending it under a call in flight crashes.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <set>

#include "reading.h"

namespace gpuscope::nvml {

// Safe to use from several threads at once. Whatever calls the driver may block for ever.
class Session {
 public:
  // Keeps the session from ending. Call the driver only while holding one whose code is kSuccess.
  class Use {
   public:
    // During a renewal, gives kBusy after a moment unless it `waits`.
    Use(Session& session, bool waits);
    ~Use();
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    [[nodiscard]] Code code() const { return code_; }

   private:
    Session& session_;
    Code code_;
  };

  // Never destroyed, as the library is never unloaded.
  static Session& Of(const Functions& functions);
  // Whether any thread is inside nvmlShutdown, which the process's exit must not overtake.
  static bool AnyShuttingDown();

  // The first to join initialises NVML, and the last to leave shuts it down. Leave only after a success.
  Code Join();
  void Leave();

  // Shuts NVML down and initialises it again, unless a call stays in flight. Not while holding a Use.
  void Renew();

  // Changes with each initialisation, when all handles and event sets become void.
  [[nodiscard]] unsigned epoch() const { return epoch_; }

  // Event sets are made here, so that those of every sampler are freed before a shutdown. Both need a Use.
  Code CreateEventSet(EventSetHandle& set);
  void FreeEventSet(EventSetHandle set);

 private:
  using Clock = std::chrono::steady_clock;

  explicit Session(const Functions& functions) : functions_(functions) {}
  Code Initialize();
  void ShutDown();

  const Functions functions_;
  std::mutex transition_mutex_;  // Held while NVML starts or stops. Guards `members_`.
  int members_ = 0;
  std::atomic<Code> code_{kUninitialized};  // kBusy during a renewal; else how the last start went.
  std::atomic<Clock::time_point> renewal_began_{};
  std::atomic<int> uses_{0};
  std::atomic<unsigned> epoch_{0};
  std::mutex sets_mutex_;
  std::set<EventSetHandle> sets_;
};

}  // namespace gpuscope::nvml
