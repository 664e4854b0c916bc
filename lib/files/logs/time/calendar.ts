import type { LogWarnings } from '../warnings.js';
import { midnightMs, type CalendarDate, type DateText } from './date-text.js';

type Order = 'dmy' | 'mdy';

function midnightIn(order: Order, { year, first, second }: CalendarDate): number {
  return order === 'mdy' ? midnightMs(year, first, second) : midnightMs(year, second, first);
}

/** Turns a log's dates and times into Unix time, remembering what earlier ones showed. Zoneless is UTC. */
export class Calendar {
  readonly #warnings: LogWarnings | null;
  #order: Order | undefined;
  #guess: Order | undefined;
  #previous: CalendarDate | null = null;
  /** Keeps time continuous after a guess at the order has proved wrong. */
  #correctionMs = 0;
  #baseMs = 0;
  #lastTimeMs = NaN;

  constructor(order: Order | undefined, warnings: LogWarnings | null) {
    this.#order = order;
    this.#warnings = warnings;
  }

  /** Learns the order of day and month from dates that are yet to be read. */
  preview(texts: (DateText | null)[]): void {
    if (this.#order ?? this.#guess) return;
    const probe = new Calendar(undefined, null);
    for (const text of texts) if (text) probe.stampOf(text);
    this.#order = probe.#order;
  }

  /** A time without a date falls on the last date given. NaN for a date alone, or an impossible one. */
  stampOf({ date, timeMs, wrapMs }: DateText): number {
    if (date) {
      const baseMs = date.unordered ? this.#unorderedMidnight(date) : midnightIn('mdy', date);
      if (Number.isNaN(baseMs)) return NaN;
      this.#baseMs = baseMs;
    } else if (timeMs < this.#lastTimeMs - wrapMs / 2) this.#baseMs += wrapMs;
    this.#lastTimeMs = timeMs;
    return this.#baseMs + timeMs;
  }

  #unorderedMidnight(date: CalendarDate): number {
    if (!this.#order) {
      const order = this.#orderShownBy(date);
      if (order && this.#guess && this.#previous) {
        this.#correctionMs = midnightIn(this.#guess, this.#previous) - midnightIn(order, this.#previous);
      }
      this.#order = order;
    }
    if (this.#order) return midnightIn(this.#order, date) + this.#correctionMs;
    this.#guess ??= date.unordered ?? 'mdy';
    const timeMs = midnightIn(this.#guess, date);
    if (Number.isNaN(timeMs)) return NaN;
    this.#previous = date;
    if (date.first !== date.second) {
      this.#warnings?.once(
        'date-order-assumed',
        `The dates could be day first or month first; the log is taken to start ${this.#guess === 'dmy' ? 'day' : 'month'} first. Settle it with --date-order dmy or mdy.`,
      );
    }
    return timeMs;
  }

  /** The only possible order; or, when the date moves on, the one that makes the shorter step. */
  #orderShownBy(date: CalendarDate): Order | undefined {
    const [dmy = NaN, mdy = NaN] = (['dmy', 'mdy'] as const).map((order) => {
      return Math.abs(midnightIn(order, date) - midnightIn(order, this.#previous ?? date));
    });
    if (Number.isNaN(dmy) !== Number.isNaN(mdy)) return Number.isNaN(dmy) ? 'mdy' : 'dmy';
    if (dmy < mdy) return 'dmy';
    return mdy < dmy ? 'mdy' : undefined;
  }
}
