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

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

struct Reading {
  Code code = kNotRead;
  double value = kUnknown;
};

// Whether this version of a call is not on offer, so that another is worth trying.
constexpr bool IsUnsupported(Code code) {
  return code == kMissingSymbol || code == kNotSupported || code == kFunctionNotFound ||
         code == kArgumentVersionMismatch || code == kDeprecated;
}

// Whether a code is about the card or the driver, rather than of one metric.
constexpr bool IsFault(Code code) { return code > kSuccess && code != kNotFound && !IsUnsupported(code); }

template <typename... Parameters, typename... Arguments>
Code Call(Code (*function)(Parameters...), Arguments... arguments) {
  return function != nullptr ? function(arguments...) : kMissingSymbol;
}

inline Reading InRange(Code code, double value, double least, double most) {
  if (code != kSuccess) return {code, kUnknown};
  return value >= least && value <= most ? Reading{kSuccess, value} : Reading{kOutOfRange, kUnknown};
}

}  // namespace gpuscope::nvml
