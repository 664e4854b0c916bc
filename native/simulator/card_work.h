// Work that real processes queue on a card, which reads busy until it has done all of it in turn.
#pragma once

#include "shared_state.h"

namespace simulator {

// The share of the sensor's window, ending at `end_ms`, that the card spent on such work.
double WorkPercent(const CardState& state, const Sensor& sensor, double end_ms);

// Whether any of the process's work was left when the sensor's window began.
inline bool WorkedInWindow(const Allocator& process, const Sensor& sensor, double end_ms) {
  const int64_t until_us = process.busy_until_us;
  return until_us > 0 && static_cast<double>(until_us) > (end_ms - sensor.window_ms) * 1000;
}

}  // namespace simulator
