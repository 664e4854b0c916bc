// Errors in each framework's wording, with numbers and programs of our own.

/** PyTorch 2's message. Sizes are in GiB. */
export function torchError({
  request = 1,
  capacity = 24,
  free = 0.5,
  live = 22,
  idle = 0.5,
  gpu = 0,
  processes = '',
} = {}) {
  const gib = (size) => `${size.toFixed(2)} GiB`;
  return (
    `torch.OutOfMemoryError: CUDA out of memory. Tried to allocate ${gib(request)}. GPU ${gpu} has a total capacity of ` +
    `${gib(capacity)} of which ${gib(free)} is free. ${processes}Of the allocated memory ${gib(live)} is allocated by ` +
    `PyTorch, and ${gib(idle)} is reserved by PyTorch but unallocated.`
  );
}

export const BARE_ERROR = 'RuntimeError: CUDA error: out of memory';

/** Frames are `[file, function, source line]`, outermost first. */
export function traceback(frames, error) {
  const lines = frames.map(
    ([file, name, source], depth) => `  File "${file}", line ${40 + depth}, in ${name}\n    ${source}`,
  );
  return ['Traceback (most recent call last):', ...lines, error].join('\n');
}

export const FRAMES = {
  loading: [
    ['fit.py', '<module>', 'segmenter = build().to(device)'],
    ['site-packages/torch/nn/modules/module.py', 'to', 'return self._apply(convert)'],
    ['site-packages/torch/nn/modules/module.py', 'convert', 'return t.to('],
  ],
  forward: [
    ['fit.py', 'load_model_and_train', 'masks = segmenter(images)'],
    ['site-packages/torch/nn/modules/module.py', '_call_impl', 'return forward_call(*args, **kwargs)'],
    ['unet.py', 'forward', 'return self.up(x)'],
  ],
  backward: [
    ['fit.py', '<module>', 'loss.backward()'],
    ['site-packages/torch/_tensor.py', 'backward', 'torch.autograd.backward('],
  ],
  optimizer: [
    ['fit.py', 'train_step', 'optimizer.step()'],
    ['site-packages/torch/optim/adamw.py', '_init_group', 'state["exp_avg"] = torch.zeros_like(p)'],
  ],
};

const MIB = 2 ** 20;
const GIB = 2 ** 30;

