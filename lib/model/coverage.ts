import type { Maybe } from './metrics.js';
import type { Note } from './note.js';

/** What one detector was able to say of the job. With no job named, the job is everything on the cards. */
export interface DetectorCoverage {
  code: string;
  /** `clear` only where it looked, with the data that it needs, and nothing was left open. */
  verdict: 'found' | 'undecided' | 'clear';
  /** The cards on which it had that data. */
  devices: number[];
  /** Why it could not clear the job, and what would decide it. */
  undecided: Note[];
  /** The findings under its code that are about someone else's process or card. */
  strangerFindingIds: string[];
}

/** What can be said of the job's peak memory on one card. */
export interface MemoryCoverage {
  device: number;
  /**
   * What gives `leastBytes`: the job's own listed memory, its counters, the card's `rise` beyond what others are
   * known to hold, or the whole card where there is no job to tell from the rest.
   */
  basis: 'subject' | 'counter' | 'rise' | 'device';
  /** The sampled peak lies between these. Both are null when the card's memory was not read, and `mostBytes` if only once. */
  leastBytes: Maybe;
  mostBytes: Maybe;
}

/** What a run's data can and cannot vouch for. */
export interface Coverage {
  /** Why the data does not cover the whole job. Each leaves every gate undecided that has not failed, unless no card was read and the job's own figures decide it. */
  gaps: Note[];
  detectors: DetectorCoverage[];
  memory: MemoryCoverage[];
}
