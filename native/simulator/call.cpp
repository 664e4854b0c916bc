#include "call.h"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "platform.h"

namespace simulator {
namespace {

constexpr double kLongestWaitMs = 60'000;
constexpr int64_t kShortestSleepNs = 200'000;  // A sleep overshoots by about 60 µs, so shorter costs spin.
constexpr int64_t kLongestSleepNs = 100'000'000;
constexpr int kNonsenseByte = 0xDE;  // Out of range in any number, and invalid in UTF-8.
constexpr Result kChaosErrors[] = {kUnknown,          kNotSupported, kNoPermission,  kNotFound,
                                   kInsufficientSize, kGpuIsLost,    kResetRequired, kOperatingSystem,
                                   kDeprecated,       kTimeout};

// A handle is no pointer. Below this tag it has 16 bits each for its session, its card's resets and its card.
constexpr uint64_t kHandleTag = uint64_t{0x51} << 48U;
std::atomic<uint32_t> initializations{0};
std::atomic<uint16_t> session{0};
std::atomic<uint32_t> initialized_load{0};
std::atomic<uint32_t> calls_in_flight{0};
// Aligned, because LeakSanitizer takes a library's thread-local block that lies 16 bytes into a page for one
// with a header, and crashes.
alignas(64) thread_local uint32_t recorded_in_round = 0;

bool NeedsInitialization(Function function) { return function > Function::kShutdown; }

// The finaliser of SplitMix64.
uint64_t Mix(uint64_t bits) {
  bits += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27U) * 0x94D049BB133111EB;
  return bits ^ bits >> 31U;
}

double ShareOf(uint64_t bits) { return static_cast<double>(bits >> 11U) * 0x1p-53; }

void SpendUntil(const SharedState& shared, int64_t end_ns) {
  for (int64_t left = end_ns - platform::SteadyNs(); left > 0; left = end_ns - platform::SteadyNs()) {
    if (shared.generation == kClosedGeneration) return;
    if (left >= kShortestSleepNs) platform::SleepNs(std::min(left, kLongestSleepNs));
  }
}

}  // namespace

Device HandleOf(const World& world, uint32_t card) {
  const uint64_t resets = world.cards[card].resets & 0xFFFFU;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<Device>(kHandleTag | uint64_t{session} << 32U | resets << 16U | card);
}

uint32_t CardOf(Device device) {
  const auto bits = reinterpret_cast<uint64_t>(device);
  return bits >> 48U == kHandleTag >> 48U ? std::min<uint32_t>(bits & 0xFFFFU, kNoCard) : kNoCard;
}

Result CheckHandle(const World& world, Device device) {
  const uint32_t card = CardOf(device);
  if (card >= world.cards.size() || world.cards[card].destroyed) return kInvalidArgument;
  if (device == HandleOf(world, card)) return kSuccess;
  return static_cast<uint16_t>(reinterpret_cast<uint64_t>(device) >> 32U) == session ? kGpuIsLost
                                                                                     : kInvalidArgument;
}

void AddInitialization(const World& world) {
  if (initializations == 0) initialized_load = world.driver_loads;
  ++initializations;
}

void DropInitialization(SharedState& shared) {
  uint32_t count = initializations;
  while (count > 0 && !initializations.compare_exchange_weak(count, count - 1)) {
  }
  if (count != 1) return;
  ++session;
  if (calls_in_flight > 0) ++shared.shutdowns_under_calls;
}

Call::Call(Function function, uint32_t card)
    : function_(function), card_(card), shared_(FindSharedState()), world_(shared_), result_(Admit()) {}

Call::~Call() {
  if (NeedsInitialization(function_)) --calls_in_flight;
}

Result Call::Admit() {
  if (NeedsInitialization(function_)) ++calls_in_flight;
  if (!world_) return kDriverNotLoaded;
  const uint64_t ordinal = shared_->cards[card_].calls[static_cast<int>(function_)]++;
  RecordCaller();
  if (NeedsInitialization(function_) && (initializations == 0 || initialized_load != world_->driver_loads))
    return kUninitialized;

  if (uint32_t blocker = shared_->blocking_fault; blocker != 0) {
    if (!HangWhileActive(blocker)) return kDriverNotLoaded;
    shared_->blocking_fault.compare_exchange_strong(blocker, 0);
  }
  if ((world_->faulty_functions[card_] & BitOf(function_)) != 0) {
    if (const Result result = ApplyFaults(ordinal); result != kSuccess) return result;
  }
  return PayCost() ? kSuccess : kDriverNotLoaded;
}

void Call::RecordCaller() {
  const uint32_t round = shared_->caller_resets + 1;
  if (recorded_in_round == round) return;
  recorded_in_round = round;
  const uint32_t slot = shared_->caller_count++;
  if (slot < kMaxCallers)
    shared_->callers[slot] = uint64_t{platform::ProcessId()} << 32U | platform::ThreadId();
}

