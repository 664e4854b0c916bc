import type { Card } from '../../state/card.js';
import type { CardProcess } from '../../state/process.js';
import type { RunState } from '../../state/run-state.js';
import { CardLoad, heldBytes } from '../shared/card-load.js';
import { Mean } from '../../series/mean.js';

/** A card below this utilisation is doing nothing. */
export const WORKING_PERCENT = 5;
/** A card that does nothing for this long has lost its job. */
const VACANT_MS = 30_000;

/** A card's means over some time. */
export class Work {
  readings = 0;
  readonly utilization = new Mean();
  readonly squaredUtilization = new Mean();
  readonly watts = new Mean();
  readonly clockMhz = new Mean();

  /** The variance of the mean utilisation. */
  get uncertainty(): number {
    return Math.max(0, this.squaredUtilization.value - this.utilization.value ** 2) / this.readings;
  }

  merge(next: Work): void {
    this.readings += next.readings;
    this.utilization.merge(next.utilization);
    this.squaredUtilization.merge(next.squaredUtilization);
    this.watts.merge(next.watts);
    this.clockMhz.merge(next.clockMhz);
  }

  clear(): void {
    this.readings = 0;
    this.utilization.fade(0);
    this.squaredUtilization.fade(0);
    this.watts.fade(0);
    this.clockMhz.fade(0);
  }
}

/** One card's work in the current window, and what is known of whose work it is. */
export class Worker {
  readonly card: Card;
  readonly window = new Work();
  /** When its work began: -Infinity if before the data did, and NaN while it has none. */
  beganMs = NaN;
  readingMs = 0;
  limitWatts = NaN;
  lead: CardProcess | undefined;
  bytes = NaN;
  everRead = false;
  readonly #load = new CardLoad();
  #idleMs = 0;

  constructor(card: Card) {
    this.card = card;
  }

  /** Returns whether the frame held a reading of it. */
  add(run: RunState): boolean {
    const { card, window } = this;
    if (!this.#load.read(run, card)) return false;
    const { percent, spanMs } = this.#load;
    this.#idleMs = percent < WORKING_PERCENT ? this.#idleMs + spanMs : 0;
    if (this.#idleMs > Math.max(VACANT_MS, 3 * spanMs)) this.beganMs = NaN;
    else if (percent >= WORKING_PERCENT && Number.isNaN(this.beganMs)) {
      this.beganMs = run.timeMs - run.startMs <= Math.max(1000, spanMs) ? -Infinity : run.timeMs;
    }
    this.everRead = true;
    if (spanMs === 0) return false;
    this.readingMs = spanMs;
    this.lead = card.mainProcess;
    this.bytes = heldBytes(card, this.lead);
    if (card.powerLimitWatts.count > 0) this.limitWatts = card.powerLimitWatts.last;
    window.readings++;
    window.utilization.add(percent, spanMs);
    window.squaredUtilization.add(percent * percent, spanMs);
    window.watts.add(card.powerWatts.mean, spanMs);
    window.clockMhz.add(card.smClockMhz.mean, spanMs);
    return true;
  }
}
