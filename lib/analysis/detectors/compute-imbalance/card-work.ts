import { Means } from '../../series/mean.js';
import type { Card } from '../../state/card.js';
import type { CardProcess } from '../../state/process.js';
import type { RunState } from '../../state/run-state.js';

/** A card below this utilisation is doing nothing. */
export const ACTIVE_PERCENT = 5;
/** A card that does nothing for this long has lost its job. */
const VACANT_MS = 30_000;

/** A card's means over some time. */
export class WorkMeans extends Means {
  /** Each reading has a weight of 1 here, and its time in the others. */
  readonly readings = this.mean();
  readonly utilization = this.mean();
  readonly squaredUtilization = this.mean();
  readonly watts = this.mean();
  readonly clockMhz = this.mean();

  /** The variance of the mean utilisation. */
  get uncertainty(): number {
    return Math.max(0, this.squaredUtilization.value - this.utilization.value ** 2) / this.readings.weight;
  }
}

/** One card's work in the current window, and what is known of whose work it is. */
export class CardWork {
  readonly card: Card;
  readonly window = new WorkMeans();
  /** When its work began: -Infinity if before the data did, and NaN while it has none. */
  beganMs = NaN;
  readingMs = 0;
  limitWatts = NaN;
  mainProcess: CardProcess | undefined;
  bytes = NaN;
  #idleMs = 0;

  constructor(card: Card) {
    this.card = card;
  }

  /** The window's mean utilisation. */
  get percent(): number {
    return this.window.utilization.value;
  }

  /** Returns whether the frame held a reading of it. */
  add(run: RunState): boolean {
    const { card, window } = this;
    const { fresh, percent, spanMs, process, bytes } = card.load;
    if (!fresh) return false;
    this.#idleMs = percent < ACTIVE_PERCENT ? this.#idleMs + spanMs : 0;
    if (this.#idleMs > Math.max(VACANT_MS, 3 * spanMs)) this.beganMs = NaN;
    else if (percent >= ACTIVE_PERCENT && Number.isNaN(this.beganMs)) {
      this.beganMs = run.timeMs - run.startMs <= Math.max(1000, spanMs) ? -Infinity : run.timeMs;
    }
    if (spanMs === 0) return false;
    this.readingMs = spanMs;
    this.mainProcess = process;
    this.bytes = bytes;
    if (card.powerLimitWatts.count > 0) this.limitWatts = card.powerLimitWatts.last;
    window.readings.add(1, 1);
    window.utilization.add(percent, spanMs);
    window.squaredUtilization.add(percent * percent, spanMs);
    window.watts.add(card.powerWatts.mean, spanMs);
    window.clockMhz.add(card.smClockMhz.mean, spanMs);
    return true;
  }
}
