import type { Maybe } from './metrics.js';

/** A stranger whose memory changed during a trial. */
export interface FitNeighbour {
  pid: number;
  name: string | null;
  device: number;
  changeBytes: number;
}

/** One run of the program at one size. Its figures are those of the card with the least to spare. */
export interface FitTrial {
  size: number;
  /** A `search` trial is stopped once its memory has settled; a `confirm` trial runs on. */
  purpose: 'search' | 'confirm';
  passed: boolean;
  ending: 'finished' | 'settled' | 'time-up' | 'out-of-memory';
  durationMs: number;
  /** What the job took at most, and what was free before it started. */
  peakBytes: Maybe;
  roomBytes: Maybe;
  /** These three need an agent. */
  peakLiveBytes: Maybe;
  peakReservedBytes: Maybe;
  predictedSize: Maybe;
  neighbours: FitNeighbour[];
  /** It was run again because of them, and does not count. */
  repeated: boolean;
}

/** What `fit` found. Plain JSON. */
export interface FitResult {
  /** The largest size that passed a search trial; null when none did. */
  largestPassed: Maybe;
  /** A size below it, by the margin or more, that passed a longer trial; null when none did. */
  recommended: Maybe;
  /** How long that trial ran. */
  confirmedMs: Maybe;
  trials: FitTrial[];
  simulated: boolean;
  summary: string;
}
