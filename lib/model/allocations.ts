// What agents see inside a job. docs/agents.md gives the same shapes as lines of the protocol.
import type { Maybe } from './metrics.js';

/** Limits that every agent keeps, and that the reader of the protocol enforces. */
export const MOST_SITES = 64;
export const MOST_STACK_FRAMES = 32;
export const MOST_HOLDERS = 8;
export const MOST_TAGS = 64;
export const MOST_SCALING_POINTS = 64;
export const MOST_TRACED_CHANGES = 24_000;

/** Each pprof profile that gpuscope writes says so, which is how it knows one that it may replace. */
export const PPROF_COMMENT = "GPU memory that the job's allocators held, written by gpuscope.";

export interface StackFrame {
  file: string;
  line: number;
  name: string | null;
}

/** Live memory that was allocated from one stack, under one tag. */
export interface SiteUsage {
  /** Innermost first; empty for bytes with no stack. */
  stack: StackFrame[];
  tag: string | null;
  liveBytes: number;
  count: number;
  /** Such as "meter.outputs, a list of 212 tensors". */
  heldBy: string | null;
}

export interface Site extends SiteUsage {
  pid: Maybe;
  device: Maybe;
  allocator: string;
  /** The innermost frame that is the user's own, else the innermost; null for bytes with no stack. */
  frame: StackFrame | null;
}

/** A site whose live memory keeps rising. A rate is null where there was nothing to count it by. */
export interface GrowingSite extends Site {
  grownBytes: number;
  bytesPerSecond: Maybe;
  /** For each call of its tag, or else each step or iteration. */
  bytesPerStep: Maybe;
}

/** The work done under one tag, since the process began. */
export interface TagUsage {
  tag: string;
  /** The calls that have ended. */
  calls: number;
  /** What those calls allocated and is still live. Calls in progress are left out. */
  liveBytes: number;
  /** The most that was live under the tag at once, calls in progress included. */
  peakLiveBytes: Maybe;
}

/** Whose record it is. `device` is NVML's index; it is null for a CPU back end, and for a card that is not known. */
export interface AllocatorOrigin {
  timeMs: number;
  pid: Maybe;
  device: Maybe;
  /** Such as `pytorch` or `tfjs`. A second one of a kind in a process, as in a worker thread, is `tfjs#2`. */
  allocator: string;
}

/** One reading of an allocator. Counts, peaks and waits are totals since the process began, so a lost reading loses nothing. */
export interface AllocatorUsage {
  /** Null for an allocator that counts its objects but cannot size them. */
  liveBytes: Maybe;
  liveCount: Maybe;
  /** Its whole pool, live and cached; null where it has none. */
  reservedBytes: Maybe;
  /** Read at the same point of every step, where only what outlives a step is live. Otherwise it was read on a timer. */
  atBoundary: boolean;
  /** Optimiser steps, or else calls of a model. */
  steps: Maybe;
  peakLiveBytes: Maybe;
  peakReservedBytes: Maybe;
  /** How often it had to empty its cache to meet a request, and how often even that failed. */
  retries: Maybe;
  failures: Maybe;
  dataWaitMs: Maybe;
  parameterBytes: Maybe;
  gradientBytes: Maybe;
  optimizerBytes: Maybe;
  /** The most that a step of training has given to its models, on any device. */
  peakInputBytes?: Maybe;
  tags: TagUsage[];
  /** The `heldBy` of earlier sites, counted again. */
  holders?: string[];
}

/** What was live in an allocator at one moment: the largest sites. The rest of `liveBytes` is the remainder. */
export interface AllocatorSites {
  /** `sample` is taken as the job runs, at a step boundary where there are steps. `end` is before any teardown. */
  moment: 'sample' | 'peak' | 'failure' | 'end';
  liveBytes: number;
  steps: Maybe;
  /** Stacks were taken for one allocation in this many, and the sites' figures are scaled up to match. */
  sampledOneIn: number;
  /** When stacks were last turned on. What a site gained while they were off is not among its bytes. */
  stacksSinceMs?: number;
  sites: SiteUsage[];
}

