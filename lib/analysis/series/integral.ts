/** A reading summed over a stretch of time. */
export class Integral {
  /** Value × milliseconds. */
  area = 0;
  /** The time that `area` covers, which leaves out gaps. */
  coveredMs = 0;
  sum = 0;
  count = 0;
  peak = -Infinity;

  extend(next: Integral): void {
    this.area += next.area;
    this.coveredMs += next.coveredMs;
    this.sum += next.sum;
    this.count += next.count;
    this.peak = Math.max(this.peak, next.peak);
  }

  /** Time-weighted; the plain mean when the readings span no time; NaN when there are none. */
  mean(): number {
    return this.coveredMs > 0 ? this.area / this.coveredMs : this.sum / this.count;
  }
}

/** Integrates one column by the trapezoid rule, carrying the last reading from batch to batch. */
export class Integrator {
  #lastMs = NaN;
  #last = NaN;

  /** Nothing is known from the last row to the next. */
  interrupt(): void {
    this.#last = NaN;
  }

  add(
    into: Integral,
    timeMs: Float64Array,
    column: Float64Array | undefined,
    from: number,
    to: number,
  ): void {
    if (!column && Number.isNaN(this.#last)) return;
    for (let row = from; row < to; row++) {
      const nowMs = timeMs[row] ?? NaN;
      const value = column ? (column[row] ?? NaN) : NaN;
      const known = Number.isFinite(value);
      if (!Number.isNaN(this.#last)) {
        into.area += (known ? (this.#last + value) / 2 : this.#last) * (nowMs - this.#lastMs);
        into.coveredMs += nowMs - this.#lastMs;
      }
      if (known) {
        into.sum += value;
        into.count++;
        if (value > into.peak) into.peak = value;
      }
      this.#lastMs = nowMs;
      this.#last = known ? value : NaN;
    }
  }

  /** Ends `into` at a moment before the next reading, which may be NaN, and begins the stretch after it. */
  cut(into: Integral, edgeMs: number, nextMs: number, next: number): Integral {
    const after = new Integral();
    const last = this.#last;
    if (Number.isNaN(last)) return after;
    const elapsedMs = edgeMs - this.#lastMs;
    const slope = (next - last) / (nextMs - this.#lastMs);
    const value = Number.isFinite(slope) ? last + slope * elapsedMs : last;
    into.area += ((last + value) / 2) * elapsedMs;
    into.coveredMs += elapsedMs;
    this.#lastMs = edgeMs;
    this.#last = value;
    // The reading in force stands for a stretch too short to have one of its own.
    after.sum = value;
    after.count = 1;
    return after;
  }
}
