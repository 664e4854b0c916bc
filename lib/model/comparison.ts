import type { StackFrame } from './allocations.js';
import type { Finding } from './finding.js';
import type { Maybe } from './metrics.js';
import type { Note } from './note.js';

/** One figure in two runs. */
export interface Change {
  before: Maybe;
  after: Maybe;
  /** After, less before; null unless both are known. */
  difference: Maybe;
  /** The difference as a share of before; null when that is unknown or zero. */
  percent: Maybe;
}

/** `MemoryUsage` in two runs. */
export interface MemoryComparison {
  peakMemoryBytes: Change;
  peakAboveBaselineBytes: Change;
  retainedBytes: Change;
}

/** A card in two runs, matched by UUID, else by index. */
export interface DeviceComparison extends MemoryComparison {
  /** Its index in the later run, or in the earlier one if it is only there. */
  index: number;
  uuid: string | null;
  name: string | null;
  /** Null when the card is not in that run. */
  beforeIndex: Maybe;
  afterIndex: Maybe;
  /** The job's own memory; null when neither run knows it. */
  subject: MemoryComparison | null;
  meanUtilizationPercent: Change;
  meanPowerWatts: Change;
  peakPowerWatts: Change;
  energyJoules: Change;
}

/** All the phases of one name, together, in two runs. */
export interface PhaseComparison {
  name: string;
  durationMs: Change;
  devices: DeviceComparison[];
}

/** A card's ledger at the end of two runs, and the peaks of whichever of its allocators peaked highest. */
export interface LedgerComparison {
  /** As `DeviceComparison.index`; null for the allocators that are on no card. */
  device: Maybe;
  peakLiveBytes: Change;
  peakReservedBytes: Change;
  liveBytes: Change;
  cachedBytes: Change;
  outsideBytes: Change;
  otherBytes: Change;
}

/** What one line held in two runs, over all processes and cards. */
export interface SiteComparison {
  allocator: string;
  tag: string | null;
  /** As in the later run, if it is there; null for bytes with no stack. */
  frame: StackFrame | null;
  liveBytes: Change;
}

/** The allocators of two runs. */
export interface AllocationsComparison {
  ledgers: LedgerComparison[];
  /** The lines that differ, the largest change first. Empty unless both runs kept stacks. */
  peak: SiteComparison[];
  end: SiteComparison[];
}

/** Two runs side by side. Plain JSON. */
export interface Comparison {
  /** Whether either run was simulated. */
  simulated: boolean;
  durationMs: Change;
  /** The job's own peak, on whichever card it was highest; null in a run that has no job to tell from the rest. */
  jobPeakBytes: Change;
  devices: DeviceComparison[];
  phases: PhaseComparison[];
  /** Null when neither run saw an allocator. */
  allocations: AllocationsComparison | null;
  /** Findings of the later run with no counterpart, as severe or worse, under that code on that card before. */
  findingsGained: Finding[];
  /** Likewise, findings of the earlier run that are gone or milder. */
  findingsLost: Finding[];
  /** Why the figures may not be comparable: the cards differ, or a run was dirty. */
  warnings: Note[];
}
