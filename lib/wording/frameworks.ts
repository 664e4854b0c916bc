import type { OomServerStage } from '../model/oom.js';

/** What a finding or an out-of-memory explanation can ask of a framework. */
export type Remedy =
  | 'fix-leak'
  | 'count-live-bytes'
  | 'limit-pool'
  | 'release-model'
  | 'defragment'
  | 'use-less-memory'
  | 'smaller-model'
  | 'feed-faster'
  | 'device-per-rank'
  | 'spread-model'
  | 'leave-room'
  | 'raise-cap'
  | 'smaller-buffer'
  | 'no-address-reserve'
  | OomServerStage;

interface Settings extends Partial<Record<Remedy, string>> {
  title: string;
}

// The commonest framework comes first. A remedy that a framework has no setting for is left out.
// What stands before a setting's first semicolon must do by itself, and fit one line of a terminal.
const SETTINGS = {
  pytorch: {
    title: 'PyTorch',
    'fix-leak':
      'keep loss.item() or tensor.detach(), not the graph; evaluate under torch.no_grad(); torch.cuda.memory._record_memory_history() shows who allocates',
    'count-live-bytes': 'report torch.cuda.memory_allocated() as liveBytes',
    'limit-pool':
      'torch.cuda.empty_cache() returns the unused cache; torch.cuda.set_per_process_memory_fraction() caps it',
    'release-model': 'del the model and its optimiser; then call gc.collect() and torch.cuda.empty_cache()',
    defragment:
      'set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True; on Windows, use max_split_size_mb:128 instead',
    'use-less-memory':
      "use torch.autocast('cuda') or torch.utils.checkpoint; accumulate gradients over smaller batches; run inference under torch.no_grad()",
    'raise-cap':
      'raise or remove torch.cuda.set_per_process_memory_fraction(), which a library may have called',
    'smaller-model':
      "load half-precision or quantised weights; read checkpoints with torch.load(path, map_location='cpu')",
    'feed-faster':
      "raise DataLoader's num_workers and set pin_memory=True; with workers, raise prefetch_factor and set persistent_workers=True",
    'device-per-rank': 'call torch.cuda.set_device(local_rank) first; pass map_location to torch.load',
    'spread-model':
      "prefer DistributedDataParallel to DataParallel; shard a large model with FSDP, or with device_map='balanced' in Transformers",
  },
  tensorflow: {
    title: 'TensorFlow',
    'fix-leak':
      'build models and each tf.function outside the loop; call tf.keras.backend.clear_session() between models',
    'count-live-bytes':
      "read tf.config.experimental.get_memory_info('GPU:0'); report its 'current' as liveBytes",
    'limit-pool':
      'set TF_FORCE_GPU_ALLOW_GROWTH=true; or cap the pool with tf.config.LogicalDeviceConfiguration(memory_limit=...)',
    'release-model': 'give the model its own process; the pool returns only at exit',
    'raise-cap': 'raise or remove memory_limit in tf.config.LogicalDeviceConfiguration',
    defragment: 'set TF_GPU_ALLOCATOR=cuda_malloc_async',
    'use-less-memory':
      "lower batch_size in fit() and predict(); or call tf.keras.mixed_precision.set_global_policy('mixed_float16')",
    'smaller-model': "use fewer or narrower layers; keep large embeddings under tf.device('/CPU:0')",
    'feed-faster':
      'use Dataset.map(num_parallel_calls=tf.data.AUTOTUNE); add .cache() before any random step, and end with .prefetch(tf.data.AUTOTUNE)',
    'device-per-rank': "call tf.config.set_visible_devices() first; pass it gpus[local_rank] and 'GPU'",
    'spread-model': 'split each batch with tf.distribute.MirroredStrategy',
  },
  tfjs: {
    title: 'TensorFlow.js',
    'fix-leak':
      'wrap each synchronous step in tf.tidy(); dispose() what it returns, and the tensors that asynchronous code makes',
    'count-live-bytes': 'call monitor.track(tf); or report tf.memory().numBytes as liveBytes',
    'limit-pool': 'start Node with TF_FORCE_GPU_ALLOW_GROWTH=true',
    'release-model': 'model.dispose() frees the weights for reuse; the pool itself returns only at exit',
    'use-less-memory': 'lower batchSize in fit() and predict(); wrap each synchronous step in tf.tidy()',
    'smaller-model': 'use fewer or narrower layers; dispose() one model before loading the next',
    'feed-faster': 'call prefetch(n) on the tf.data.Dataset; decode inputs in worker threads',
    'device-per-rank': 'give each process its own CUDA_VISIBLE_DEVICES',
  },
  jax: {
    title: 'JAX',
    'fix-leak': 'drop the old arrays that jax.live_arrays() lists; call jax.jit outside the loop',
    'count-live-bytes': "report device.memory_stats()['bytes_in_use'] as liveBytes",
    'limit-pool': 'set XLA_PYTHON_CLIENT_PREALLOCATE=false; or lower XLA_CLIENT_MEM_FRACTION from .75',
    'raise-cap': 'raise XLA_CLIENT_MEM_FRACTION from .75',
    'release-model':
      'give the model its own process; the pool returns only at exit, unless XLA_PYTHON_CLIENT_ALLOCATOR=platform (slow)',
    defragment: 'leave preallocation on; raise XLA_CLIENT_MEM_FRACTION if the pool stops at 75% of the card',
    'use-less-memory':
      'use jax.checkpoint, bfloat16 or donate_argnums; raise XLA_CLIENT_MEM_FRACTION if the pool stops at 75% of the card',
    'smaller-model':
      'load the parameters in bfloat16; raise XLA_CLIENT_MEM_FRACTION if the pool stops at 75% of the card',
    'feed-faster': 'jax.device_put the next batch during the step; prepare batches in worker processes',
    'device-per-rank': 'pass local_device_ids to jax.distributed.initialize()',
    'spread-model': 'shard the parameters with jax.sharding.NamedSharding',
  },
  // Of the CUDA provider's options, Node's binding passes on only the device.
  onnxruntime: {
    title: 'ONNX Runtime',
    'fix-leak':
      'reuse one InferenceSession; in Node, release() each session that is done with, and dispose() tensors that live on the GPU',
    'limit-pool':
      'set gpu_mem_limit (in Node, only release() helps); outside Node, also set arena_extend_strategy=kSameAsRequested',
    'release-model': 'await session.release() in Node, or del it in Python',
    defragment:
      "keep input shapes fixed; outside Node, set the CUDA provider's arena_extend_strategy=kSameAsRequested",
    'use-less-memory':
      'feed smaller inputs, from fewer threads at once; outside Node, set cudnn_conv_use_max_workspace=0, and raise gpu_mem_limit if it is set',
    'smaller-model': 'convert the model to float16, and share one session',
    'feed-faster': 'batch the inputs; outside Node, keep them on the card with I/O binding',
    'device-per-rank': "set the CUDA provider's device_id (deviceId in Node)",
  },
  'llama.cpp': {
    title: 'llama.cpp',
    'fix-leak': 'pair each context with llama_free(); pair each model with llama_model_free()',
    'limit-pool': 'lower --ctx-size, which sets the KV cache; --ubatch-size sets the compute buffers',
    'release-model': 'stop the server, or call llama_model_free()',
    'use-less-memory': 'lower --ctx-size or --ubatch-size; quantise the KV cache with --cache-type-k q8_0',
    'smaller-model': 'lower --n-gpu-layers, or use a smaller quantisation',
    'feed-faster':
      'raise --n-gpu-layers until no layer runs on the CPU; give llama-server more --parallel slots, and requests to fill them',
    'device-per-rank': 'pass --split-mode none with --main-gpu',
    'spread-model': "set each card's share with --tensor-split",
    'smaller-buffer': 'lower --ubatch-size or --ctx-size; --flash-attn on shrinks the compute buffer too',
    'no-address-reserve': 'build with -DGGML_CUDA_NO_VMM=ON, or use the Vulkan build',
  },
  'node-llama-cpp': {
    title: 'node-llama-cpp',
    'fix-leak': 'dispose() each context and sequence after use',
    'limit-pool': 'pass contextSize to createContext(); the default grows to fit the free memory',
    'release-model': 'await model.dispose()',
    'use-less-memory': 'lower contextSize in createContext(); a lower batchSize and fewer sequences help too',
    'smaller-model': 'lower gpuLayers in loadModel(); or use a smaller quantisation',
    'feed-faster': 'raise gpuLayers until no layer runs on the CPU; evaluate several sequences at once',
    'device-per-rank': 'give each process its own CUDA_VISIBLE_DEVICES',
    'leave-room': 'raise vramPadding in getLlama()',
    'smaller-buffer': 'lower batchSize or contextSize in createContext(); flashAttention: true helps too',
    'no-address-reserve':
      "use getLlama({ gpu: 'vulkan' }); or build it with NODE_LLAMA_CPP_CMAKE_OPTION_GGML_CUDA_NO_VMM=ON",
  },
  vllm: {
    title: 'vLLM',
    'limit-pool': 'lower --gpu-memory-utilization; it claims about 90% of the card by default',
    'release-model':
      "stop the server's whole process group; or start it with --enable-sleep-mode and VLLM_SERVER_DEV_MODE=1, and POST /sleep",
    defragment:
      'set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True; sleep mode may refuse to start with it',
    'use-less-memory':
      'lower --max-model-len or --max-num-seqs; or lower --max-num-batched-tokens, or pass --enforce-eager',
    'smaller-model': 'use a quantised model or --cpu-offload-gb; or add cards with --tensor-parallel-size',
    'feed-faster': 'send more requests at once, and raise --max-num-seqs',
    'device-per-rank': 'give each server its own CUDA_VISIBLE_DEVICES',
    'spread-model': 'set --tensor-parallel-size or --pipeline-parallel-size',
    'leave-room': 'lower --gpu-memory-utilization, so that the KV cache leaves more room for the rest',
    'warm-up': 'lower --max-num-seqs or --max-num-batched-tokens, which set the size of the warm-up batch',
    'graph-capture': 'pass --enforce-eager, which captures no CUDA graphs; or lower --max-num-seqs',
    prefill: 'lower --max-num-batched-tokens',
    decode: 'lower --max-num-seqs',
  },
  ollama: {
    title: 'Ollama',
    'fix-leak': 'unload the model now and then with `ollama stop` or a shorter keep_alive',
    'limit-pool': 'lower num_ctx or OLLAMA_NUM_PARALLEL; OLLAMA_MAX_LOADED_MODELS=1 keeps one model loaded',
    'release-model': 'run `ollama stop MODEL`, or send keep_alive: 0; `ollama ps` lists what is loaded',
    'use-less-memory':
      'lower num_ctx, num_batch or OLLAMA_NUM_PARALLEL; or set OLLAMA_KV_CACHE_TYPE=q8_0 with OLLAMA_FLASH_ATTENTION=1',
    'smaller-model': 'lower or unset num_gpu; or pull a smaller quantisation, or lower num_ctx',
    'feed-faster':
      'check that `ollama ps` shows 100% GPU; raise OLLAMA_NUM_PARALLEL, and send more requests at once',
    'device-per-rank': 'give each server its own CUDA_VISIBLE_DEVICES',
    'spread-model': 'set OLLAMA_SCHED_SPREAD=1',
    'leave-room':
      'set OLLAMA_GPU_OVERHEAD, in bytes, or lower num_gpu, so that it puts fewer layers on the card',
    'smaller-buffer': 'lower num_batch or num_ctx; OLLAMA_FLASH_ATTENTION=1 shrinks the compute buffer too',
  },
  sglang: {
    title: 'SGLang',
    'limit-pool': 'lower --mem-fraction-static',
    'release-model': "stop the server's whole process group",
    'use-less-memory': 'lower --context-length, --max-running-requests or --chunked-prefill-size',
    'smaller-model': 'use a quantised model; or add cards with --tp-size',
    'feed-faster': 'send more requests at once, and raise --max-running-requests',
    'device-per-rank': 'give each server its own CUDA_VISIBLE_DEVICES',
    'spread-model': 'set --tp-size',
    'leave-room': 'lower --mem-fraction-static, so that the KV cache leaves more room for the rest',
    'graph-capture': 'lower --cuda-graph-max-bs; or pass --disable-cuda-graph',
    prefill: 'lower --chunked-prefill-size, to 4096 or 2048',
    decode: 'lower --max-running-requests',
  },
  tgi: {
    title: 'TGI',
    'limit-pool': 'lower --cuda-memory-fraction',
    'raise-cap': 'raise --cuda-memory-fraction',
    'use-less-memory': 'lower --max-batch-prefill-tokens, --max-input-tokens or --max-total-tokens',
    'smaller-model': 'pass --quantize; or add cards with --num-shard',
    'spread-model': 'set --num-shard',
    'leave-room': 'lower --max-batch-total-tokens, so that the KV cache leaves more room for the rest',
    'warm-up': 'lower --max-batch-prefill-tokens, and --max-input-tokens with it',
    'graph-capture': 'pass --cuda-graphs 0, which captures none',
    prefill: 'lower --max-batch-prefill-tokens',
    decode: 'lower --max-batch-total-tokens',
  },
  exllama: {
    title: 'ExLlama',
    'use-less-memory': 'lower max_seq_len or the size of the cache; or use a quantised cache',
    'smaller-model': 'lower max_seq_len, use a quantised cache, or take a model with fewer bits per weight',
    'spread-model': "set each card's share with gpu_split",
  },
  comfyui: {
    title: 'ComfyUI',
    'use-less-memory': 'lower batch_size, the resolution or the number of frames; use VAE Decode (Tiled)',
    'smaller-model': 'load fp8 or GGUF weights; or start it with --lowvram or --novram',
    'fix-leak': 'try without custom nodes, which may keep models that ComfyUI cannot unload',
    'leave-room': 'start it with --reserve-vram, in GB, or with --disable-smart-memory',
  },
  // Two back ends, on which the settings of a framework's CUDA provider do nothing.
  directml: {
    title: 'DirectML',
    'fix-leak': 'reuse one session, and release each one that is done with',
    'use-less-memory': 'feed smaller inputs, of a fixed shape; check that deviceId is not the integrated GPU',
    'smaller-model': 'use a float16 or quantised model; check that deviceId is not the integrated GPU',
  },
  webgpu: {
    title: 'WebGPU',
    'fix-leak': 'dispose() each tensor and session, and destroy() each buffer, that is done with',
    'use-less-memory':
      "feed fewer or shorter inputs at once; in Transformers.js, load with dtype: 'fp16' or 'q4'",
    'smaller-model': "use a smaller model; in Transformers.js, load with dtype: 'fp16' or 'q4'",
    'smaller-buffer': "ask for the adapter's own maxBufferSize in requiredLimits; or split the buffer",
  },
} satisfies Record<string, Settings>;

