// The CUDA runtime's own errors, which any framework may pass on, with or without a size of its own.
import * as remarks from '../../../../wording/out-of-memory-remarks.js';
import { llamaCpp } from './llm-servers.js';
import {
  figure,
  lastFigure,
  type MessagePattern,
  nearest,
  says,
  type Statement,
  type Surroundings,
} from './pattern.js';
import { pytorch } from './pytorch.js';

const OWNERS = [
  ['torch|(?<!cuda|xla|jax)runtimeerror: cu(?!dafailed)|thcudacheck|/thc/|c10::|when calling `cu', 'pytorch'],
  ['ggml|llama\\.cpp|ollama|llama runner|current device: \\d', 'llama.cpp'],
  ['onnxruntime', 'onnxruntime'],
  ['jaxlib|xlaruntimeerror|external/xla', 'jax'],
  ['tensorflow|stream_?executor', 'tensorflow'],
  ['cupy', 'cupy'],
  ['numba', 'numba'],
  ['paddle', 'paddle'],
  ['mxnet', 'mxnet'],
  ['tensorrt|\\[trt\\]', 'tensorrt'],
  ['rmm[/_:]', 'rmm'],
  ['faiss|standardgpuresources', 'faiss'],
  ['xgboost', 'xgboost'],
  ['pycuda', 'pycuda'],
  ['theano|of device memory \\(out', 'theano'],
] as const;

// Help texts and source lines speak of running out of memory without having done so.
const SUPPOSED =
  '(?:if (?:you|it|there|this|the)|in case of|avoid|prevent|(?:may|might|can|could) (?:cause|lead|get|see|result)|risk of)[a-z\'"`-]{0,40}$|(?:if|no|without)[\'"`]?$';
const QUOTED_IN_CODE = '^.{10,40}?[\'"] (?:not)? in (?:str|repr|e\\b|err|exc|msg|message)';
const PRINTED_BY_CODE = '(?:print|\\.(?:log|debug|info|warn|warning|error))\\(f?[\'"`]$';
const HOST_CALL =
  'on host:|pinned memory|cuda(?:mallochost|hostalloc|hostregister)|cumemhost(?:alloc|register)';
// What a process calls before it has stored anything.
const FIRST_CALL =
  'mem_get_info|memgetinfo|cuda_init|set_?device|ctx_?(?:create|retain)|initializing streamexecutor';

/** The numbers that the caller of the runtime put on either side of its error. */
function callersFigures({ before, message }: Surroundings): Statement {
  const [lead, text] = [before.slice(-160), message.slice(0, 240)];
  return {
    gpu:
      figure(text, 'current device: <gpu>', 'gpu=<gpu>', 'bytes on device <gpu>') ??
      lastFigure(lead, 'device ordinal <gpu>') ??
      lastFigure(lead, 'dev <gpu> space') ??
      lastFigure(lead, ':\\d{1,10}\\[<gpu>\\].{0,60}nccl warn$'),
    requestedBytes:
      figure(
        text,
        '^(?:cudamalloc|error allocating) <size>',
        '^.{0,40}(?:tried|trying) to allocate <size>',
        'requested memory: <count>',
      ) ?? lastFigure(lead, 'size <size> \\($'),
    freeBytes: figure(text, '- free memory: <count>'),
    capacityBytes: figure(text, 'total memory reported: <count>'),
  };
}

function readRuntimeError(around: Surroundings, usualOwner: string | null): Statement | null {
  const lead = around.before.slice(-100);
  if ([SUPPOSED, PRINTED_BY_CODE, HOST_CALL].some((source) => says(lead, source))) return null;
  if (says(around.message, QUOTED_IN_CODE)) return null;
  // The tail of a message that names its size.
  if (says(lead, 'from device:(?:resource_exhausted:{1,2})?$|b on device \\d{1,3}:$')) return null;
  const framework = nearest(around, OWNERS, 300) ?? usualOwner;
  return {
    framework,
    // PyTorch's allocator has a message of its own.
    outsideAllocator:
      framework === 'pytorch' || says(around.before.slice(-200) + around.message.slice(0, 200), FIRST_CALL),
    ...callersFigures(around),
    ...(framework === 'pytorch' && pytorch(around)),
    ...(framework === 'llama.cpp' && llamaCpp(around)),
    ...(says(lead, '\\.pin_memory\\(') && { remark: remarks.PINNED_MEMORY }),
  };
}

export const RUNTIME_PATTERNS: MessagePattern[] = [
  {
    // Windows' E_OUTOFMEMORY, whose text is in the user's language.
    key: '8007000e',
    read: ({ before }) =>
      says(before.slice(-600), 'dml|directml')
        ? {
            framework: says(before.slice(-600), 'onnxruntime') ? 'onnxruntime' : null,
            backend: 'directml',
            remark: remarks.DIRECTML_HOST,
          }
        : null,
  },
  {
    key: 'buffer size \\(<count>\\) exceeds the max buffer size limit',
    read: ({ message }) => ({
      backend: 'webgpu',
      limit: 'buffer',
      requestedBytes: figure(message, '\\(<count>\\)'),
      limitBytes: figure(message.slice(0, 100), 'limit \\(<count>\\)'),
    }),
  },
  {
    key: 'error code \\d: (?:outofmemory|cuda runtime \\(out of memory)|cuda error in [\\w:]{1,80}: 2 \\(out of memory|outofmemory error in nvinfer1',
    read: ({ message }) => ({
      framework: 'tensorrt',
      requestedBytes: figure(message.slice(0, 80), 'requested size was <size>'),
    }),
  },
  {
    key: '(?:cuda|hip) (?:error:|runtime err(?:or)? \\(2\\) :)? out of memory|thcudacheck fail.{0,240}?error=2 : out of memory',
    read: (around) => readRuntimeError(around, 'pytorch'),
  },
  {
    key: '(?:cublas|cudnn|cusolver|cusparse|hipblas)_status_alloc_failed|cufft_alloc_failed|curand_status_allocation_failed|cudnn_status_internal_error_device_allocation_failed',
    read: (around) => {
      const statement = readRuntimeError(around, null);
      return statement && { ...statement, remark: remarks.EARLIER_FAULT };
    },
  },
  {
    key: [
      'cuda_error_out_of_memory|cudaerrormemoryallocation|hiperroroutofmemory|error_?out_?of_?device_?memory',
      'cuda error (?:2|\\(2\\)) .{0,200}?out of memory|cudasuccess (?:\\(2 vs\\. 0\\))? out of memory',
      '(?:(?:cuda|cumemalloc) (?:(?:driver|runtime) error|failure|failed)|rocm error)\\W{0,3}(?:with error|2)?\\W{0,3}out of memory',
      'error \\[cuda\\]: out of memory|(?:cuda|hip)(?:malloc|launch).{0,80}?(?::|error 2?) out of memory',
      'error allocating <size> of device memory \\(out of memory|out of gpu memory trying to allocate',
      'thrust::system::system_error.{0,80}?: out of memory|gpu api call\\) out of memory|rmm_error_out_of_memory',
      'webgpu device error\\(\\d\\): out of memory|gpuoutofmemoryerror|wgpu error.{0,200}?(?:not enough memory left|out of memory)',
      'd3d12.{0,60}?failed with e_outofmemory|kiogpucommandbuffercallbackerroroutofmemory',
    ].join('|'),
    read: (around) => {
      if (says(around.message.slice(0, 16), HOST_CALL)) return null;
      return readRuntimeError(around, says(around.message, '^cudamalloc failed: out') ? 'llama.cpp' : null);
    },
  },
];
