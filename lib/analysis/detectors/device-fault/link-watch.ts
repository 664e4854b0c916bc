import type { Card } from '../../state/card.js';
import type { RunState } from '../../state/run-state.js';
import type { Thresholds } from '../thresholds.js';
import { CardLoad } from '../shared/card-load.js';

const LEAST_READINGS = 3;

/** Watches one card's PCIe link under load. An idle link narrows to save power, which is no fault. */
export class LinkWatch {
  /** Whether it has been narrow, or at full width, for long enough to say so. */
  settled = false;
  narrow = false;
  sinceMs = NaN;
  /** The widest that it has been since `sinceMs`, and the widest that it can be. */
  width = 0;
  maxWidth = 0;
  readonly #load = new CardLoad();
  #loadedMs = 0;
  #readings = 0;

  /** Returns whether the frame shows the link under load. */
  read(run: RunState, card: Card, { loadedPercent, narrowLinkMs }: Thresholds): boolean {
    const width = card.linkWidth.max;
    if (!(width > 0) || !this.#load.read(run, card)) return false;
    this.maxWidth = card.info.maxLinkWidth ?? Math.max(this.maxWidth, width);
    if (this.#load.percent < loadedPercent) return false;
    const narrow = width < this.maxWidth;
    if (narrow !== this.narrow) {
      this.narrow = narrow;
      this.sinceMs = run.timeMs;
      this.width = this.#loadedMs = this.#readings = 0;
    }
    this.width = Math.max(this.width, width);
    this.#loadedMs += this.#load.spanMs;
    this.settled = ++this.#readings >= LEAST_READINGS && this.#loadedMs >= narrowLinkMs;
    return true;
  }
}
