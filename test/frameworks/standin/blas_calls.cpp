// cuBLAS and cuBLASLt. Each product is one kernel.
#include <cstring>

#include "api.h"

namespace standin {

STANDIN_CREATE_HANDLE(cublasCreate_v2)
STANDIN_NO_OP(cublasDestroy_v2)
STANDIN_NO_OP(cublasSetStream_v2)
STANDIN_NO_OP(cublasSetWorkspace_v2)
STANDIN_NO_OP(cublasSetMathMode)
STANDIN_NO_OP(cublasGetMathMode)

STANDIN_KERNEL(cublasSgemm_v2)
STANDIN_KERNEL(cublasSgemmEx)
STANDIN_KERNEL(cublasSgemmStridedBatched)
STANDIN_KERNEL(cublasSgemv_v2)
STANDIN_KERNEL(cublasGemmEx)
STANDIN_KERNEL(cublasGemmStridedBatchedEx)
STANDIN_KERNEL(cublasLtMatmul)

STANDIN_EXPORT Status cublasLtMatmulAlgoGetHeuristic(void* /*handle*/, void* /*operation*/, void* /*a*/,
                                                     void* /*b*/, void* /*c*/, void* /*d*/,
                                                     void* /*preference*/, int /*wanted*/, void* results,
                                                     int* found) {
  constexpr size_t kResultBytes = 96;
  std::memset(results, 0, kResultBytes);
  *found = 1;
  return kSuccess;
}

}  // namespace standin
