import { History, type Point } from '../../series/history.js';
import type { Allocator } from '../../state/allocators.js';
import type { Card } from '../../state/card.js';
import type { RunState } from '../../state/run-state.js';
import { OPEN_SHARE } from '../shared/card-findings.js';
import type { Thresholds } from '../thresholds.js';
import { LoadTotals } from './load-totals.js';

/** One long wait, as for workers to start, fills one window. */
const LEAST_WINDOWS = 2;

/** How long the job on a card waits for its data, as its agent times that. */
export class DataWait {
  /** When the present run of starved windows began, and the card's totals then. */
  sinceMs = NaN;
  readonly before = new LoadTotals();
  /** Whether such a wait has ever lasted. Then low utilisation was no start-up. */
  hasLasted = false;

  readonly #thresholds: Thresholds;
  #allocator: Allocator | undefined;
  /** The total wait, by time. Waits before the first step are start-up. */
  #totals = new History<Point>();
  #windowStartMs = NaN;
  readonly #beforeWindow = new LoadTotals();
  #windows = 0;

  constructor(thresholds: Thresholds) {
    this.#thresholds = thresholds;
  }

  /** The share of the time since a moment that the job spent waiting; NaN if that was not measured. */
  percentSince(timeMs: number): number {
    const { latest } = this.#totals;
    const [since] = this.#totals.parts(timeMs, 1);
    if (!latest || !since) return NaN;
    return Math.min(100, (100 * (latest.size - since.low.size)) / (latest.position - since.fromPosition));
  }

  /** Returns true when the reading completes a window of a lasting wait, in which the card waited too. */
  add({ allocators }: RunState, card: Card, totals: LoadTotals): boolean {
    if (allocators.size === 0) return false;
    const allocator = allocators
      .of(card.mainHolder)
      .find(({ usage }) => typeof usage?.dataWaitMs === 'number');
    const usage = allocator?.usage;
    if (!usage?.steps || usage.dataWaitMs === null) return false;
    if (allocator !== this.#allocator) {
      this.#allocator = allocator;
      this.#totals = new History();
      this.#windows = 0;
      this.#startWindow(usage.timeMs, totals);
    }
    if (usage.timeMs <= (this.#totals.latest?.position ?? -Infinity)) return false;
    this.#totals.add({ position: usage.timeMs, size: usage.dataWaitMs, count: NaN });

    const { hostBoundMs, starvedIdlePercent } = this.#thresholds;
    if (usage.timeMs - this.#windowStartMs < hostBoundMs / LEAST_WINDOWS) return false;
    // The host may wait for its next batch while the card still works on the last.
    const idlePercent = 100 - totals.utilization.since(this.#beforeWindow.utilization);
    const lostPercent = Math.min(this.percentSince(this.#windowStartMs), idlePercent);
    if (!(OPEN_SHARE * lostPercent >= starvedIdlePercent)) this.#windows = 0;
    else if (this.#windows++ === 0) {
      this.sinceMs = this.#windowStartMs;
      this.before.copy(this.#beforeWindow);
    }
    this.#startWindow(usage.timeMs, totals);
    const lasts = this.#windows >= LEAST_WINDOWS;
    this.hasLasted ||= lasts;
    return lasts;
  }

  #startWindow(timeMs: number, totals: LoadTotals): void {
    this.#windowStartMs = timeMs;
    this.#beforeWindow.copy(totals);
  }
}
