/** What a card's energy counter gained over a stretch of time. */
export interface CountedEnergy {
  joules: number;
  /** The time that `joules` accounts for. */
  coveredMs: number;
}

/** The counter moves about every 100 ms, so one that stands still for this long has stopped. */
const STOPPED_AFTER_MS = 1000;

/** Follows a running counter, which keeps counting through gaps and restarts when the driver is reloaded. */
export class EnergyCounter {
  #lastMs = NaN;
  #lastJoules = NaN;
  #stillMs = 0;

  add(
    into: CountedEnergy,
    timeMs: Float64Array,
    column: Float64Array | undefined,
    from: number,
    to: number,
    everyMs: number,
  ): void {
    if (!column) return;
    const stoppedMs = STOPPED_AFTER_MS + 2 * everyMs;
    let { joules, coveredMs } = into;
    let lastMs = this.#lastMs;
    let lastJoules = this.#lastJoules;
    for (let row = from; row < to; row++) {
      const value = column[row] ?? NaN;
      if (!Number.isFinite(value)) continue;
      const nowMs = timeMs[row] ?? NaN;
      if (value >= lastJoules) {
        joules += value - lastJoules;
        const hadStopped = this.#stillMs > stoppedMs;
        if (!hadStopped) coveredMs += nowMs - lastMs;
        this.#stillMs = value > lastJoules ? 0 : this.#stillMs + nowMs - lastMs;
        if (!hadStopped && this.#stillMs > stoppedMs) coveredMs = Math.max(0, coveredMs - this.#stillMs);
      }
      lastMs = nowMs;
      lastJoules = value;
    }
    into.joules = joules;
    into.coveredMs = coveredMs;
    this.#lastMs = lastMs;
    this.#lastJoules = lastJoules;
  }

  /** Gives `into` its share, by time, of what the counter gains by the next reading, which may be NaN. */
  cut(into: CountedEnergy, edgeMs: number, nextMs: number, nextJoules: number): void {
    const elapsedMs = edgeMs - this.#lastMs;
    if (!(elapsedMs > 0)) return;
    const gained = ((nextJoules - this.#lastJoules) * elapsedMs) / (nextMs - this.#lastMs);
    if (gained >= 0 && Number.isFinite(gained)) {
      into.joules += gained;
      into.coveredMs += elapsedMs;
      this.#lastJoules = Math.min(nextJoules, this.#lastJoules + gained);
    } else {
      this.#lastJoules = NaN;
    }
    this.#lastMs = edgeMs;
  }
}
