import { SETTLED_FACTOR } from './settling.js';

/** A loop with a few kinds of step comes back to its lowest in at least this share of its troughs. */
const RETURNING_SHARE = 0.25;

/** A series' troughs. Where they scatter, its floor rests on one lucky reading, and could hide a leak. */
export class Swings {
  /** The deepest fall from a peak to a trough. */
  depthBytes = 0;

  readonly #leastBytes: number;
  #troughs = 0;
  /** The highest reading of the rise in progress, and the lowest since; NaN until it falls. */
  #peakBytes = -Infinity;
  #lowBytes = NaN;
  #firstMs = NaN;
  #latestMs = NaN;
  /** The lowest trough, and how many have come near it. */
  #lowestBytes = Infinity;
  #returns = 0;

  /** Smaller moves than `leastBytes` are no swing, and troughs within it of each other are level. */
  constructor(leastBytes: number) {
    this.#leastBytes = leastBytes;
  }

  add(timeMs: number, bytes: number): void {
    if (bytes >= this.#lowBytes + this.#leastBytes) this.#addTrough(timeMs, this.#lowBytes);
    if (
      bytes < this.#lowBytes ||
      (Number.isNaN(this.#lowBytes) && bytes <= this.#peakBytes - this.#leastBytes)
    )
      this.#lowBytes = bytes;
    else if (bytes > this.#peakBytes) this.#peakBytes = bytes;
  }

  /** Whether it still swings, and seldom comes back to its lowest trough. */
  scatters(nowMs: number, leastTroughs: number): boolean {
    const spanMs = this.#latestMs - this.#firstMs;
    const goesOn = this.#troughs >= leastTroughs && nowMs - this.#latestMs < SETTLED_FACTOR * spanMs;
    return goesOn && this.#returns < RETURNING_SHARE * this.#troughs;
  }

  #addTrough(timeMs: number, bytes: number): void {
    if (this.#troughs++ === 0) this.#firstMs = timeMs;
    this.#latestMs = timeMs;
    this.depthBytes = Math.max(this.depthBytes, this.#peakBytes - bytes);
    if (bytes < this.#lowestBytes - this.#leastBytes) [this.#lowestBytes, this.#returns] = [bytes, 0];
    if (bytes < this.#lowestBytes + this.#leastBytes) this.#returns++;
    this.#peakBytes = -Infinity;
    this.#lowBytes = NaN;
  }
}