/** Every allocation and free of a job's first steps, in an allocator that caches segments as PyTorch's does by default. */
export interface TracedSteps {
  /** What was live all through them. */
  untouchedBytes: number;
  /**
   * An allocation is its bytes, and then 1 if it grows with the batch, 0 if it does not, or 0.5 if it may. A free is the
   * index of its allocation.
   */
  changes: number[][];
  /** The index at which the last step begins. The steps after it are taken to be like it. */
  lastStepFrom: number;
}

/** How one step's memory depends on the batch: with a batch k times as large, its peak is the most of `fixedBytes + k * batchBytes`. */
export interface StepScaling {
  points: { fixedBytes: number; batchBytes: number }[];
  /** False when the step ran out of memory part of the way through, so that the points are a lower bound. */
  complete: boolean;
  /** The points of a step that is not complete include an estimate of its rest, and so are no lower bound. */
  projected: boolean;
  /** The process splits each batch among its cards, and gathers the outputs on the one that has the weights. */
  dataParallel: boolean;
  /** The most that the allocator allows itself, where that is less than the card. */
  limitBytes: Maybe;
  /** The pool maps memory by the page, and so wastes little between blocks. */
  expandable: boolean;
  /** Lets gpuscope work out that waste, where it would otherwise allow for the worst. */
  trace: TracedSteps | null;
}

/** An agent found a framework, or has a `problem` that stops it seeing all of one. */
export interface AgentStatus {
  /** Null when it failed before it found one. */
  framework: string | null;
  version: string | null;
  problem: string | null;
}

/** One message from an agent. A reader skips the kinds that it does not know. */
export type AllocationRecord = AllocatorOrigin &
  (
    | ({ kind: 'usage' } & AllocatorUsage)
    | ({ kind: 'sites' } & AllocatorSites)
    | ({ kind: 'scaling' } & StepScaling)
    | ({ kind: 'agent' } & AgentStatus)
  );

export interface AllocatorReport {
  pid: Maybe;
  device: Maybe;
  name: string;
  peakLiveBytes: Maybe;
  peakReservedBytes: Maybe;
  /** Live at the last reading, less what was live when the run began. */
  retainedLiveBytes: Maybe;
  parameterBytes: Maybe;
  gradientBytes: Maybe;
  optimizerBytes: Maybe;
  retries: Maybe;
}

/** One process's row in a ledger: `bytes` is `liveBytes + cachedBytes + outsideBytes`. */
export interface LedgerProcess {
  pid: Maybe;
  allocators: string[];
  bytes: number;
  liveBytes: number;
  cachedBytes: number;
  /** Its CUDA context, libraries' workspaces and whatever else no allocator knows; null where the driver's figure is unknown. */
  outsideBytes: Maybe;
}

/** Where a card's memory is at one moment: `usedBytes` is its processes' bytes and `otherBytes`. A null counts as 0. */
export interface Ledger {
  /** Null for the allocators that are on no known card. */
  device: Maybe;
  timeMs: number;
  capacityBytes: Maybe;
  usedBytes: number;
  /** Those with an allocator that reports. */
  processes: LedgerProcess[];
  /** Other processes, and the driver; null where the card was not read. */
  otherBytes: Maybe;
}

/** Live memory over all the phases of one name. */
export interface LivePhase {
  name: string;
  peakLiveBytes: number;
  retainedLiveBytes: number;
}

export interface TagReport extends TagUsage {
  pid: Maybe;
  device: Maybe;
  allocator: string;
}

/** What the job's allocators held. */
export interface AllocationsReport {
  allocators: AllocatorReport[];
  /** One for each card, at the last moment at which its allocators were heard. */
  ledgers: Ledger[];
  /** Largest first, with a remainder for each allocator, so that each sums to the live bytes. */
  peak: Site[];
  end: Site[];
  /** The sites that held more at the last look than at the first, the largest gain first. It is no verdict. */
  grown: GrowingSite[];
  phases: LivePhase[];
  tags: TagReport[];
}
