#include "device_address.h"

namespace gpuscope::nvml {
namespace {

bool IsUuid(const std::string& text) { return text.rfind("GPU-", 0) == 0 || text.rfind("MIG-", 0) == 0; }

}  // namespace

std::string DeviceAddress::KnownUuid(const std::string& found) {
  const std::lock_guard lock(mutex_);
  if (uuid_.empty() && IsUuid(found)) uuid_ = found;
  return uuid_;
}

Code DeviceAddress::Find(DeviceHandle& card, DeviceHandle& device) {
  const Functions& functions = driver_.functions;
  Code code = Call(functions.nvmlDeviceGetHandleByIndex_v2, CardIndexOf(index_), &card);
  device = card;
  if (code == kSuccess && IsInstance(index_)) {
    code = Call(functions.nvmlDeviceGetMigDeviceHandleByIndex, card, index_ % kInstanceIndexStep, &device);
  }
  const std::string found = code == kSuccess ? CallForText(functions.nvmlDeviceGetUUID, device) : "";
  const std::string known = KnownUuid(found);
  if (known.empty() || (code == kSuccess && (found == known || !IsUuid(found)))) return code;
  if (code == kGpuIsLost || code == kNoPermission || code == kOperatingSystem) return code;

  // Indices can shift when the driver is reloaded, or when instances are made anew.
  const Code by_uuid = Call(functions.nvmlDeviceGetHandleByUUID, known.c_str(), &device);
  if (by_uuid != kSuccess) return by_uuid != kNotFound && IsFault(code) ? code : kGone;
  card = device;
  return IsInstance(index_) ? Call(functions.nvmlDeviceGetDeviceHandleFromMigDeviceHandle, device, &card)
                            : kSuccess;
}

Code DeviceAddress::LookUp() {
  DeviceHandle card = nullptr, device = nullptr;
  Code code = Find(card, device);
  if (code == kSuccess) {
    card_handle_ = card;
    handle_ = device;
    ++look_ups_;
  } else if (!IsFault(code)) {
    code = kGone;
  }
  code_ = code;
  epoch_ = driver_.session->epoch();
  return code;
}

void DeviceAddress::Verify() {
  const std::string found = CallForText(driver_.functions.nvmlDeviceGetUUID, handle());
  if (IsUuid(found) && found != KnownUuid(found)) LookUp();
}

std::vector<unsigned> DeviceAddress::FindInstances() const {
  const Functions& functions = driver_.functions;
  unsigned mode = 0, pending_mode = 0;
  if (Call(functions.nvmlDeviceGetMigMode, handle(), &mode, &pending_mode) != kSuccess || mode != kMigEnabled)
    return {};
  const double slots =
      ReadNumber<unsigned>(1, 0, kInstanceIndexStep, functions.nvmlDeviceGetMaxMigDeviceCount, handle())
          .value;
  std::vector<unsigned> indices;
  // Slots may be empty, or hold an instance that this container may not see.
  for (unsigned slot = 0; slot < slots; slot++) {
    DeviceHandle instance = nullptr;
    if (Call(functions.nvmlDeviceGetMigDeviceHandleByIndex, handle(), slot, &instance) == kSuccess) {
      indices.push_back((index_ + 1) * kInstanceIndexStep + slot);
    }
  }
  return indices;
}

}  // namespace gpuscope::nvml
