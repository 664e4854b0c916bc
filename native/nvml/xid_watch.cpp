#include "xid_watch.h"

namespace gpuscope::nvml {
namespace {

constexpr int kMostEventsPerPoll = 32;
constexpr unsigned long long kMostXid = 999;  // The driver's own number for an unknown one.

}  // namespace

// The old set stays unless the new one works: a lost card refuses, and its Xid may be yet to come.
Code XidWatch::Register() {
  Session& session = *driver_.session;
  EventSetHandle set = nullptr;
  if (const Code code = session.CreateEventSet(set); code != kSuccess) return code;
  const Code code = Call(driver_.functions.nvmlDeviceRegisterEvents, address_.handle(), kEventXid, set);
  if (code != kSuccess) {
    session.FreeEventSet(set);
    return code;
  }
  Release();
  set_ = set;
  epoch_ = session.epoch();
  look_ups_ = address_.look_ups();
  return kSuccess;
}

Code XidWatch::Drain(std::vector<double>& xids) {
  for (int events = 0; events < kMostEventsPerPoll; events++) {
    EventData event{};
    const Code code = Call(driver_.functions.nvmlEventSetWait_v2, set_, &event, 0U);
    if (code != kSuccess) return code == kTimeout ? kSuccess : code;
    if (event.event_type == kEventXid && event.event_data <= kMostXid) {
      xids.push_back(static_cast<double>(event.event_data));
    }
  }
  return kSuccess;
}

Code XidWatch::Poll(Code handle_code, std::vector<double>& xids) {
  if (epoch_ != driver_.session->epoch()) set_ = nullptr;
  const Code code = set_ != nullptr ? Drain(xids) : handle_code;
  // A new handle may mean a reset, which ends a registration.
  if (handle_code != kSuccess || (set_ != nullptr && look_ups_ == address_.look_ups())) return code;
  return Register();
}

void XidWatch::Release() {
  if (set_ != nullptr && epoch_ == driver_.session->epoch()) driver_.session->FreeEventSet(set_);
  set_ = nullptr;
}

}  // namespace gpuscope::nvml
