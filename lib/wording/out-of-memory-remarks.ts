// What there is to say about one framework's message in particular.
import type { Maybe } from '../model/metrics.js';

export const HOST_ARENA =
  'ONNX Runtime prints the same words for host memory, and for any allocation while it captures a CUDA graph: check that the session uses a GPU provider, and try without enable_cuda_graph.';
export const PINNED_MEMORY =
  "This was raised while pinning host memory, so the host's RAM may be what ran out: try pin_memory=False.";
export const ARENA_LIMIT = 'The arena reached its own limit: raise or remove gpu_mem_limit.';
export const RMM_POOL = "RMM's pool could not grow: raise maximum_pool_size if it is set.";
export const NCCL_ROOM = "NCCL allocates outside the framework's pool, so the pool must leave it some room.";
export const EARLIER_FAULT =
  'An earlier fault in a kernel, such as an index out of range, can give this error too: run once with CUDA_LAUNCH_BLOCKING=1.';
export const DATA_SET_COPIED =
  'This error usually means that a whole data set was copied to the card: feed it through tf.data.';
export const RAISE_VLLM_SHARE =
  'Raise --gpu-memory-utilization if the card has room, or use a quantised model or more cards.';
export const RAISE_SGLANG_SHARE =
  'Raise --mem-fraction-static if the card has room, or use a quantised model or more cards.';
export const LOWER_NUM_GPU =
  'num_gpu asks for more layers than the card can take: lower it, or unset it so that Ollama chooses.';
export const OLLAMA_LAYOUT = "Ollama prints the same words when the host's memory is what is short.";
export const DIRECTML_HOST = "DirectML gives the same code when the host's memory is what is short.";
export const VRAM_CAP = 'A cap on VRAM is set, which may be what refused it: raise or remove that cap.';
export const SGLANG_POOL =
  "SGLang's own KV cache was full, which says nothing of the card: raise --mem-fraction-static if the card has room.";

// Hints at errors that are often, but not certainly, for want of memory.
export const LIBRARY_HINT =
  "A CUDA library could not start, or found no algorithm. That is not certainly for want of memory, but often a pool has taken the whole card and left the library none: this process's own, or another's. Look with `gpuscope snapshot`, and for TensorFlow set TF_FORCE_GPU_ALLOW_GROWTH=true (for JAX, XLA_PYTHON_CLIENT_PREALLOCATE=false). If the card has room, check that the versions of cuDNN and CUDA match.";
export const OLLAMA_HOST_HINT =
  "Ollama is short of the host's memory, for the layers that do not fit on the card. Lower num_ctx, pull a smaller model, or unload others with `ollama stop`.";
export const OLLAMA_RUNNER_HINT =
  "Ollama's runner failed, and its client is not told why. The server's log says whether memory ran out: pass that to `gpuscope explain`.";
export const GGML_BUFFER_HINT =
  'llama.cpp could not allocate a buffer. The lines before this one say whether on a card or on the host; either way, a shorter context needs less.';
export const DEVICE_LOST_HINT =
  'The driver took the device away. Running out of memory can do that, but so can a kernel that runs too long: try a smaller input, and watch the card with `gpuscope snapshot`.';

// These complete "It ran out of memory: ...".
export const REQUEST_OVER_BUDGET =
  'the KV cache for one full-length request exceeds what the weights leave of its budget';
export const NO_BUDGET_LEFT = 'the weights and activations leave none of its budget for the KV cache';
export const KV_CACHE_FULL = 'its KV cache has no room for the tokens of this batch';

export function sequenceTooLong(tokens: Maybe): string {
  return `a sequence of ${tokens ?? 'all its'} tokens does not fit in the KV cache`;
}

export function lowerVllmShare(freeShare: number): string {
  return `Set --gpu-memory-utilization to ${freeShare} or less, which is the share of the card that was free.`;
}

export function lowerModelLength(tokens: Maybe): string {
  const length = tokens === null ? 'Lower --max-model-len' : `Set --max-model-len to ${tokens} or less`;
  return `${length}, or raise --gpu-memory-utilization if the card has room.`;
}
