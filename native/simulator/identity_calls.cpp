// NVML's calls for starting up, and for what does not change about a card.
#include <cstdio>

#include "call.h"

namespace simulator {
namespace {

Result Initialize(Function function) {
  const Call call(function, kNoCard);
  if (call.result() == kSuccess) AddInitialization(call.world());
  return call.result();
}

Result GiveHandle(Function function, uint32_t card, Device* device) {
  Call call(function, card < kMaxCards ? card : kNoCard);
  if (call.result() != kSuccess) return call.result();
  if (device == nullptr) return kInvalidArgument;
  if (card >= (function == Function::kHandleByUuid ? call.world().cards.size() : call.world().CardCount())) {
    return function == Function::kHandleByUuid ? kNotFound : kInvalidArgument;
  }
  *device = HandleOf(call.world(), card);
  return call.Deliver(static_cast<void*>(device), sizeof(void*));
}

uint32_t FindCard(const char* uuid) {
  const WorldLease world(FindSharedState());
  for (uint32_t card = 0; world && card < world->cards.size(); ++card) {
    if (world->cards[card].uuid == uuid && !world->cards[card].destroyed) return card;
  }
  return kNoCard;
}

PciInfo ReadPciInfo(Call& call) {
  constexpr uint32_t kNvidiaVendorId = 0x10DE;
  PciInfo pci{};
  pci.bus = call.card_index() + 1;
  pci.pci_device_id = kNvidiaVendorId;
  std::snprintf(pci.bus_id_legacy, sizeof pci.bus_id_legacy, "0000:%02X:00.0", pci.bus & 0xFFU);
  std::snprintf(pci.bus_id, sizeof pci.bus_id, "00000000:%02X:00.0", pci.bus);
  return pci;
}

}  // namespace

SIMULATOR_EXPORT Result nvmlInit_v2() { return Initialize(Function::kInitV2); }

SIMULATOR_EXPORT Result nvmlInitWithFlags(uint32_t /*flags*/) { return Initialize(Function::kInitWithFlags); }

SIMULATOR_EXPORT Result nvmlShutdown() {
  const Call call(Function::kShutdown, kNoCard);
  // Dropped even when the call is made to fail: no caller retries.
  if (call.result() != kDriverNotLoaded) DropInitialization(call.shared());
  return call.result();
}

SIMULATOR_EXPORT const char* nvmlErrorString(Result result) {
  switch (result) {
    case kSuccess:
      return "Success";
    case kUninitialized:
      return "Uninitialized";
    case kInvalidArgument:
      return "Invalid Argument";
    case kNotSupported:
      return "Not Supported";
    case kNoPermission:
      return "Insufficient Permissions";
    case kNotFound:
      return "Not Found";
    case kInsufficientSize:
      return "Insufficient Size";
    case kDriverNotLoaded:
      return "Driver Not Loaded";
    case kTimeout:
      return "Timeout";
    case kGpuIsLost:
      return "GPU is lost";
    case kResetRequired:
      return "GPU requires reset";
    case kOperatingSystem:
      return "GPU access blocked by the operating system";
    case kVersionMismatch:
      return "Driver/library version mismatch";
    case kOutOfMemory:
      return "Insufficient Memory";
    case kWrongStructVersion:
      return "Argument version mismatch";
    case kDeprecated:
      return "Deprecated";
    default:
      return "Unknown Error";
  }
}

SIMULATOR_EXPORT Result nvmlSystemGetDriverVersion(char* version, uint32_t capacity) {
  Call call(Function::kDriverVersion, kNoCard);
  if (call.result() != kSuccess) return call.result();
  return call.DeliverText(call.world().driver_version, version, capacity);
}

SIMULATOR_EXPORT Result nvmlDeviceGetCount_v2(uint32_t* count) {
  Call call(Function::kCountV2, kNoCard);
  if (call.result() != kSuccess) return call.result();
  if (count == nullptr) return kInvalidArgument;
  *count = call.world().CardCount();
  return call.Deliver(count, sizeof *count);
}

SIMULATOR_EXPORT Result nvmlDeviceGetHandleByIndex_v2(uint32_t index, Device* device) {
  return GiveHandle(Function::kHandleByIndexV2, index, device);
}

SIMULATOR_EXPORT Result nvmlDeviceGetHandleByUUID(const char* uuid, Device* device) {
  return uuid == nullptr ? kInvalidArgument : GiveHandle(Function::kHandleByUuid, FindCard(uuid), device);
}

SIMULATOR_EXPORT Result nvmlDeviceGetIndex(Device device, uint32_t* index) {
  return ReadCard(Function::kIndex, device, index, [](Call& call) {
    return call.card().IsInstance() ? call.card().mig_slot : call.card_index();
  });
}

SIMULATOR_EXPORT Result nvmlDeviceGetName(Device device, char* name, uint32_t capacity) {
  return AskCard(Function::kName, device,
                 [&](Call& call) { return call.DeliverText(call.card().name, name, capacity); });
}

SIMULATOR_EXPORT Result nvmlDeviceGetUUID(Device device, char* uuid, uint32_t capacity) {
  return AskCard(Function::kUuid, device,
                 [&](Call& call) { return call.DeliverText(call.card().uuid, uuid, capacity); });
}

SIMULATOR_EXPORT Result nvmlDeviceGetPciInfo_v2(Device device, PciInfo* pci) {
  return ReadCard(Function::kPciInfoV2, device, pci, ReadPciInfo);
}

SIMULATOR_EXPORT Result nvmlDeviceGetPciInfo_v3(Device device, PciInfo* pci) {
  return ReadCard(Function::kPciInfoV3, device, pci, ReadPciInfo);
}

SIMULATOR_EXPORT Result nvmlDeviceGetArchitecture(Device device, uint32_t* architecture) {
  return ReadCard(Function::kArchitecture, device, architecture,
                  [](Call& call) { return call.card().architecture; });
}

SIMULATOR_EXPORT Result nvmlDeviceGetNumaNodeId(Device device, uint32_t* node) {
  return AskCard(Function::kNumaNodeId, device, [&](Call& call) {
    if (node == nullptr) return kInvalidArgument;
    if (call.card().unified_memory != UnifiedMemory::kNuma) return kNotSupported;
    *node = call.card_index() + 1;
    return call.Deliver(node, sizeof *node);
  });
}

SIMULATOR_EXPORT Result nvmlDeviceGetMaxPcieLinkWidth(Device device, uint32_t* width) {
  return ReadCard(Function::kMaxPcieLinkWidth, device, width,
                  [](Call& call) { return call.card().max_link_width; });
}

}  // namespace simulator
