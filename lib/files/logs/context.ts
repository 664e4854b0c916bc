import { Calendar } from './time/calendar.js';
import type { DateText } from './time/date-text.js';
import type { LogOptions } from './options.js';
import { LogWarnings } from './warnings.js';
import { SLOT, type Quantity, type Row } from './row.js';
import { Samples } from './samples.js';
import { dimensionOf, HIGHEST } from './units.js';

/** What the readers of one log's parts share. */
export class LogContext {
  readonly options: LogOptions;
  readonly warnings = new LogWarnings();
  readonly calendar: Calendar;
  readonly samples: Samples;
  #dateMs = NaN;

  constructor(options: LogOptions) {
    this.options = options;
    this.calendar = new Calendar(options.dateOrder, this.warnings);
    this.samples = new Samples(options.intervalMs, this.warnings);
  }

  /** Whether a date line waits for the sample that it stamps. */
  get hasDate(): boolean {
    return !Number.isNaN(this.#dateMs);
  }

  setDate(text: DateText): void {
    this.#dateMs = this.calendar.stampOf(text);
  }

  /** The waiting date, or NaN. It stamps one sample only. */
  takeDate(): number {
    const dateMs = this.#dateMs;
    this.#dateMs = NaN;
    return dateMs;
  }

  /** Gives a row a reading, unless that is unknown or impossible. */
  put(row: Row, quantity: Quantity, value: number): void {
    if (value > HIGHEST[dimensionOf(quantity)])
      this.warnings.tally('values-unreadable', this.samples.lineNumber);
    else if (value >= 0) row.values[SLOT[quantity]] = value;
  }

  /** Starts a sample at its own stamp or else, if that is NaN, at the date line before it. */
  beginSample(stamp: number): void {
    const dateMs = this.takeDate();
    this.samples.begin(Number.isNaN(stamp) ? dateMs : stamp);
  }
}
