// The part of NVML that PyTorch loads, to list a card's processes in its out-of-memory error.
#include <cstdlib>
#include <cstring>

#include "api.h"
#include "simulator.h"

namespace standin {
namespace {

constexpr Status kNvmlNotSupported = 3;
constexpr Status kNvmlNotFound = 6;

}  // namespace

STANDIN_NO_OP(nvmlInit_v2)

// The text is "domain:bus:device.function", in hexadecimal.
STANDIN_EXPORT Status nvmlDeviceGetHandleByPciBusId_v2(const char* bus_id, void** handle) {
  const char* colon = std::strchr(bus_id, ':');
  for (const simulator::Card& card : simulator::VisibleCards()) {
    if (colon == nullptr || card.pci_bus != std::strtol(colon + 1, nullptr, 16)) continue;
    *handle = card.nvml_handle;
    return kSuccess;
  }
  return kNvmlNotFound;
}

STANDIN_EXPORT Status nvmlDeviceGetComputeRunningProcesses(void* handle, uint32_t* count, void* entries) {
  return simulator::ListProcesses(handle, count, entries);
}

// PyTorch requires these symbols too.

STANDIN_EXPORT Status nvmlDeviceGetNvLinkRemoteDeviceType() { return kNvmlNotSupported; }

STANDIN_EXPORT Status nvmlDeviceGetNvLinkRemotePciInfo_v2() { return kNvmlNotSupported; }

STANDIN_EXPORT Status nvmlSystemGetCudaDriverVersion_v2() { return kNvmlNotSupported; }

}  // namespace standin
