import { toMaybe } from '../../model/metrics.js';
import type { MemoryUsage } from '../../model/report.js';

/** One series of memory readings over a stretch of time. NaN is unknown. */
export class MemorySpan {
  baselineBytes: number;
  peakBytes: number;
  endBytes: number;

  /** `heldBytes` is what was held as the stretch began; without it, the first reading is the baseline. */
  constructor(heldBytes = NaN) {
    this.baselineBytes = this.peakBytes = this.endBytes = heldBytes;
  }

  add(bytes: number): void {
    if (Number.isNaN(this.baselineBytes)) this.baselineBytes = bytes;
    this.raisePeak(bytes);
    this.endBytes = bytes;
  }

  raisePeak(bytes: number): void {
    if (bytes > this.peakBytes || Number.isNaN(this.peakBytes)) this.peakBytes = bytes;
  }

  /** Takes in the stretch that follows this one. */
  extend(next: MemorySpan): void {
    if (Number.isNaN(this.baselineBytes)) this.baselineBytes = next.baselineBytes;
    this.raisePeak(next.peakBytes);
    this.endBytes = next.endBytes;
  }

  usage(): MemoryUsage {
    // Adding zero turns -0, which JSON cannot carry, into 0.
    return {
      peakMemoryBytes: toMaybe(this.peakBytes + 0),
      baselineMemoryBytes: toMaybe(this.baselineBytes + 0),
      peakAboveBaselineBytes: toMaybe(this.peakBytes - this.baselineBytes + 0),
      retainedBytes: toMaybe(this.endBytes - this.baselineBytes + 0),
    };
  }
}

/** The highest known value in some of a column's rows; NaN when there is none. */
export function highest(column: Float64Array, from: number, to: number): number {
  let peak = -Infinity;
  for (let row = from; row < to; row++) {
    const value = column[row] ?? NaN;
    if (value > peak && value < Infinity) peak = value;
  }
  return peak === -Infinity ? NaN : peak;
}
