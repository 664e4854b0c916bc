// One card's Xid errors. The driver keeps no history, so they are seen only from the first poll on.
#pragma once

#include <vector>

#include "device_address.h"

namespace gpuscope::nvml {

// For one thread at a time. Every method calls the driver, and may block for ever.
class XidWatch {
 public:
  XidWatch(const Driver& driver, const DeviceAddress& address) : driver_(driver), address_(address) {}

  // Appends the errors since the last poll, without waiting for one. They can outlast the handle.
  Code Poll(Code handle_code, std::vector<double>& xids);
  void Release();

 private:
  Code Register();
  Code Drain(std::vector<double>& xids);

  const Driver& driver_;
  const DeviceAddress& address_;
  EventSetHandle set_ = nullptr;
  unsigned epoch_ = 0, look_ups_ = 0;  // As of the registration.
};

}  // namespace gpuscope::nvml
