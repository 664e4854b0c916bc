// NVML's calls for finding a card's MIG instances.
#include "call.h"

namespace simulator {
namespace {

constexpr uint32_t kMigSlots = 7;

template <typename Output, typename Read>
Result ReadInstance(Function function, Device device, Output* output, Read read) {
  return AskCard(function, device, [&](Call& call) {
    if (output == nullptr) return kInvalidArgument;
    if (!call.card().IsInstance()) return kNotSupported;
    *output = read(call);
    return call.Deliver(static_cast<void*>(output), sizeof(Output));  // NOLINT(bugprone-sizeof-expression)
  });
}

}  // namespace

SIMULATOR_EXPORT Result nvmlDeviceGetMigMode(Device device, uint32_t* current, uint32_t* pending) {
  return AskCard(Function::kMigMode, device, [&](Call& call) {
    if (current == nullptr || pending == nullptr) return kInvalidArgument;
    if (!call.card().in_mig_mode) return kNotSupported;
    *current = *pending = 1;
    return call.Deliver(current, sizeof *current);
  });
}

SIMULATOR_EXPORT Result nvmlDeviceGetMaxMigDeviceCount(Device device, uint32_t* count) {
  return ReadCard(Function::kMaxMigDeviceCount, device, count,
                  [](Call& call) { return call.card().in_mig_mode ? kMigSlots : 0; });
}

SIMULATOR_EXPORT Result nvmlDeviceGetMigDeviceHandleByIndex(Device device, uint32_t slot, Device* instance) {
  return AskCard(Function::kMigDeviceHandleByIndex, device, [&](Call& call) {
    if (!call.card().in_mig_mode) return kNotSupported;
    if (instance == nullptr || slot >= kMigSlots) return kInvalidArgument;
    const World& world = call.world();
    for (uint32_t index = 0; index < world.cards.size(); ++index) {
      const Card& card = world.cards[index];
      if (card.parent != call.card_index() || card.mig_slot != slot || card.destroyed) continue;
      *instance = HandleOf(world, index);
      return call.Deliver(static_cast<void*>(instance), sizeof(void*));
    }
    return kNotFound;
  });
}

SIMULATOR_EXPORT Result nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Device instance, Device* device) {
  return ReadInstance(Function::kDeviceHandleFromMigDeviceHandle, instance, device,
                      [](Call& call) { return HandleOf(call.world(), call.card().parent); });
}

SIMULATOR_EXPORT Result nvmlDeviceGetGpuInstanceId(Device device, uint32_t* id) {
  return ReadInstance(Function::kGpuInstanceId, device, id,
                      [](Call& call) { return call.card().gpu_instance_id; });
}

SIMULATOR_EXPORT Result nvmlDeviceGetComputeInstanceId(Device device, uint32_t* id) {
  return ReadInstance(Function::kComputeInstanceId, device, id,
                      [](Call& call) { return call.card().compute_instance_id; });
}

}  // namespace simulator
