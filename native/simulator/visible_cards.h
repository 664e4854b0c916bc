// How CUDA would number the machine's cards for this process.
#pragma once

#include <cstdint>

namespace simulator {

// NVML's index of a CUDA ordinal under CUDA_VISIBLE_DEVICES, or kNoCard when the process sees no such card.
uint32_t CardOfOrdinal(uint32_t ordinal);

}  // namespace simulator
