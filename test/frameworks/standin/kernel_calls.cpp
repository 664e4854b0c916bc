// Kernels, streams and events. A card has one queue, and every kernel takes STANDIN_KERNEL_US of it.
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "context.h"
#include "simulator.h"

namespace standin {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;

constexpr int64_t kDefaultKernelUs = 500;

// As with CUDA's launch queue, the host runs only so far ahead, and so does most of its waiting within a
// step. It then sleeps until half of the queue is left, so that a late wake-up does not leave the card idle.
constexpr microseconds kLongestLead{60'000};

std::atomic<Clock::time_point> finish_times[kMaxCards];

int64_t KernelUs() {
  static const char* const chosen = std::getenv("STANDIN_KERNEL_US");
  return chosen == nullptr ? kDefaultKernelUs : std::strtoll(chosen, nullptr, 10);
}

// The start of cudaFuncAttributes.
struct KernelAttributes {
  size_t memory_bytes[3];
  int threads_per_block;
  int registers;
  int ptx_version;
  int binary_version;
  int unused[4];
};

}  // namespace

Status LaunchKernel() {
  const int ordinal = CurrentCard();
  if (const Status status = EnsureContext(ordinal); status != kSuccess) return Remember(status);
  const microseconds lead{simulator::QueueWork(ordinal, KernelUs())};
  finish_times[ordinal] = Clock::now() + lead;
  if (lead > kLongestLead) std::this_thread::sleep_for(lead - kLongestLead / 2);
  return kSuccess;
}

Status Synchronize() {
  std::this_thread::sleep_until(finish_times[CurrentCard()].load());
  return kSuccess;
}

STANDIN_KERNEL(cudaLaunchKernel)
STANDIN_KERNEL(cudaLaunchKernelExC)
STANDIN_KERNEL(cuLaunchKernel)
STANDIN_NO_OP(__cudaPushCallConfiguration)  // NOLINT(bugprone-reserved-identifier)
STANDIN_NO_OP(__cudaPopCallConfiguration)   // NOLINT(bugprone-reserved-identifier)
STANDIN_NO_OP(cudaFuncSetAttribute)
STANDIN_CREATE_HANDLE(cuModuleLoadData)
STANDIN_CREATE_HANDLE(cuModuleGetFunction)

STANDIN_EXPORT Status cudaFuncGetAttributes(KernelAttributes* attributes) {
  *attributes = {{}, 1024, 32, 80, 80, {}};
  return kSuccess;
}

STANDIN_EXPORT Status cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks) {
  *blocks = 2;
  return kSuccess;
}

STANDIN_EXPORT Status cudaDeviceSynchronize() { return Synchronize(); }

STANDIN_EXPORT Status cudaStreamSynchronize() { return Synchronize(); }

STANDIN_EXPORT Status cudaEventSynchronize() { return Synchronize(); }

STANDIN_CREATE_HANDLE(cudaStreamCreateWithPriority)
STANDIN_NO_OP(cudaStreamWaitEvent)
STANDIN_NO_OP(cudaStreamQuery)
STANDIN_NO_OP(cudaThreadExchangeStreamCaptureMode)

STANDIN_EXPORT Status cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return kSuccess;
}

STANDIN_EXPORT Status cudaStreamIsCapturing(void* /*stream*/, int* capturing) {
  *capturing = 0;
  return kSuccess;
}

STANDIN_EXPORT Status cudaStreamGetCaptureInfo_v2(void* stream, int* capturing) {
  return cudaStreamIsCapturing(stream, capturing);
}

STANDIN_CREATE_HANDLE(cudaEventCreateWithFlags)
STANDIN_NO_OP(cudaEventRecord)
STANDIN_NO_OP(cudaEventRecordWithFlags)
STANDIN_NO_OP(cudaEventQuery)
STANDIN_NO_OP(cudaEventDestroy)

STANDIN_EXPORT Status cudaEventElapsedTime(float* ms) {
  *ms = 0;
  return kSuccess;
}

}  // namespace standin