/** Each wording, with what must be read from it. */
export const WORDINGS = [
  [
    'RuntimeError: CUDA out of memory. Tried to allocate 1.50 GiB (GPU 2; 16.00 GiB total capacity; 14.00 GiB already allocated; 256.00 MiB free; 512.00 MiB cached)',
    {
      framework: 'pytorch',
      gpu: 2,
      requestedBytes: 1.5 * GIB,
      reservedBytes: 14.5 * GIB,
      cause: 'workload-too-large',
    },
  ],
  [
    'RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB (GPU 1; 16.00 GiB total capacity; 3.00 GiB already allocated; 12.00 GiB free; 4.00 GiB allowed; 3.50 GiB reserved in total by PyTorch)',
    { gpu: 1, freeBytes: 12 * GIB, limitBytes: 4 * GIB, reservedBytes: 3.5 * GIB, cause: 'unknown' },
  ],
  [
    'torch.cuda.OutOfMemoryError: CUDA out of memory. Tried to allocate 96.00 MiB. GPU 3',
    { gpu: 3, requestedBytes: 96 * MIB, capacityBytes: null, cause: 'unknown' },
  ],
  [
    'RuntimeError: CUDA out of memory. Tried to allocate more than 1EB memory.',
    { requestedBytes: 2 ** 60, cause: 'single-allocation-too-large' },
  ],
  [torchError({ live: 14, idle: 9 }), { reservedBytes: 23 * GIB, cause: 'fragmentation' }],
  [
    torchError({
      live: 2,
      processes: 'Process 71 has 3.00 GiB memory in use. Process 90 has 20.50 GiB memory in use. ',
    }),
    { cause: 'other-process', pids: [90] },
  ],
  [
    torchError({
      live: 2,
      processes: 'Including non-PyTorch memory, this process has 23.40 GiB memory in use. ',
    }),
    { cause: 'unknown', pids: [] },
  ],
  ['torch.OutOfMemoryError: Allocation on device', { framework: 'pytorch', requestedBytes: null }],
  [
    "torch.AcceleratorError: CUDA error: out of memory\nSearch for `cudaErrorMemoryAllocation' for more information.",
    { framework: 'pytorch', cause: 'unknown' },
  ],
  ['RuntimeError: cuDNN error: CUDNN_STATUS_ALLOC_FAILED', { framework: 'pytorch' }],
  [
    'ResourceExhaustedError: OOM when allocating tensor with shape[8,512,512] and type bfloat16 on /job:localhost/replica:0/task:0/device:GPU:1 by allocator GPU_1_bfc',
    { framework: 'tensorflow', gpu: 1, requestedBytes: 4 * MIB },
  ],
  [
    'OOM when allocating tensor of shape [1024,1024] and type int64\n\t [[node dense/kernel/Initializer/zeros]]',
    { requestedBytes: 8 * MIB, stage: 'loading' },
  ],
  [
    'W tensorflow/tsl/framework/bfc_allocator.cc:485] Allocator (GPU_0_bfc) ran out of memory trying to allocate 64.00MiB (rounded to 67108864)requested by op Mul\nStats: \nLimit: 4294967296\nInUse: 4294000000\nMaxInUse: 4294900000',
    {
      gpu: 0,
      requestedBytes: 64 * MIB,
      limitBytes: 4 * GIB,
      allocatedBytes: 4294000000,
      cause: 'workload-too-large',
    },
  ],
  [
    'ResourceExhaustedError: {{function_node __wrapped__Mul_device_/job:localhost/replica:0/task:0/device:GPU:0}} failed to allocate memory [Op:Mul]',
    { framework: 'tensorflow', gpu: 0 },
  ],
  [
    'I tensorflow/stream_executor/cuda/cuda_driver.cc:700] failed to allocate 2.00G (2147483648 bytes) from device: CUDA_ERROR_OUT_OF_MEMORY: out of memory',
    { requestedBytes: 2 * GIB, warningOnly: true },
  ],
  [
    'E external/xla/gpu_cudamallocasync_allocator.cc:361] gpu_async_1 cuMemAllocAsync failed to allocate 34359738368 bytes: CUDA_ERROR_OUT_OF_MEMORY\n Reported by CUDA: Free memory/Total memory: 1073741824/17179869184',
    {
      framework: 'jax',
      gpu: 1,
      freeBytes: GIB,
      capacityBytes: 16 * GIB,
      cause: 'single-allocation-too-large',
    },
  ],
  [
    'jax.errors.JaxRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 6.50GiB.',
    { framework: 'jax', requestedBytes: 6.5 * GIB },
  ],
  [
    'Error: Exception during initialization: bfc_arena.cc:376 Failed to allocate memory for requested buffer of size 52428800',
    { framework: 'onnxruntime', requestedBytes: 50 * MIB, stage: 'loading' },
  ],
  [
    'ggml_backend_cuda_buffer_type_alloc_buffer: allocating 4096.00 MiB on device 1: cudaMalloc failed: out of memory\nllama_kv_cache_init: failed to allocate buffer for kv cache',
    { framework: 'llama.cpp', gpu: 1, requestedBytes: 4 * GIB, stage: 'reserving' },
  ],
  [
    'ggml_vulkan: Device memory allocation of size 1073741824 failed.',
    { framework: 'llama.cpp', requestedBytes: GIB },
  ],
  ['llama runner process has terminated: cudaMalloc failed: out of memory', { framework: 'llama.cpp' }],
  [
    'InsufficientMemoryError: Not enough VRAM to fit the model with the specified settings',
    { framework: 'node-llama-cpp', stage: 'loading' },
  ],
  [
    'ValueError: Free memory on device cuda:1 (30.5/40.0 GiB) on startup is less than desired GPU memory utilization (0.9, 36.0 GiB).',
    { framework: 'vllm', gpu: 1, freeBytes: 30.5 * GIB, requestedBytes: 36 * GIB, cause: 'unknown' },
  ],
  [
    "ValueError: To serve at least one request with the model's max seq len (65536), 8.0 GiB KV cache is needed, which is larger than the available KV cache memory (2.5 GiB).",
    { requestedBytes: 8 * GIB, limitBytes: 2.5 * GIB, freeBytes: null, cause: 'workload-too-large' },
  ],
  [
    'ValueError: No available memory for the cache blocks.',
    { framework: 'vllm', cause: 'workload-too-large' },
  ],
  [
    'Out of memory error on GPU 1. Cannot allocate 2.000000GB memory.\nPaddle memory state: allocated=14.000000GB, reserved=14.500000GB.\nGPU memory state: available=512.000000MB, total=16.000000GB.',
    {
      framework: 'paddle',
      gpu: 1,
      capacityBytes: 16 * GIB,
      freeBytes: 512 * MIB,
      cause: 'workload-too-large',
    },
  ],
  [
    "ncclUnhandledCudaError: Call to CUDA function failed.\nCuda failure 2 'out of memory'",
    { cause: 'unknown' },
  ],
  [
    'numba.cuda.cudadrv.driver.CudaAPIError: [2] Call to cuMemAlloc results in CUDA_ERROR_OUT_OF_MEMORY',
    { framework: 'numba' },
  ],
  ['[TRT] Cuda Error in nvinfer1::Pool::allocate: 2 (out of memory)', { framework: 'tensorrt' }],
  ['RuntimeError: CUDA failed with error out of memory', { framework: null, requestedBytes: null }],
  ['THCudaCheck FAIL file=THCTensor.cu line=12 error=2 : out of memory', { framework: 'pytorch' }],
  ['CUDA out of memory. Tried to allocate 2.00 MiB\nGPU 4; 8.00 GiB total capacity', { gpu: 4 }],
  ['cuda runtime err(2): out of memory', { framework: 'pytorch' }],
  ['torch.OutOfMemoryError: Tried to allocate 3.00 GiB', { framework: 'pytorch', requestedBytes: 3 * GIB }],
  ['RuntimeError: CUDA error: out of memory. Tried to allocate 5.00 GiB', { requestedBytes: 5 * GIB }],
  [
    'memory allocation failed with OOM on device 3 while trying to allocate 4096 bytes (free: 512, total: 8000000000).',
    { gpu: 3, requestedBytes: 4096, freeBytes: 512, capacityBytes: 8e9, warningOnly: true },
  ],
  [
    'Could not allocate tensor with 7000 bytes. There is not enough GPU video memory available!',
    { requestedBytes: 7000 },
  ],
  [
    `Failed to load model - not enough GPU memory. (original error: ${torchError()})`,
    { wrapper: 'vllm', stage: 'loading' },
  ],
  [
    'bfc_allocator.cc:99] Ran out of memory trying to allocate 64.00MiB.',
    { framework: 'tensorflow', requestedBytes: 64 * MIB },
  ],
  [
    'failed initializing StreamExecutor for CUDA device ordinal 2: CUDA_ERROR_OUT_OF_MEMORY; total memory reported: 6000000000',
    { framework: 'tensorflow', gpu: 2, capacityBytes: 6e9 },
  ],
  [
    'external/org_tensorflow/tensorflow/compiler/run.cc:5] Out of memory while trying to allocate 900 bytes.',
    { framework: 'jax' },
  ],
  [
    'allocating 640,25 MiB on device 1: cudaMalloc failed: out of memory',
    { gpu: 1, requestedBytes: 640.25 * MIB },
  ],
  [
    'allocating 9.00 MiB on device 1: cudaMalloc failed: out of memory\nretrying without pipeline parallelism',
    { warningOnly: true },
  ],
  [
    'Out of memory error on GPU 1. Cannot allocate 9.0MB GPU memory, available memory is 2.0MB.',
    { freeBytes: 2 * MIB },
  ],
  [
    'enforce allocating <= available failed, 9000 > 700\nat [gpu_info.cc:7]',
    { framework: 'paddle', requestedBytes: 9000, freeBytes: 700 },
  ],
  [
    'Tactic Device request: 800MB Available: 300MB.',
    { requestedBytes: 800 * MIB, freeBytes: null, warningOnly: true },
  ],
  [
    'Skipping tactic 4: User allocator error allocating 5000-byte buffer\nCould not find any implementation for node up3',
    { framework: 'tensorrt', requestedBytes: 5000, warningOnly: false },
  ],
  [
    'RMM failure at:pool.hpp:9: Maximum pool size exceeded (failed to allocate 2.0 GiB)',
    { framework: 'rmm', requestedBytes: 2 * GIB },
  ],
  ['cupy.CUDARuntimeError: cudaErrorMemoryAllocation: out of memory', { framework: 'cupy' }],
  ['MXNetError: storage.h:7: cudaMalloc failed: out of memory', { framework: 'mxnet' }],
  [
    'faiss: Failed to cudaMalloc 8192 bytes on device 2 (error 2 out of memory)',
    { framework: 'faiss', gpu: 2, requestedBytes: 8192 },
  ],
  [
    'alloc fail dev 1 space Device size 6000 bytes (cudaMalloc error out of memory [2])',
    { gpu: 1, requestedBytes: 6000 },
  ],
  [
    'XGBoostError: cudaErrorMemoryAllocation: out of memory\n- Free memory: 300\n- Requested memory: 900',
    { framework: 'xgboost', freeBytes: 300, requestedBytes: 900 },
  ],
  ["box:71:93 [5] init.cc:8 NCCL WARN Cuda failure 'out of memory'", { gpu: 5 }],
  ['Error allocating 7000 bytes of device memory (out of memory).', { requestedBytes: 7000 }],
  ['ERROR: Out of GPU memory trying to allocate 1.500 GiB', { requestedBytes: 1.5 * GIB }],
  ['error: (-217:Gpu API call) out of memory', { cause: 'unknown' }],
  [
    'GPU 1 has a total capacity of 16.00 GiB of which 64.00 MiB is free. Of the allocated memory 15.25 GiB is allocated by PyTorch',
    { gpu: 1, requestedBytes: null, allocatedBytes: 15.25 * GIB, cause: 'workload-too-large' },
  ],
  [
    'bfc_allocator.cc:9] Stats:\nLimit: 4294967296\nInUse: 4294000000\nMaxInUse: 4294000000',
    { framework: 'tensorflow', limitBytes: 4 * GIB, cause: 'workload-too-large' },
  ],
  [
    'Sum Total of in-use chunks: 3.00GiB\ntotal_region_allocated_bytes_: 7 memory_limit_: 3221225472 available bytes: 0',
    { allocatedBytes: 3 * GIB, limitBytes: 3 * GIB, cause: 'workload-too-large' },
  ],
  [
    'ggml_vulkan: Device memory allocation of size 6442450944 failed.\nggml_vulkan: Requested buffer size exceeds device buffer size limit: ErrorOutOfDeviceMemory\nfailed to allocate Vulkan1 buffer of size 6442450944',
    {
      backend: 'vulkan',
      gpu: null,
      requestedBytes: 6 * GIB,
      limit: 'buffer',
      cause: 'single-allocation-too-large',
    },
  ],
  ['vk::Device::allocateMemory: ErrorOutOfDeviceMemory', { backend: 'vulkan', cause: 'unknown' }],
  [
    'CUDA error: out of memory\n  current device: 1, in function alloc\n  cuMemAddressReserve(&address, size, 0, 0, 0)',
    { gpu: 1, limit: 'address-space', likelyCauses: [] },
  ],
  [
    'llama runner process has terminated: cudaMalloc failed: out of memory\nfailed to allocate CUDA2 buffer of size 536870912',
    { wrapper: 'ollama', gpu: 2, requestedBytes: 512 * MIB },
  ],
  ['memory layout cannot be allocated with num_gpu = 7', { wrapper: 'ollama', stage: 'loading' }],
  [
    'onnxruntime/core/providers/dml/Heap.cpp(7) Exception(1) tid(9f) 8007000E Nicht genug Speicher.',
    { framework: 'onnxruntime', backend: 'directml', cause: 'unknown' },
  ],
  ['vkCreateImage failed with VK_ERROR_OUT_OF_DEVICE_MEMORY', { backend: 'webgpu', cause: 'unknown' }],
  ['ID3D12Device::CreateHeap failed with E_OUTOFMEMORY (0x8007000E)', { backend: 'webgpu' }],
  [
    'Buffer size (536870912) exceeds the max buffer size limit (268435456).',
    { requestedBytes: 512 * MIB, limitBytes: 256 * MIB, cause: 'single-allocation-too-large' },
  ],
  [
    'RuntimeError: Not enough memory to handle 9000 prefill tokens.',
    { framework: 'tgi', serverStage: 'warm-up' },
  ],
  [
    'Decode out of memory. Try to lower your batch size.',
    { framework: 'sglang', serverStage: 'decode', cause: 'workload-too-large' },
  ],
  [
    'RuntimeError: Insufficient VRAM in split for model and cache',
    { framework: 'exllama', stage: 'loading' },
  ],
  ['Allocation on device\nThis error means you ran out of memory on your GPU.', { wrapper: 'comfyui' }],
  ['!!! Exception during processing !!! Allocation on device', { framework: 'pytorch' }],
] as const;

