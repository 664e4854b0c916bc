// What llama.cpp's CUDA 13 back end needs besides. Its runtime is not installed, so every name that it links
// to is here.
#include <cstdio>

#include "context.h"
#include "simulator.h"

namespace standin {

STANDIN_EXPORT Status cudaHostAlloc(void** address, size_t bytes);

STANDIN_EXPORT Status cudaMallocHost(void** address, size_t bytes) { return cudaHostAlloc(address, bytes); }

STANDIN_EXPORT Status cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return IsVisible(ordinal) ? kSuccess : kInvalidDevice;
}

STANDIN_EXPORT Status cudaDeviceGetPCIBusId(char* text, int length, int ordinal) {
  if (!IsVisible(ordinal)) return Remember(kInvalidDevice);
  std::snprintf(text, length, "0000:%02x:00.0", simulator::VisibleCards()[ordinal].pci_bus);
  return kSuccess;
}

STANDIN_EXPORT const char* cublasGetStatusString() { return "not supported by the CUDA stand-in"; }

STANDIN_CREATE_HANDLE(cudaStreamCreateWithFlags)
STANDIN_NO_OP(cudaStreamDestroy)
STANDIN_NO_OP(cudaSetDeviceFlags)
STANDIN_NO_OP(cudaMemcpy2DAsync)

STANDIN_KERNEL(cublasGemmBatchedEx)
STANDIN_KERNEL(cublasSgemmBatched)
STANDIN_KERNEL(cublasStrsmBatched)
STANDIN_KERNEL(cudaLaunchCooperativeKernel)

// A graph's kernels take their time while it is captured, and each replay takes that of one.
STANDIN_NO_OP(cudaStreamBeginCapture)
STANDIN_CREATE_HANDLE(cudaGraphInstantiate)
STANDIN_NO_OP(cudaGraphExecUpdate)
STANDIN_KERNEL(cudaGraphLaunch)
STANDIN_NO_OP(cudaGraphExecDestroy)
STANDIN_NO_OP(cudaGraphDestroy)

STANDIN_EXPORT Status cudaStreamEndCapture(void* /*stream*/, void** graph) {
  *graph = NewHandle();
  return kSuccess;
}

STANDIN_UNSUPPORTED(cudaDeviceEnablePeerAccess)
STANDIN_UNSUPPORTED(cudaMallocManaged)
STANDIN_UNSUPPORTED(cudaHostRegister)
STANDIN_UNSUPPORTED(cudaHostUnregister)
STANDIN_UNSUPPORTED(cudaHostGetDevicePointer)

// The calls that nvcc writes, to register kernels and to launch them.
// NOLINTBEGIN(bugprone-reserved-identifier)
STANDIN_EXPORT void* __cudaRegisterFatBinary() { return NewHandle(); }
STANDIN_NO_OP(__cudaRegisterFatBinaryEnd)
STANDIN_NO_OP(__cudaRegisterFunction)
STANDIN_NO_OP(__cudaRegisterVar)
STANDIN_NO_OP(__cudaUnregisterFatBinary)
STANDIN_CREATE_HANDLE(__cudaGetKernel)
STANDIN_KERNEL(__cudaLaunchKernel)
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace standin
