// Device memory is host address space that is charged to the card and, but for small copies, never touched.
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "context.h"
#include "simulator.h"

namespace standin {
namespace {

constexpr size_t kPageBytes = 4096;
constexpr size_t kGranularityBytes = size_t{2} << 20U;

// Small copies carry the sizes and flags that frameworks read back. Large ones would make the pages resident.
constexpr size_t kLargestCopyBytes = 4096;

class Charges {
 public:
  Status Add(void* key, int ordinal, size_t bytes) {
    if (const Status status = EnsureContext(ordinal); status != kSuccess) return status;
    if (!simulator::Allocate(ordinal, static_cast<int64_t>(bytes))) return kOutOfMemory;
    const std::lock_guard<std::mutex> lock(mutex_);
    charges_[key] = {ordinal, bytes};
    return kSuccess;
  }

  // Gives the bytes that were charged: none for an unknown key.
  size_t Remove(void* key) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const auto entry = charges_.extract(key);
    if (entry.empty()) return 0;
    simulator::Allocate(entry.mapped().ordinal, -static_cast<int64_t>(entry.mapped().bytes));
    return entry.mapped().bytes;
  }

 private:
  struct Charge {
    int ordinal;
    size_t bytes;
  };
  std::mutex mutex_;
  std::map<void*, Charge> charges_;
};

// Never destroyed: frameworks free memory from their own destructors.
Charges& AllCharges() {
  static auto* const charges = new Charges;
  return *charges;
}

Status ReserveAddresses(void** address, size_t bytes) {
  *address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return *address == MAP_FAILED ? kOutOfMemory : kSuccess;
}

Status Copy(void* to, const void* from, size_t bytes) {
  if (bytes <= kLargestCopyBytes) std::memmove(to, from, bytes);
  return kSuccess;
}

// The start of CUmemAllocationProp.
struct AllocationProperties {
  int type;
  int handle_types;
  int location_type;
  int ordinal;
};

}  // namespace

STANDIN_EXPORT Status cudaMalloc(void** address, size_t bytes) {
  *address = nullptr;
  if (bytes == 0) return kSuccess;
  void* reserved = nullptr;
  if (ReserveAddresses(&reserved, bytes) != kSuccess) return Remember(kOutOfMemory);
  const Status status = AllCharges().Add(reserved, CurrentCard(), bytes);
  if (status == kSuccess) {
    *address = reserved;
  } else {
    munmap(reserved, bytes);
  }
  return Remember(status);
}

STANDIN_EXPORT Status cudaFree(void* address) {
  if (address == nullptr) return Remember(EnsureContext(CurrentCard()));
  const size_t bytes = AllCharges().Remove(address);
  return Remember(bytes > 0 && munmap(address, bytes) == 0 ? kSuccess : kInvalidValue);
}

STANDIN_EXPORT Status cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  if (const Status status = EnsureContext(CurrentCard()); status != kSuccess) return Remember(status);
  *free_bytes = simulator::FreeBytes(CurrentCard());
  *total_bytes = simulator::VisibleCards()[CurrentCard()].total_bytes;
  return kSuccess;
}

STANDIN_EXPORT Status cudaHostAlloc(void** address, size_t bytes) {
  return Remember(posix_memalign(address, kPageBytes, bytes) == 0 ? kSuccess : kOutOfMemory);
}

STANDIN_EXPORT Status cudaFreeHost(void* address) {
  std::free(address);
  return kSuccess;
}

STANDIN_EXPORT Status cudaPointerGetAttributes(void* attributes) {
  constexpr size_t kAttributeBytes = 24;
  std::memset(attributes, 0, kAttributeBytes);  // Unregistered host memory.
  return kSuccess;
}

STANDIN_EXPORT Status cudaMemcpy(void* to, const void* from, size_t bytes) {
  Synchronize();
  return Copy(to, from, bytes);
}

STANDIN_EXPORT Status cudaMemcpyAsync(void* to, const void* from, size_t bytes) {
  return Copy(to, from, bytes);
}

STANDIN_EXPORT Status cudaMemcpyPeerAsync(void* to, int /*to_card*/, const void* from, int /*from_card*/,
                                          size_t bytes) {
  return Copy(to, from, bytes);
}

STANDIN_EXPORT Status cudaMemsetAsync(void* address, int value, size_t bytes) {
  if (bytes <= kLargestCopyBytes) std::memset(address, value, bytes);
  return kSuccess;
}

STANDIN_EXPORT Status cudaMemset(void* address, int value, size_t bytes) {
  return cudaMemsetAsync(address, value, bytes);
}

// Virtual memory, which PyTorch's expandable segments use.

STANDIN_EXPORT Status cuMemAddressReserve(void** address, size_t bytes) {
  return ReserveAddresses(address, bytes);
}

STANDIN_EXPORT Status cuMemAddressFree(void* address, size_t bytes) {
  return munmap(address, bytes) == 0 ? kSuccess : kInvalidValue;
}

STANDIN_EXPORT Status cuMemCreate(void** handle, size_t bytes, const AllocationProperties* properties) {
  *handle = NewHandle();
  return AllCharges().Add(*handle, properties->ordinal, bytes);
}

STANDIN_EXPORT Status cuMemRelease(void* handle) {
  return AllCharges().Remove(handle) > 0 ? kSuccess : kInvalidValue;
}

STANDIN_EXPORT Status cuMemGetAllocationGranularity(size_t* bytes) {
  *bytes = kGranularityBytes;
  return kSuccess;
}

STANDIN_NO_OP(cuMemMap)
STANDIN_NO_OP(cuMemUnmap)
STANDIN_NO_OP(cuMemSetAccess)

// PyTorch will not start without these, though it calls them only to share memory between processes.
STANDIN_UNSUPPORTED(cuMemExportToShareableHandle)
STANDIN_UNSUPPORTED(cuMemImportFromShareableHandle)
STANDIN_UNSUPPORTED(cuMemsetD32Async)
STANDIN_UNSUPPORTED(cuStreamWriteValue32)

}  // namespace standin
