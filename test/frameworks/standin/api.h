// A stand-in for the documented CUDA calls that frameworks make, preloaded in place of NVIDIA's libraries.
// Memory comes from a card of gpuscope's simulator. Kernels take that card's time, and compute nothing.
// C linkage ignores parameters, so a call declares only the leading ones that it uses.
#pragma once

#include <cstddef>
#include <cstdint>

namespace standin {

// These have the same numbers in the runtime and the driver, and success is zero in every other library.
using Status = int;
constexpr Status kSuccess = 0;
constexpr Status kInvalidValue = 1;
constexpr Status kOutOfMemory = 2;
constexpr Status kNoDevice = 100;
constexpr Status kInvalidDevice = 101;
constexpr Status kNotSupported = 801;

// Keeps a failure for cudaGetLastError, and returns the status.
Status Remember(Status status);

// A pointer that is unique, and never followed.
void* NewHandle();

// Queues one kernel on the current card, and waits if the host has run too far ahead.
Status LaunchKernel();

// Waits for this process's kernels on the current card.
Status Synchronize();

}  // namespace standin

#define STANDIN_EXPORT extern "C" __attribute__((visibility("default")))

#define STANDIN_NO_OP(name) \
  STANDIN_EXPORT standin::Status name() { return standin::kSuccess; }

#define STANDIN_UNSUPPORTED(name) \
  STANDIN_EXPORT standin::Status name() { return standin::kNotSupported; }

#define STANDIN_KERNEL(name) \
  STANDIN_EXPORT standin::Status name() { return standin::LaunchKernel(); }

#define STANDIN_CREATE_HANDLE(name)                    \
  STANDIN_EXPORT standin::Status name(void** handle) { \
    *handle = standin::NewHandle();                    \
    return standin::kSuccess;                          \
  }
