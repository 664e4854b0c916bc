// What there is to say about one framework's message in particular.
import type { Maybe } from '../model/metrics.js';

export const HOST_ARENA =
  "ONNX Runtime's arena for host memory prints the same words: check that the session uses a GPU provider.";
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

// These complete "It ran out of memory: ...".
export const REQUEST_OVER_BUDGET =
  'the KV cache for one full-length request exceeds what the weights leave of its budget';
export const NO_BUDGET_LEFT = 'the weights and activations leave none of its budget for the KV cache';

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