Result Call::ApplyFaults(uint64_t ordinal) {
  // Waiting renews the world, so faults are visited by their rising ids and not by position.
  for (uint32_t last_id = 0;;) {
    const auto next = std::find_if(world_->faults.begin(), world_->faults.end(), [&](const Fault& fault) {
      return fault.id > last_id && (fault.functions & BitOf(function_)) != 0 &&
             (fault.card == kNoCard || fault.card == card_) && fault.span.Covers(NowMs());
    });
    if (next == world_->faults.end()) return kSuccess;
    const Fault fault = *next;
    last_id = fault.id;
    if (fault.effect != Effect::kChaos && !CountHit(fault)) continue;

    switch (fault.effect) {
      case Effect::kFail:
        return fault.error;
      case Effect::kHang:
        if (fault.blocks_driver) shared_->blocking_fault = fault.id;
        if (!HangWhileActive(fault.id)) return kDriverNotLoaded;
        break;
      case Effect::kDelay:
        if (!Pause(fault.delay_ms)) return kDriverNotLoaded;
        break;
      case Effect::kGrowList:
        list_is_growing_ = true;
        break;
      case Effect::kNonsense:
        nonsense_ = true;
        break;
      case Effect::kChaos:
        if (const Result result = ApplyChaos(fault, ordinal); result != kSuccess) return result;
        break;
    }
  }
}

// The nth call of a function on a card always meets the same fate, however threads interleave.
Result Call::ApplyChaos(const Fault& fault, uint64_t ordinal) {
  const uint64_t stream = uint64_t{fault.seed} << 32U | card_ << 8U | static_cast<uint32_t>(function_);
  const uint64_t bits = Mix(Mix(stream) + ordinal);
  const double draw = ShareOf(bits);
  if (draw >= fault.fail_share + fault.stall_share + fault.nonsense_share || !CountHit(fault))
    return kSuccess;
  if (draw < fault.fail_share) {
    ++shared_->chaos_failures;
    return kChaosErrors[Mix(bits) % std::size(kChaosErrors)];
  }
  if (draw < fault.fail_share + fault.stall_share) {
    ++shared_->chaos_stalls;
    return Pause(fault.delay_ms * ShareOf(Mix(bits))) ? kSuccess : kDriverNotLoaded;
  }
  nonsense_ = nonsense_is_chaos_ = true;
  return kSuccess;
}

bool Call::CountHit(const Fault& fault) {
  std::atomic<uint64_t>& hits = shared_->fault_hits[fault.counter % kMaxFaults];
  for (uint64_t count = hits; static_cast<double>(count) < fault.times;) {
    if (hits.compare_exchange_weak(count, count + 1)) return true;
  }
  return false;
}

bool Call::HangWhileActive(uint32_t fault_id) {
  while (true) {
    const Fault* fault = world_->FindFault(fault_id);
    if (fault == nullptr || NowMs() >= fault->span.end_ms) return true;
    if (!WaitForControl(fault->span.end_ms)) return false;
  }
}

bool Call::Pause(double duration_ms) {
  const double end_ms = NowMs() + duration_ms;
  while (NowMs() < end_ms) {
    if (!WaitForControl(end_ms)) return false;
  }
  return true;
}

bool Call::WaitForControl(double until_ms) {
  const uint32_t generation = world_->generation;
  const double wait_ms = std::clamp(until_ms - ElapsedMs(*shared_), 0.0, kLongestWaitMs);
  world_.Release();
  platform::WaitForChange(shared_->generation, generation,
                          static_cast<int64_t>(wait_ms * platform::kNsPerMs));
  world_.Renew();
  now_ms_ = -1;
  return static_cast<bool>(world_);
}

bool Call::PayCost() {
  const int64_t cost_ns = world_->cost_ns[static_cast<size_t>(function_)];
  int64_t locked_until_ns = shared_->locked_until_ns;
  if (cost_ns == 0 && locked_until_ns == 0) return true;

  const int64_t now_ns = platform::SteadyNs();
  int64_t end_ns = std::max(now_ns, locked_until_ns) + cost_ns;
  if (IsProcessList(function_) && cost_ns > 0) {
    while (!shared_->locked_until_ns.compare_exchange_weak(locked_until_ns, end_ns)) {
      end_ns = std::max(now_ns, locked_until_ns) + cost_ns;
    }
    locked_until_ns = end_ns;
    shared_->lock_held_ns += cost_ns;
  }
  world_.Release();
  SpendUntil(*shared_, end_ns);
  // Unless someone has queued up since, the lock is free.
  if (locked_until_ns != 0) shared_->locked_until_ns.compare_exchange_strong(locked_until_ns, 0);
  world_.Renew();
  now_ms_ = -1;
  return static_cast<bool>(world_);
}

double Call::NowMs() {
  if (now_ms_ < 0) now_ms_ = ElapsedMs(*shared_);
  return now_ms_;
}

uint64_t Call::UnixUs(double ms) const {
  return static_cast<uint64_t>(shared_->origin_unix_us + static_cast<int64_t>(ms * 1000));
}

Result Call::Deliver(void* answer, size_t bytes) {
  if (!nonsense_ || bytes == 0) return kSuccess;
  if (nonsense_is_chaos_) ++shared_->chaos_nonsense;
  nonsense_is_chaos_ = false;
  std::memset(answer, kNonsenseByte, bytes);
  return kSuccess;
}

Result Call::DeliverText(const std::string& text, char* buffer, uint32_t capacity) {
  if (buffer == nullptr) return kInvalidArgument;
  if (text.size() >= capacity) return kInsufficientSize;
  std::memcpy(buffer, text.c_str(), text.size() + 1);
  return Deliver(buffer, capacity);
}

}  // namespace simulator
