// What the cards are. Their memory and identity are the simulator's; the rest describes an Ampere card.
#include <dlfcn.h>

#include <cstring>

#include "context.h"
#include "simulator.h"

namespace standin {
namespace {

constexpr int kDriverVersion = 13000;  // A driver also serves every older runtime.
constexpr int kComputeMajor = 8;
constexpr int kWarpSize = 32;
constexpr int kThreadsPerBlock = 1024;
constexpr int kMultiprocessors = 108;
constexpr int kThreadsPerMultiprocessor = 2048;
constexpr int kRegisters = 65536;
constexpr int kSharedBytesPerBlock = 49152;
constexpr int kSharedBytesOptIn = 166912;
constexpr std::array<int, 3> kBlockLimits = {1024, 1024, 64};
constexpr std::array<int, 3> kGridLimits = {INT32_MAX, 65535, 65535};

// By cudaDeviceAttr, which the driver's enumeration matches.
int AttributeOf(int attribute) {
  switch (attribute) {
    case 1:
      return kThreadsPerBlock;
    case 2 ... 4:
      return kBlockLimits[attribute - 2];
    case 5 ... 7:
      return kGridLimits[attribute - 5];
    case 8:
      return kSharedBytesPerBlock;
    case 10:
      return kWarpSize;
    case 16:
      return kMultiprocessors;
    case 39:
      return kThreadsPerMultiprocessor;
    case 75:
      return kComputeMajor;
    case 97:
      return kSharedBytesOptIn;
    default:
      return 0;
  }
}

// The start of cudaDeviceProp, which CUDA 12 and 13 share.
struct CommonProperties {
  char name[256];
  std::array<uint8_t, 16> uuid;
  char luid[12];
  size_t total_bytes;
  size_t shared_bytes_per_block;
  int registers_per_block;
  int warp_size;
  size_t pitch;
  int threads_per_block;
  std::array<int, 3> block_limits;
  std::array<int, 3> grid_limits;
  int unused[3];
  int compute_major;
};
static_assert(offsetof(CommonProperties, total_bytes) == 288 &&
              offsetof(CommonProperties, compute_major) == 360);

// The offsets of the fields that CUDA 13 moved.
struct PropertyOffsets {
  size_t multiprocessors;
  size_t pci_bus;
  size_t threads_per_multiprocessor;
  size_t shared_bytes_per_multiprocessor;
  size_t registers_per_multiprocessor;
  size_t shared_bytes_opt_in;
  size_t blocks_per_multiprocessor;
};
constexpr PropertyOffsets kCuda12 = {388, 584, 624, 640, 648, 696, 712};
constexpr PropertyOffsets kCuda13 = {384, 568, 604, 624, 632, 672, 688};
constexpr size_t kPropertyBytes = 728;  // Both structures are longer, but callers read no further.

Status ReadProperties(char* properties, int ordinal, const PropertyOffsets& offsets) {
  if (!IsVisible(ordinal)) return Remember(kInvalidDevice);
  const simulator::Card& card = simulator::VisibleCards()[ordinal];
  CommonProperties common{};
  card.name.copy(common.name, sizeof common.name - 1);
  common.uuid = card.uuid;
  common.total_bytes = card.total_bytes;
  common.shared_bytes_per_block = kSharedBytesPerBlock;
  common.registers_per_block = kRegisters;
  common.warp_size = kWarpSize;
  common.threads_per_block = kThreadsPerBlock;
  common.block_limits = kBlockLimits;
  common.grid_limits = kGridLimits;
  common.compute_major = kComputeMajor;

  const auto put = [&](size_t offset, auto value) { std::memcpy(properties + offset, &value, sizeof value); };
  std::memset(properties, 0, kPropertyBytes);
  put(0, common);
  put(offsets.multiprocessors, kMultiprocessors);
  put(offsets.pci_bus, card.pci_bus);
  put(offsets.threads_per_multiprocessor, kThreadsPerMultiprocessor);
  put(offsets.shared_bytes_per_multiprocessor, size_t{kSharedBytesOptIn} + 1024);
  put(offsets.registers_per_multiprocessor, kRegisters);
  put(offsets.shared_bytes_opt_in, size_t{kSharedBytesOptIn});
  put(offsets.blocks_per_multiprocessor, 32);
  return kSuccess;
}

}  // namespace

// The two runtimes link to different names, so one build serves both.
STANDIN_EXPORT Status cudaGetDeviceProperties_v2(char* properties, int ordinal) {
  return ReadProperties(properties, ordinal, kCuda12);
}

STANDIN_EXPORT Status cudaGetDeviceProperties(char* properties, int ordinal) {
  return ReadProperties(properties, ordinal, kCuda13);
}

STANDIN_EXPORT Status cudaGetDeviceCount(int* count) {
  *count = static_cast<int>(simulator::VisibleCards().size());
  return Remember(*count > 0 ? kSuccess : kNoDevice);
}

STANDIN_EXPORT Status cudaDeviceGetAttribute(int* value, int attribute) {
  *value = AttributeOf(attribute);
  return kSuccess;
}

STANDIN_EXPORT Status cuDeviceGetAttribute(int* value, int attribute) {
  *value = AttributeOf(attribute);
  return kSuccess;
}

STANDIN_EXPORT Status cudaDeviceCanAccessPeer(int* can_access) {
  *can_access = 0;
  return kSuccess;
}

STANDIN_EXPORT Status cudaDriverGetVersion(int* version) {
  *version = kDriverVersion;
  return kSuccess;
}

STANDIN_EXPORT Status cudaRuntimeGetVersion(int* version) {
  *version = 12090;
  return kSuccess;
}

STANDIN_EXPORT Status cudaGetDriverEntryPoint(const char* name, void** function, uint64_t /*flags*/,
                                              int* not_found) {
  *function = dlsym(RTLD_DEFAULT, name);
  if (not_found != nullptr) *not_found = *function == nullptr ? 1 : 0;
  return kSuccess;
}

STANDIN_EXPORT Status cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                                       unsigned /*version*/, uint64_t flags, int* not_found) {
  return cudaGetDriverEntryPoint(name, function, flags, not_found);
}

STANDIN_UNSUPPORTED(cuGetExportTable)  // NVIDIA's private interface.

}  // namespace standin
