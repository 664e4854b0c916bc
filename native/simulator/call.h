// What every NVML call goes through before it is answered: counting, the lock, its cost and any faults.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "function.h"
#include "machine.h"
#include "nvml_abi.h"

namespace simulator {

// A handle is good until its card is reset, or the caller's last initialisation ends.
Device HandleOf(const World& world, uint32_t card);
uint32_t CardOf(Device device);  // kNoCard unless it is a handle.
Result CheckHandle(const World& world, Device device);

// Initialisation is counted per process, as in NVML. After a reload only a first one reaches the new driver.
void AddInitialization(const World& world);
void DropInitialization(SharedState& shared);

class Call {
 public:
  // May take time, or hang. Unless `result` is then kSuccess, return it and use nothing else.
  Call(Function function, uint32_t card);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  Result result() const { return result_; }
  const World& world() const { return *world_; }
  uint32_t card_index() const { return card_; }
  const Card& card() const { return world_->cards[card_]; }
  SharedState& shared() const { return *shared_; }
  bool list_is_growing() const { return list_is_growing_; }

  double NowMs();  // Read once, and only when asked: the clock costs as much as the rest of a call.
  uint64_t UnixUs(double ms) const;

  // Sleeps until a control is used or the time comes. False when the machine has been closed.
  bool WaitForControl(double until_ms);

  // Overwrites an answer with nonsense when a fault asks for that.
  Result Deliver(void* answer, size_t bytes);
  Result DeliverText(const std::string& text, char* buffer, uint32_t capacity);

 private:
  Result Admit();
  void RecordCaller();
  Result ApplyFaults(uint64_t ordinal);
  Result ApplyChaos(const Fault& fault, uint64_t ordinal);
  bool CountHit(const Fault& fault);
  bool HangWhileActive(uint32_t fault_id);
  bool Pause(double duration_ms);
  bool PayCost();

  Function function_;
  uint32_t card_;
  SharedState* shared_;
  WorldLease world_;
  double now_ms_ = -1;
  bool list_is_growing_ = false;
  bool nonsense_ = false;
  bool nonsense_is_chaos_ = false;
  Result result_;
};

// Answers a call about one card. `answer` takes the Call and gives the result.
template <typename Answer>
Result AskCard(Function function, Device device, Answer answer) {
  Call call(function, CardOf(device));
  if (call.result() != kSuccess) return call.result();
  const Result result = CheckHandle(call.world(), device);
  return result == kSuccess ? answer(call) : result;
}

// The same, for an answer that is one value and cannot fail.
template <typename Output, typename Read>
Result ReadCard(Function function, Device device, Output* output, Read read) {
  return AskCard(function, device, [&](Call& call) {
    if (output == nullptr) return kInvalidArgument;
    *output = read(call);
    return call.Deliver(output, sizeof(Output));
  });
}

}  // namespace simulator
