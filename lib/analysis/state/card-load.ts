import type { Card } from './card.js';
import type { CardProcess } from './process.js';

/** A silence this many times the usual one, and over this long, is a gap even where the source marks none. */
const GAP_RATIO = 10;
const SHORTEST_GAP_MS = 5000;

/** The time that each reading of something stands for. */
export class ReadingSpan {
  /** Of the latest reading; NaN before the first. */
  timeMs = NaN;
  /** 0 for the first reading, and for the first after a gap. */
  spanMs = 0;
  #lastSpanMs = Infinity;

  advance(timeMs: number, { gapMs }: Card): void {
    const sinceMs = timeMs - this.timeMs;
    const isGap = gapMs > 0 || (sinceMs > SHORTEST_GAP_MS && sinceMs > GAP_RATIO * this.#lastSpanMs);
    this.spanMs = isGap ? 0 : sinceMs || 0;
    this.timeMs = timeMs;
    this.#lastSpanMs = sinceMs || Infinity;
  }
}

/** The latest reading of a card's utilisation, with whose work it shows. Unknown values are NaN. */
export class CardLoad extends ReadingSpan {
  /** Whether it was read in this frame. */
  fresh = false;
  /** The frame's mean, and the newest of its values. */
  percent = NaN;
  latestPercent = NaN;
  process: CardProcess | undefined;
  cpuPercent = NaN;
  /** The card's memory in use, else that process's. */
  bytes = NaN;

  read(timeMs: number, card: Card): void {
    const { count, runCount, mean, last } = card.utilizationPercent;
    // A log of processes gives a card's utilisation only as the sum of theirs.
    const percent = runCount === 0 && card.listed ? processUtilization(card) : mean;
    this.fresh = !Number.isNaN(percent);
    if (!this.fresh) return;
    this.advance(timeMs, card);
    this.percent = percent;
    this.latestPercent = count > 0 ? last : percent;
    this.process = card.mainProcess;
    this.cpuPercent = this.process?.cpuPercent ?? NaN;
    this.bytes =
      card.memoryUsedBytes.count > 0 ? card.memoryUsedBytes.last : (this.process?.memoryBytes ?? NaN);
  }
}

function processUtilization({ processes }: Card): number {
  let percent = NaN;
  for (const { utilizationPercent } of processes ?? []) {
    if (utilizationPercent >= 0) percent = Math.min(100, (percent || 0) + utilizationPercent);
  }
  return percent;
}
