import type { Maybe } from '../../model/metrics.js';

/** Consecutive readings of one quantity. */
export interface Trace {
  timeMs: number[];
  values: Maybe[];
}

/** Enough for several stalls a minute apart, even where every reading differs from the last. */
const EXCERPT_POINTS = 2048;
const MOST_EXCERPTS = 16;

/** Stretches of a quantity that are never thinned, spread evenly over a run of any length, in bounded memory. */
export class Excerpts {
  traces: Trace[] = [];
  /** The readings are cut into pieces of equal size, of which one in this many is kept. */
  #keepsEvery = 1;
  #points = 0;
  #latestMs = NaN;
  #latest: Maybe | undefined;
  #isLatestKept = true;

  /** Of a row of equal readings, only the first and last are kept. NaN is unknown. */
  add(timeMs: number, reading: number): void {
    const value = Number.isNaN(reading) ? null : reading;
    const isChange = value !== this.#latest;
    if (isChange && !this.#isLatestKept) this.#keep(this.#latestMs, this.#latest ?? null);
    if (isChange) this.#keep(timeMs, value);
    this.#latestMs = timeMs;
    this.#latest = value;
    this.#isLatestKept = isChange;
  }

  #keep(timeMs: number, value: Maybe): void {
    const point = this.#points++;
    if (point === MOST_EXCERPTS * EXCERPT_POINTS * this.#keepsEvery) {
      this.traces = this.traces.filter((_, at) => at % 2 === 0);
      this.#keepsEvery *= 2;
    }
    const place = point % (EXCERPT_POINTS * this.#keepsEvery);
    if (place >= EXCERPT_POINTS) return;
    if (place === 0) this.traces.push({ timeMs: [], values: [] });
    this.traces.at(-1)?.timeMs.push(timeMs);
    this.traces.at(-1)?.values.push(value);
  }
}
