import type { GrowingSite } from './allocations.js';
import type { Maybe } from './metrics.js';

export interface LeakEvidence {
  /** The rate of the floor's rise, counted from the onset, which is the finding's `startMs`. */
  bytesPerSecond: number;
  /** From `latestMs`; null when the headroom is unknown, and once the growth has `ended`. */
  secondsToOom: Maybe;
  /** The fitted line's value at the onset. */
  onsetBytes: number;
  /** The last moment at which it was seen to grow. */
  latestMs: number;
  /** Set once it has `stopped` growing at that rate, or its memory was `freed`. */
  ended?: 'stopped' | 'freed';
  /**
   * What was seen to grow: a process's memory, the whole card's, the job's `liveBytes` counter, or the number of
   * one program's processes, which are then the `steps`.
   */
  basis: 'process' | 'device' | 'counter' | 'process-count';
  /** How far the floor has risen since the onset, lone jumps apart, and in how many steps. */
  grownBytes: number;
  steps: number;
  /** Whether the growth is in the framework's live tensors; null without a `liveBytes` counter. */
  inLiveBytes: boolean | null;
  /** The log has no clock, so `bytesPerSecond` holds only for the interval that was assumed. */
  intervalAssumed: boolean;
  /** The allocator whose agent's figures show it. `steps` is then the job's own steps, or the calls of `tag`. */
  allocator: string | null;
  /** The tag, such as a route, whose calls leave the memory behind. */
  tag: string | null;
  /** For each of those steps or calls; null where none were counted. */
  bytesPerStep: Maybe;
  /** How many more objects are live, where the allocator cannot size them. Bytes are then its process's, or 0. */
  grownCount: Maybe;
  /** The lines whose live memory grows, fastest first; empty where no stacks were taken. */
  sites: GrowingSite[];
}

/** What a process's allocators said of its memory, together. */
export interface MeasuredMemory {
  /** At the latest reading, which in a job with steps is between two, and the most at any time. */
  liveBytes: number;
  peakLiveBytes: number;
  /** What is in their pools and not live; null where they have none. */
  cachedBytes: Maybe;
  peakReservedBytes: Maybe;
  parameterBytes: Maybe;
  /** How often a cache had to be emptied to meet a request. */
  retries: Maybe;
}

/** For a job on several cards, the figures are those of the card where it holds most. */
export interface MemoryCachedEvidence {
  heldBytes: number;
  /** How much of that it was seen to take. */
  risenBytes: number;
  /** Null when the card's size is unknown. Never true: memory that only a full card stopped is left undecided. */
  filledCard: boolean | null;
  /** When it last rose. */
  levelSinceMs: number;
  /** The job's `liveBytes` counter, where there is one: the rest is cache and context. */
  liveBytes: Maybe;
  /** From an agent: the most that was ever live, and what its allocators' pools hold beyond what is live now. */
  peakLiveBytes: Maybe;
  cachedBytes: Maybe;
  basis: 'process' | 'device';
}

export interface NotReleasedEvidence {
  /** Who holds it: an idle process or card, a process that outlived its parent, or no listed process. */
  holder: 'idle' | 'orphan' | 'unlisted';
  heldBytes: number;
  idleMs: number;
  /** Whether it was seen to work before. */
  worked: boolean;
  /** From an agent: how much of it is live, and how much is its allocators' cache. */
  liveBytes: Maybe;
  cachedBytes: Maybe;
}

export interface MemoryImbalanceEvidence {
  cause: 'gathered-on-first' | 'stray-contexts' | 'uneven-split';
  heaviestDevice: number;
  /** What the job holds on each of its cards. */
  cards: { device: number; memoryBytes: number; capacityBytes: Maybe }[];
  /** What the heaviest card holds beyond the lightest; for stray contexts, what those hold together. */
  excessBytes: number;
  strayPids: number[];
  /** Set where a leak on the heaviest card accounts for the difference. */
  fromLeak?: true;
  /** How the cards were known to be one job: from its processes, or by starting and working together. */
  basis: 'process' | 'device';
}

export interface MemoryPressureEvidence {
  /**
   * How it came to be full. At risk: it `grew` there, `spikes` there, is `shared`, the job's `live-bytes`
   * fill it, or it seems to `spill` into system memory. No sign of risk: a `pool` took it in one go and kept it. Either: it got there in one go, but the stay
   * was `brief`; or it is `unknown`, being full from the first reading.
   * With an agent also: a `leak` filled it, which is a risk; or it is mostly the allocator's `cache`, which is none,
   * though with `churn` the allocator has had to empty that cache.
   */
  cause:
    | 'leak'
    | 'cache'
    | 'churn'
    | 'grew'
    | 'spikes'
    | 'shared'
    | 'live-bytes'
    | 'spill'
    | 'pool'
    | 'brief'
    | 'unknown';
  peakBytes: number;
  capacityBytes: number;
  peakPercent: number;
  /** The least headroom seen. */
  freeBytes: number;
  liveBytes: Maybe;
  /** How often the allocator has had to empty its cache to meet a request; null without an agent. */
  retries: Maybe;
  /** What was not the job's; null when the job or its share is unknown. */
  othersBytes: Maybe;
  /** Only where Windows' counters show a spill: the most that went to system memory. */
  spilledBytes?: number;
}

export interface OtherProcessEvidence {
  /** The most that others were seen to hold, or what the card held before the job. */
  heldBytes: number;
  capacityBytes: Maybe;
  basis: 'process' | 'before-job';
  /** The largest first; at most 16. */
  processes: { pid: number; name: string | null; memoryBytes: Maybe; utilizationPercent: Maybe }[];
}

/** The evidence of each finding about memory, by its code. */
export interface MemoryEvidence {
  leak: LeakEvidence;
  'memory-cached': MemoryCachedEvidence;
  'not-released': NotReleasedEvidence;
  'memory-imbalance': MemoryImbalanceEvidence;
  'memory-pressure': MemoryPressureEvidence;
  'other-process': OtherProcessEvidence;
}
