import type { Maybe } from './metrics.js';

export const OOM_CAUSES = [
  'other-process',
  'fragmentation',
  'workload-too-large',
  'single-allocation-too-large',
  'leak',
  'unknown',
] as const;

/** Why the memory ran out. `unknown` means that the evidence cannot tell. */
export type OomCause = (typeof OOM_CAUSES)[number];

/** What the program was doing. `reserving` is setting aside a KV cache or a pool before any work. */
export type OomStage = 'loading' | 'reserving' | 'forward' | 'backward' | 'optimizer';

/** Why a program ran out of GPU memory, and what to do about it. */
export interface OomExplanation {
  /** The framework whose allocator failed. */
  framework: string | null;
  /** What runs on top of that framework, when the text shows it. Advice names its settings instead. */
  wrapper: 'tfjs' | 'vllm' | 'node-llama-cpp' | null;
  /** The CUDA ordinal that the program printed, which need not be NVML's index. */
  gpu: Maybe;
  /** NVML's index of the card, when a monitor could tell which it was. */
  device: Maybe;
  requestedBytes: Maybe;
  /** The card's size, never a pool's. */
  capacityBytes: Maybe;
  /** Free on the card, never in a pool. */
  freeBytes: Maybe;
  /** In use by live tensors. */
  allocatedBytes: Maybe;
  /** The framework's whole pool, live and idle. */
  reservedBytes: Maybe;
  /** The most that the framework allows itself. */
  limitBytes: Maybe;
  stage: OomStage | null;
  /** The only message was one after which programs usually carry on, so it may not be why the job ended. */
  warningOnly: boolean;
  cause: OomCause;
  /** When the cause is `unknown`, the candidates, likeliest first. `advice` has a test for each. */
  likelyCauses: OomCause[];
  /** The other processes that hold the card, or those that leak. */
  pids: number[];
  /** The batch size that failed, as given. */
  batchSize: Maybe;
  /** The batch size to try next; null when none was given, or no smaller batch would help. */
  nextBatchSize: Maybe;
  summary: string;
  advice: string[];
}

/** What the text of an error does not say. */
export interface ExplainOomOptions {
  /** The batch size that failed, so that the next one to try can be suggested. */
  batchSize?: number;
}