export const HEALTHY_VLLM_START =
  'Free memory on device (39.0/40.0 GiB) on startup. Desired GPU memory utilization is (0.5, 20.0 GiB).';

export const LOOK_ALIKES = [
  '',
  'RuntimeError: DefaultCPUAllocator: not enough memory: you tried to allocate 9000000000 bytes.',
  'Out of memory: Killed process 4121 (python) total-vm:9000000kB',
  'numpy.core._exceptions._ArrayMemoryError: Unable to allocate 12.0 GiB for an array with shape (3, 4)',
  'OOM when allocating tensor with shape[9,9] and type float on /job:localhost/replica:0/task:0/device:CPU:0 by allocator mklcpu',
  'Allocator (gpu_host_bfc) ran out of memory trying to allocate 2.00GiB',
  'failed to alloc 4294967296 bytes on host: CUDA_ERROR_OUT_OF_MEMORY: out of memory',
  'XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory allocating 64000000000 bytes.',
  'ggml_cuda_host_malloc: failed to allocate 900.00 MiB of pinned memory: out of memory',
  'alloc_tensor_range: failed to allocate CUDA_Host buffer of size 1000000',
  'InsufficientMemoryError: A context size of 8192 is too large for the available RAM',
  'OutOfResources: out of resource: shared memory, Required: 131072, Hardware limit: 101376.',
  'RuntimeError: CUDA error: an illegal memory access was encountered',
  'CUDA error 209 at kernel.cu:12: no kernel image is available',
  'Tip: lower --tile to avoid CUDA out of memory errors',
  'if "CUDA out of memory" in str(error):',
  HEALTHY_VLLM_START,
  'logger.warning("CUDA out of memory, so this step is dropped")',
  'Large tiles may run out of GPU memory',
  'RESOURCE_EXHAUSTED: Ran out of memory in memory space hbm. Used 9G of 8G hbm.',
  'Allocator (mklcpu) ran out of memory\nStats:\nLimit: 4000\nInUse: 3999',
  'ggml_vulkan: Failed to allocate pinned memory (Requested buffer size exceeds device buffer size limit: ErrorOutOfDeviceMemory)',
  'Windows Update failed with 0x8007000E',
  'The allocation on device 0 took 3 ms',
  'gRPC RESOURCE_EXHAUSTED: quota exceeded',
];
