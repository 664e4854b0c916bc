import type { GrowingSite } from './allocations.js';
import type { Maybe } from './metrics.js';

/** `undecided` means that the readings cannot tell; `advice` says what would. */
export type LeakVerdict = 'leak' | 'no-growth' | 'undecided';

/** What `checkLeak` found. Plain JSON. */
export interface LeakCheck {
  verdict: LeakVerdict;
  /** The slope through `readingsBytes`, or their second half once that has settled; null when nothing could be measured. */
  bytesPerIteration: Maybe;
  /** How far off that may be: the readings' spread about the line, over the iterations. 0 for a perfect line. */
  uncertaintyBytesPerIteration: Maybe;
  /** What was judged: the `counter`, a tracked framework's live bytes, the job's own memory, or a card's memory that is not known to be another's. */
  basis: 'counter' | 'tracker' | 'process' | 'device' | null;
  /** The card that was judged; null for a counter, and for a CPU back end. */
  device: Maybe;
  /** How many were measured, not counting the warm-up. */
  iterations: number;
  /** One reading before the first measured iteration, and one after each. */
  readingsBytes: number[];
  /** The lines whose live memory grows, fastest first, as far as a tracker saw them. `bytesPerStep` is for an iteration. */
  sites: GrowingSite[];
  simulated: boolean;
  /** One plain sentence with the numbers, and one for each of the first few `sites`. */
  summary: string;
  advice: string[];
}
