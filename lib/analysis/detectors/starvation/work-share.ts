import { Mean } from '../../series/mean.js';
import type { CardLoad } from '../../state/card-load.js';
import { FULL_EFFORT_PERCENT, LEAST_CONTEXT_BYTES, WORKING_PERCENT } from '../../state/holder.js';
import type { Thresholds } from '../thresholds.js';
import { STEP_GROWTH_BYTES } from './stall-finder.js';

/** Loading and compiling can keep a card waiting for this long before the work begins. */
export const START_UP_MS = 180_000;

/** The share of the time for which a card works, from one piece of work to the next, whatever their pattern. */
export class WorkShare {
  readonly #thresholds: Thresholds;
  /** All of that time, its latest window, and the wait since the last work, which counts once more comes. */
  readonly #whole = new Mean();
  readonly #window = new Mean();
  readonly #wait = new Mean();
  #waiting = false;
  #highestBytes = NaN;
  #windowStartBytes = NaN;
  #lowMs = 0;
  #longestLowMs = 0;

  constructor(thresholds: Thresholds) {
    this.#thresholds = thresholds;
  }

  /** Whether it works for under half of the time, on the whole or for longer than a start-up takes. */
  get isLow(): boolean {
    const whole = this.#whole;
    const isJudged = whole.weight > this.#thresholds.loadWindowMs;
    return (isJudged && whole.value < FULL_EFFORT_PERCENT) || this.#longestLowMs > START_UP_MS;
  }

  add({ spanMs, percent, bytes }: CardLoad, hasTenant: boolean): void {
    const { loadWindowMs, longestStallMs } = this.#thresholds;
    const [window, wait] = [this.#window, this.#wait];
    if (!hasTenant || bytes < LEAST_CONTEXT_BYTES || spanMs === 0 || wait.weight > longestStallMs) {
      this.#waiting = false;
      wait.fade(0);
    }
    if (!hasTenant || bytes < LEAST_CONTEXT_BYTES) return;
    if (percent < WORKING_PERCENT) {
      if (this.#waiting) wait.add(percent, spanMs);
      return;
    }
    if (window.weight === 0) this.#windowStartBytes = this.#highestBytes || bytes;
    if (bytes > (this.#highestBytes || 0)) this.#highestBytes = bytes;
    window.merge(wait);
    window.add(percent, spanMs);
    wait.fade(0);
    this.#waiting = true;
    if (window.weight < loadWindowMs) return;

    // A model's weights arrive far faster than a leak grows.
    if (
      !(this.#highestBytes - this.#windowStartBytes >= (STEP_GROWTH_BYTES * window.weight) / loadWindowMs)
    ) {
      this.#whole.merge(window);
      this.#lowMs = window.value < FULL_EFFORT_PERCENT ? this.#lowMs + window.weight : 0;
      this.#longestLowMs = Math.max(this.#longestLowMs, this.#lowMs);
    }
    window.fade(0);
  }
}
