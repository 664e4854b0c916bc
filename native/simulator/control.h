#pragma once

#include <vector>

#include "decoder.h"

namespace simulator {

// Carries out one command from lib/testing/simulator-client.ts: its number, then its arguments. A command
// never counts as a call, costs time or hangs. The answer is empty when no machine is there.
std::vector<double> RunCommand(Decoder& command);

}  // namespace simulator
