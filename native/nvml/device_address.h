// Finds one card or MIG instance, and finds it again after a reset or a new initialisation.
#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "driver.h"

namespace gpuscope::nvml {

// A card keeps NVML's index. An instance's is 1000 * (its card's + 1) + its own, as in lib/model/mig.ts.
constexpr unsigned kInstanceIndexStep = 1000;

constexpr bool IsInstance(unsigned index) { return index >= kInstanceIndexStep; }
constexpr unsigned CardIndexOf(unsigned index) {
  return IsInstance(index) ? index / kInstanceIndexStep - 1 : index;
}

// Safe to use from several threads at once, each with a Session::Use. Any call may block for ever.
class DeviceAddress {
 public:
  DeviceAddress(const Driver& driver, unsigned index) : driver_(driver), index_(index) {}

  // Gets a new handle, which opens the card. Once a UUID is known, only that device will do.
  Code LookUp();
  // How the last look-up went, after making one if NVML has been initialised since.
  Code Ready() { return epoch_ == driver_.session->epoch() ? code_.load() : LookUp(); }
  // Looks it up again if its handle has passed to another device, as a destroyed instance's may.
  void Verify();

  // The indices of a card's MIG instances.
  [[nodiscard]] std::vector<unsigned> FindInstances() const;

  [[nodiscard]] unsigned index() const { return index_; }
  [[nodiscard]] DeviceHandle handle() const { return handle_; }
  // The handle of its card, which is its own unless it is an instance.
  [[nodiscard]] DeviceHandle card_handle() const { return card_handle_; }
  [[nodiscard]] unsigned look_ups() const { return look_ups_; }

 private:
  Code Find(DeviceHandle& card, DeviceHandle& device);
  std::string KnownUuid(const std::string& found);

  const Driver& driver_;
  const unsigned index_;
  std::atomic<DeviceHandle> handle_{nullptr}, card_handle_{nullptr};
  std::atomic<Code> code_{kNotRead};
  std::atomic<unsigned> epoch_{0}, look_ups_{0};
  std::mutex mutex_;
  std::string uuid_;
};

}  // namespace gpuscope::nvml
