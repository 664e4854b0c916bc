#include "context.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "simulator.h"

namespace standin {
namespace {

constexpr int64_t kContextBytes = int64_t{300} << 20U;

std::atomic<bool> has_context[kMaxCards];
thread_local int current_card = 0;
thread_local Status last_error = kSuccess;

}  // namespace

Status Remember(Status status) {
  if (status != kSuccess) last_error = status;
  return status;
}

void* NewHandle() {
  static std::atomic<uintptr_t> next{0x1000};
  return reinterpret_cast<void*>(next += 64);  // NOLINT(performance-no-int-to-ptr)
}

bool IsVisible(int ordinal) {
  return ordinal >= 0 && static_cast<size_t>(ordinal) < simulator::VisibleCards().size();
}

int CurrentCard() { return current_card; }

Status EnsureContext(int ordinal) {
  if (!IsVisible(ordinal)) return kInvalidDevice;
  if (has_context[ordinal]) return kSuccess;
  static std::mutex mutex;
  const std::lock_guard<std::mutex> lock(mutex);
  if (!has_context[ordinal]) has_context[ordinal] = simulator::Allocate(ordinal, kContextBytes);
  return has_context[ordinal] ? kSuccess : kOutOfMemory;
}

STANDIN_EXPORT Status cudaGetDevice(int* ordinal) {
  *ordinal = current_card;
  return kSuccess;
}

// Since CUDA 12, choosing a card makes its context.
STANDIN_EXPORT Status cudaSetDevice(int ordinal) {
  const Status status = EnsureContext(ordinal);
  if (status == kSuccess) current_card = ordinal;
  return Remember(status);
}

STANDIN_EXPORT Status cuDevicePrimaryCtxGetState(int ordinal, unsigned* flags, int* active) {
  if (!IsVisible(ordinal)) return kInvalidDevice;
  *flags = 0;
  *active = has_context[ordinal] ? 1 : 0;
  return kSuccess;
}

STANDIN_EXPORT Status cuCtxGetCurrent(void** context) {
  *context = &has_context[current_card];
  return kSuccess;
}

STANDIN_NO_OP(cuInit)
STANDIN_NO_OP(cuCtxSetCurrent)

STANDIN_EXPORT Status cudaGetLastError() { return std::exchange(last_error, kSuccess); }

STANDIN_EXPORT Status cudaPeekAtLastError() { return last_error; }

STANDIN_EXPORT const char* cudaGetErrorString(Status status) {
  switch (status) {
    case kSuccess:
      return "no error";
    case kOutOfMemory:
      return "out of memory";
    case kNoDevice:
      return "no CUDA-capable device is detected";
    case kInvalidDevice:
      return "invalid device ordinal";
    default:
      return "not supported by the CUDA stand-in";
  }
}

STANDIN_EXPORT Status cuGetErrorString(Status status, const char** text) {
  *text = cudaGetErrorString(status);
  return kSuccess;
}

}  // namespace standin
