import type { Card } from '../../state/card.js';
import type { CardProcess } from '../../state/process.js';
import type { RunState } from '../../state/run-state.js';

/** A silence this many times the usual one, and over this long, is a gap even where the source marks none. */
const GAP_RATIO = 10;
const SHORTEST_GAP_MS = 5000;

/** Reads one card's utilisation, frame by frame, with the time that each reading stands for. */
export class CardLoad {
  /** NaN when the source has none. */
  percent = NaN;
  /** 0 for the first reading, and for the first after a gap. */
  spanMs = 0;
  #lastMs = NaN;
  #lastSpanMs = Infinity;
  #hasOwnReadings = false;

  /** Whether the frame tells the card's utilisation. A log of processes gives it as the sum of theirs. */
  read(run: RunState, card: Card): boolean {
    if (card.utilizationPercent.count > 0) {
      this.#hasOwnReadings = true;
      this.percent = card.utilizationPercent.mean;
    } else {
      this.percent = card.listed && !this.#hasOwnReadings ? processUtilization(card) : NaN;
      if (Number.isNaN(this.percent)) return false;
    }
    this.advance(run, card);
    return true;
  }

  /** Moves on to a frame in which the card was read, for a caller that can do without utilisation. */
  advance({ timeMs }: RunState, { gapMs }: Card): void {
    const sinceMs = timeMs - this.#lastMs;
    const isGap = gapMs > 0 || (sinceMs > SHORTEST_GAP_MS && sinceMs > GAP_RATIO * this.#lastSpanMs);
    this.spanMs = isGap ? 0 : sinceMs || 0;
    this.#lastMs = timeMs;
    this.#lastSpanMs = sinceMs || Infinity;
  }
}

function processUtilization({ processes }: Card): number {
  let percent = NaN;
  for (const { utilizationPercent } of processes ?? []) {
    if (utilizationPercent >= 0) percent = Math.min(100, (percent || 0) + utilizationPercent);
  }
  return percent;
}

/** The card's memory in use, else its lead process's; NaN when unknown. */
export function heldBytes(card: Card, lead: CardProcess | undefined): number {
  return card.memoryUsedBytes.count > 0 ? card.memoryUsedBytes.last : (lead?.memoryBytes ?? NaN);
}
