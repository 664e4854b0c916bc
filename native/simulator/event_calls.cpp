// NVML's event sets. Only Xid errors are ever raised.
#include <algorithm>
#include <mutex>

#include "call.h"

namespace simulator {

struct EventSet {
  struct Registration {
    uint32_t card;
    uint32_t resets;  // A reset ends it.
    double since_ms;  // A set hears nothing from before.
    std::vector<uint32_t> delivered_ids;
  };

  std::mutex mutex;
  std::vector<Registration> registrations;
};

namespace {

struct Pending {
  EventSet::Registration* registration = nullptr;
  const Xid* xid = nullptr;
};

// The earliest event that the set has yet to deliver, which may lie in the future.
Pending NextEvent(const World& world, EventSet& set) {
  Pending next;
  for (EventSet::Registration& registration : set.registrations) {
    if (registration.resets != world.cards[registration.card].resets) continue;
    const std::vector<uint32_t>& delivered = registration.delivered_ids;
    for (const Xid& xid : world.cards[registration.card].xids) {
      if (xid.ms < registration.since_ms || std::count(delivered.begin(), delivered.end(), xid.id) > 0)
        continue;
      if (next.xid == nullptr || xid.ms < next.xid->ms) next = {&registration, &xid};
      break;
    }
  }
  return next;
}

Result Wait(Function function, EventSet* set, EventData* event, uint32_t timeout_ms) {
  Call call(function, kNoCard);
  if (call.result() != kSuccess) return call.result();
  if (set == nullptr || event == nullptr) return kInvalidArgument;
  const double deadline_ms = call.NowMs() + timeout_ms;
  while (true) {
    std::unique_lock<std::mutex> lock(set->mutex);
    const auto [registration, next] = NextEvent(call.world(), *set);
    if (next != nullptr && next->ms <= call.NowMs()) {
      registration->delivered_ids.push_back(next->id);
      event->device = HandleOf(call.world(), registration->card);
      event->event_type = kEventXid;
      event->event_data = next->code;
      // The first version's struct ends before the instance ids.
      if (function == Function::kEventSetWaitV2)
        event->gpu_instance_id = event->compute_instance_id = kNoInstance;
      return call.Deliver(event, offsetof(EventData, gpu_instance_id));
    }
    lock.unlock();
    if (call.NowMs() >= deadline_ms) return kTimeout;
    if (!call.WaitForControl(next == nullptr ? deadline_ms : std::min(deadline_ms, next->ms))) {
      return kDriverNotLoaded;
    }
  }
}

}  // namespace

SIMULATOR_EXPORT Result nvmlDeviceGetSupportedEventTypes(Device device, uint64_t* types) {
  return ReadCard(Function::kSupportedEventTypes, device, types, [](Call& /*call*/) { return kEventXid; });
}

SIMULATOR_EXPORT Result nvmlEventSetCreate(EventSet** set) {
  const Call call(Function::kEventSetCreate, kNoCard);
  if (call.result() != kSuccess) return call.result();
  if (set == nullptr) return kInvalidArgument;
  *set = new EventSet;
  return kSuccess;
}

SIMULATOR_EXPORT Result nvmlDeviceRegisterEvents(Device device, uint64_t types, EventSet* set) {
  return AskCard(Function::kRegisterEvents, device, [&](Call& call) {
    if (set == nullptr) return kInvalidArgument;
    if ((types & ~kEventXid) != 0) return kNotSupported;
    const std::lock_guard<std::mutex> lock(set->mutex);
    const bool known =
        std::any_of(set->registrations.begin(), set->registrations.end(),
                    [&](const EventSet::Registration& entry) { return entry.card == call.card_index(); });
    if (types != 0 && !known)
      set->registrations.push_back({call.card_index(), call.card().resets, call.NowMs(), {}});
    return kSuccess;
  });
}

SIMULATOR_EXPORT Result nvmlEventSetWait(EventSet* set, EventData* event, uint32_t timeout_ms) {
  return Wait(Function::kEventSetWait, set, event, timeout_ms);
}

SIMULATOR_EXPORT Result nvmlEventSetWait_v2(EventSet* set, EventData* event, uint32_t timeout_ms) {
  return Wait(Function::kEventSetWaitV2, set, event, timeout_ms);
}

SIMULATOR_EXPORT Result nvmlEventSetFree(EventSet* set) {
  const Call call(Function::kEventSetFree, kNoCard);
  if (set == nullptr) return kInvalidArgument;
  // Freed even when the call is made to fail: no caller retries, and leak checkers would blame it.
  delete set;
  return call.result();
}

}  // namespace simulator
