import type { Card } from '../../state/card.js';
import { ReadingSpan } from '../../state/card-load.js';
import type { RunState } from '../../state/run-state.js';
import type { Thresholds } from '../thresholds.js';

const LEAST_READINGS = 3;

/** Follows one card's PCIe link under load. An idle link narrows to save power, which is no fault. */
export class LinkWidth {
  narrow = false;
  sinceMs = NaN;
  /** The widest that it has been since `sinceMs`, and the widest that it can be. */
  width = 0;
  maxWidth = 0;
  readonly #span = new ReadingSpan();
  #reportedNarrow = false;
  #loadedMs = 0;
  #readings = 0;

  /** Takes in a frame. True when the link has now been narrow, or wide again, for long enough to say so. */
  changes(run: RunState, card: Card, { loadedPercent, narrowLinkMs }: Thresholds): boolean {
    const width = card.linkWidth.max;
    if (!(width > 0) || !card.load.fresh) return false;
    this.#span.advance(run.timeMs, card);
    this.maxWidth = card.info.maxLinkWidth ?? Math.max(this.maxWidth, width);
    if (card.load.percent < loadedPercent) return false;
    const narrow = width < this.maxWidth;
    if (narrow !== this.narrow) {
      this.narrow = narrow;
      this.sinceMs = run.timeMs;
      this.width = this.#loadedMs = this.#readings = 0;
    }
    this.width = Math.max(this.width, width);
    this.#loadedMs += this.#span.spanMs;
    const hasLasted = ++this.#readings >= LEAST_READINGS && this.#loadedMs >= narrowLinkMs;
    if (!hasLasted || narrow === this.#reportedNarrow) return false;
    this.#reportedNarrow = narrow;
    return true;
  }
}