/** A framework whose settings are known. */
export type Framework = keyof typeof SETTINGS;

export function isFramework(name: string | null): name is Framework {
  return name !== null && Object.hasOwn(SETTINGS, name);
}

/** Those that a process may be running when nothing tells. The rest are advised on only where they are named. */
export const FRAMEWORKS: readonly Framework[] = [
  'pytorch',
  'tensorflow',
  'tfjs',
  'jax',
  'onnxruntime',
  'llama.cpp',
  'node-llama-cpp',
  'vllm',
];

// The first match wins. Linux cuts names to 15 characters, and calls newer Node's main thread MainThread.
const FRAMEWORKS_BY_NAME: [RegExp, Framework[]][] = [
  [/vllm/, ['vllm']],
  [/^sglang/, ['sglang']],
  [/^ollama/, ['ollama']],
  [/^(llama|koboldcpp)/, ['llama.cpp']],
  [/^(pt_|torchrun|deepspeed|accelerate)/, ['pytorch']],
  [/^(node(js)?|bun|deno|electron|tsx|(node-)?mainthread)\b/, ['tfjs', 'onnxruntime', 'node-llama-cpp']],
  [
    /^(i?python|jupyter|ray::|gunicorn|uvicorn)|\.py$/,
    ['pytorch', 'tensorflow', 'jax', 'onnxruntime', 'vllm'],
  ],
];

