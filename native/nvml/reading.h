// The outcome of a driver call: a value, or the reason why there is none.
#pragma once

#include <limits>

#include "abi.h"

namespace gpuscope::nvml {

// Our own reasons, beside NVML's codes. lib/live/reasons.ts words them.
constexpr Code kMissingSymbol = -1;
constexpr Code kOutOfRange = -2;
constexpr Code kNoAnswer = -3;
constexpr Code kNotRead = -4;
constexpr Code kBusy = -5;
constexpr Code kNoThread = -6;
constexpr Code kGone = -7;         // No device has its UUID any more.
constexpr Code kOfWholeCard = -8;  // Asked of a MIG instance.
constexpr Code kOfInstances = -9;  // Asked of a card that has MIG instances.
constexpr Code kUnified = -10;     // The card shares its memory with the system.
constexpr Code kImpossiblePower = -11;

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

struct Reading {
  Code code = kNotRead;
  double value = kUnknown;
};

// Whether this version of a call is not on offer, so that another is worth trying.
constexpr bool IsUnsupported(Code code) {
  return code == kMissingSymbol || code == kNotSupported || code == kFunctionNotFound ||
         code == kArgumentVersionMismatch || code == kDeprecated || code == kOfWholeCard || code == kUnified;
}

// Whether a code is about the card or the driver, rather than of one metric.
constexpr bool IsFault(Code code) {
  return code == kGone || (code > kSuccess && code != kNotFound && !IsUnsupported(code));
}

template <typename... Parameters, typename... Arguments>
Code Call(Code (*function)(Parameters...), Arguments... arguments) {
  return function != nullptr ? function(arguments...) : kMissingSymbol;
}

inline Reading InRange(Code code, double value, double least, double most) {
  if (code != kSuccess) return {code, kUnknown};
  return value >= least && value <= most ? Reading{kSuccess, value} : Reading{kOutOfRange, kUnknown};
}

// Outputs start out of range, so that a call that succeeds without writing gives no value.
template <typename Value, typename Function, typename... Arguments>
Reading ReadNumber(double per_unit, double least, double most, Function function, Arguments... arguments) {
  Value value = std::numeric_limits<Value>::max();
  const Code code = Call(function, arguments..., &value);
  return InRange(code, static_cast<double>(value) / per_unit, least, most);
}

// One value from nvmlDeviceGetFieldValues, which has a status and a type of its own.
Reading ReadField(const Functions& functions, DeviceHandle handle, unsigned field_id);

}  // namespace gpuscope::nvml
