import type { Site } from './allocations.js';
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

export const OOM_SERVER_STAGES = ['warm-up', 'graph-capture', 'prefill', 'decode'] as const;

/** What an inference server was doing. */
export type OomServerStage = (typeof OOM_SERVER_STAGES)[number];

export const OOM_WRAPPERS = [
  'tfjs',
  'vllm',
  'node-llama-cpp',
  'ollama',
  'sglang',
  'tgi',
  'exllama',
  'comfyui',
] as const;

export const OOM_BACKENDS = ['cuda', 'rocm', 'xpu', 'metal', 'vulkan', 'directml', 'webgpu'] as const;

/** The interface through which a program uses its card. */
export type OomBackend = (typeof OOM_BACKENDS)[number];

export const OOM_LIMITS = ['pool', 'buffer', 'address-space'] as const;

/** A cap on the process's own pool, the most that one buffer may have, or the addresses that a process may reserve. */
export type OomLimit = (typeof OOM_LIMITS)[number];

/** Why a program ran out of GPU memory, and what to do about it. */
export interface OomExplanation {
  /** The framework whose allocator failed. */
  framework: string | null;
  /** What runs on top of that framework, when the text shows it. Advice names its settings instead. */
  wrapper: (typeof OOM_WRAPPERS)[number] | null;
  /** `cuda` unless the text shows another. */
  backend: OomBackend;
  /** The ordinal that the program printed, which need not be NVML's index. Null for Vulkan, DirectML and WebGPU. */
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
  /** The limit that refused the request, when that was not the card's size. */
  limit: OomLimit | null;
  /** What a server logged before it loaded its model: the card's free memory, and what it expected to need. */
  freeBeforeBytes: Maybe;
  neededBytes: Maybe;
  stage: OomStage | null;
  serverStage: OomServerStage | null;
  /** What there is to know about this wording in particular. It also leads `advice`. */
  remark: string | null;
  /** The only message was one after which programs usually carry on, so it may not be why the job ended. */
  warningOnly: boolean;
  cause: OomCause;
  /** When the cause is `unknown`, the candidates that are not ruled out, likeliest first. `advice` has a test for each. */
  likelyCauses: OomCause[];
  /** The other processes that hold the card, or those that leak. */
  pids: number[];
  /** Those of the other processes that a monitor saw to leak. Absent when there is none. */
  leakingPids?: number[];
  /** From an agent: the lines that grew, if the cause is a leak; else the largest at the failure. */
  sites: Site[];
  /** The batch size that failed, as given. */
  batchSize: Maybe;
  /**
   * Where an agent followed the job, the largest batch that is predicted to fit; else a guess at one to try next. Null
   * when none was given, no smaller batch would help, or the agent cannot tell.
   */
  nextBatchSize: Maybe;
  summary: string;
  advice: string[];
}

/** What the text of an error does not say. */
export interface ExplainOomOptions {
  /** The batch size that failed, so that the next one to try can be suggested. */
  batchSize?: number;
}