/** The frameworks that processes of these names may be running; all of them when no name tells. */
export function likelyFrameworks(processNames: Iterable<string | null>): Framework[] {
  const likely = new Set<Framework>();
  for (const path of processNames) {
    const name = path?.split(/[\\/]/).at(-1)?.toLowerCase() ?? '';
    const [, frameworks = []] = FRAMEWORKS_BY_NAME.find(([pattern]) => pattern.test(name)) ?? [];
    for (const framework of frameworks) likely.add(framework);
  }
  if (likely.size === 0) return [...FRAMEWORKS];
  return Object.keys(SETTINGS)
    .filter(isFramework)
    .filter((framework) => likely.has(framework));
}

export function hasSetting(framework: Framework, remedy: Remedy): boolean {
  return remedy in SETTINGS[framework];
}

/** Whether a process of this name is known to run Python. */
export function isPython(processName: string | null): boolean {
  const likely = likelyFrameworks([processName]);
  return likely.includes('pytorch') && likely.length < FRAMEWORKS.length;
}

/** Programs that only serve requests, beside those that are known by their framework. */
const SERVER_NAME =
  /(^|[\\/])(tritonserver|text-(generation|embeddings)|sglang|tensorflow_mode|gunicorn|uvicorn)/i;

/** Whether a process of this name is known to wait for requests. */
export function isServer(processName: string | null): boolean {
  if (SERVER_NAME.test(processName ?? '')) return true;
  return likelyFrameworks([processName]).every((name) =>
    ['vllm', 'sglang', 'llama.cpp', 'ollama'].includes(name),
  );
}

const FRAMEWORK_BY_TITLE = new Map(Object.entries(SETTINGS).map(([name, { title }]) => [title, name]));

/** The framework that a step of advice is for, as `frameworkAdvice` wrote it. Undefined for a step that holds in any. */
export function frameworkOfStep(step: string): string | undefined {
  return FRAMEWORK_BY_TITLE.get(step.slice(0, Math.max(0, step.indexOf(': '))));
}

/** Among more frameworks than this, most lines are for a framework that the reader does not use. */
const MOST_IN_FULL = 3;

/**
 * One sentence for each of the frameworks that has a setting for the remedy: `PyTorch: ...`. When there are
 * many, all but the first give only their main setting, in one line.
 */
export function frameworkAdvice(remedy: Remedy, frameworks: readonly Framework[]): string[] {
  return frameworks.flatMap((framework, place) => {
    const settings: Settings = SETTINGS[framework];
    const setting = settings[remedy];
    if (setting === undefined) return [];
    const inFull = place === 0 || frameworks.length <= MOST_IN_FULL;
    return [`${settings.title}: ${inFull ? setting : setting.replace(/;.*/, '')}.`];
  });
}
