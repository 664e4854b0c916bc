// NCCL. No data passes between ranks: each acts as if the others held the same values.
#include <iterator>

#include "api.h"

namespace standin {

STANDIN_EXPORT Status cudaMemcpyAsync(void* to, const void* from, size_t bytes);

namespace {

struct Communicator {
  int ranks;
};

struct UniqueId {
  char bytes[128];
};

// By ncclDataType_t.
constexpr size_t kElementBytes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};

}  // namespace

STANDIN_EXPORT Status ncclGetUniqueId(UniqueId* id) {
  *id = {};
  return kSuccess;
}

STANDIN_EXPORT Status ncclCommInitRankConfig(Communicator** communicator, int ranks) {
  *communicator = new Communicator{ranks};
  return kSuccess;
}

STANDIN_EXPORT Status ncclCommInitAll(Communicator** communicators, int ranks) {
  for (int rank = 0; rank < ranks; ++rank) communicators[rank] = new Communicator{ranks};
  return kSuccess;
}

STANDIN_EXPORT Status ncclCommDestroy(Communicator* communicator) {
  delete communicator;
  return kSuccess;
}

STANDIN_EXPORT Status ncclCommGetAsyncError(Communicator* /*communicator*/, Status* error) {
  *error = kSuccess;
  return kSuccess;
}

// DistributedDataParallel checks this way that every rank has the same model.
STANDIN_EXPORT Status ncclAllGather(const void* own, char* all, size_t count, uint32_t type,
                                    const Communicator* communicator) {
  const size_t bytes = count * kElementBytes[type % std::size(kElementBytes)];
  for (int rank = 0; rank < communicator->ranks; ++rank) cudaMemcpyAsync(all + rank * bytes, own, bytes);
  return LaunchKernel();
}

STANDIN_NO_OP(ncclCommAbort)
STANDIN_NO_OP(ncclCommFinalize)
STANDIN_NO_OP(ncclGroupStart)
STANDIN_NO_OP(ncclGroupEnd)
STANDIN_KERNEL(ncclAllReduce)
STANDIN_KERNEL(ncclBcast)
STANDIN_KERNEL(ncclBroadcast)
STANDIN_KERNEL(ncclReduce)

}  // namespace standin
