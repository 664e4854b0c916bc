// NCCL. No data passes between ranks: each acts as if the others held the same values.
#include "api.h"

namespace standin {

STANDIN_EXPORT Status ncclCommInitAll(void** communicators, int count) {
  for (int rank = 0; rank < count; ++rank) communicators[rank] = NewHandle();
  return kSuccess;
}

STANDIN_NO_OP(ncclCommDestroy)
STANDIN_NO_OP(ncclGroupStart)
STANDIN_NO_OP(ncclGroupEnd)
STANDIN_KERNEL(ncclBcast)
STANDIN_KERNEL(ncclBroadcast)
STANDIN_KERNEL(ncclReduce)

}  // namespace standin
