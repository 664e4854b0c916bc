#include "session.h"

#include <map>
#include <thread>

namespace gpuscope::nvml {
namespace {

constexpr std::chrono::milliseconds kSessionPoll{1};
// Less than the watchdog allows a call, so that a slow renewal is a gap and no stall.
constexpr std::chrono::milliseconds kLongestHoldUp{100};
// Longer than a round of process lists. A call that outlasts it is hung.
constexpr std::chrono::milliseconds kLongestDrain{500};
// Monitors that meet the same failure share one renewal.
constexpr std::chrono::seconds kLeastBetweenRenewals{2};

std::atomic<int> shutdowns_in_flight{0};

}  // namespace

Session::Use::Use(Session& session, bool waits) : session_(session) {
  // Counting first and looking second pairs with Renew, which does the reverse.
  for (++session.uses_; (code_ = session.code_) != kSuccess; ++session.uses_) {
    --session.uses_;
    if (code_ != kBusy || (!waits && Clock::now() - session.renewal_began_.load() > kLongestHoldUp)) return;
    std::this_thread::sleep_for(kSessionPoll);
  }
}

Session::Use::~Use() {
  if (code_ == kSuccess) --session_.uses_;
}

Session& Session::Of(const Functions& functions) {
  struct Sessions {
    std::mutex mutex;
    std::map<void*, Session*> by_library;
  };
  static auto* const sessions = new Sessions;
  const std::lock_guard lock(sessions->mutex);
  Session*& session = sessions->by_library[reinterpret_cast<void*>(functions.nvmlInit_v2)];
  if (session == nullptr) session = new Session(functions);
  return *session;
}

bool Session::AnyShuttingDown() { return shutdowns_in_flight > 0; }

Code Session::Initialize() {
  const Code code = Call(functions_.nvmlInit_v2);
  ++epoch_;
  code_ = code;
  return code;
}

void Session::ShutDown() {
  ++shutdowns_in_flight;
  for (EventSetHandle set : sets_) Call(functions_.nvmlEventSetFree, set);
  sets_.clear();
  Call(functions_.nvmlShutdown);
  --shutdowns_in_flight;
}

Code Session::Join() {
  const std::lock_guard lock(transition_mutex_);
  const Code code = code_ == kSuccess ? kSuccess : Initialize();
  if (code == kSuccess) members_++;
  return code;
}

void Session::Leave() {
  const std::lock_guard lock(transition_mutex_);
  if (--members_ == 0 && code_.exchange(kUninitialized) == kSuccess) ShutDown();
}

void Session::Renew() {
  const std::unique_lock lock(transition_mutex_, std::try_to_lock);
  const Clock::time_point began = Clock::now();
  if (!lock || began - renewal_began_.load() < kLeastBetweenRenewals) return;
  renewal_began_ = began;
  if (code_ == kSuccess) {
    code_ = kBusy;
    while (uses_ > 0) {
      if (Clock::now() - began > kLongestDrain) {
        code_ = kSuccess;
        return;
      }
      std::this_thread::sleep_for(kSessionPoll);
    }
    ShutDown();
  }
  Initialize();
}

Code Session::CreateEventSet(EventSetHandle& set) {
  const Code code = Call(functions_.nvmlEventSetCreate, &set);
  const std::lock_guard lock(sets_mutex_);
  if (code == kSuccess) sets_.insert(set);
  return code;
}

void Session::FreeEventSet(EventSetHandle set) {
  {
    const std::lock_guard lock(sets_mutex_);
    sets_.erase(set);
  }
  Call(functions_.nvmlEventSetFree, set);
}

}  // namespace gpuscope::nvml
