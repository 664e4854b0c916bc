import { VALUES_PRINTED } from '../../model/note.js';
import type { LogOptions } from './options.js';
import type { CardSeries } from './samples/card-series.js';
import { SLOT, type Quantity, type Readings, type Row } from './samples/row.js';
import { Samples } from './samples/samples.js';
import { Calendar } from './time/calendar.js';
import type { DateText } from './time/date-text.js';
import { dimensionOf, HIGHEST } from './vocabulary/units.js';
import { LogWarnings } from './warnings.js';

/** What the readers of one log's parts share. */
export class LogContext {
  readonly options: LogOptions;
  readonly warnings = new LogWarnings();
  readonly calendar: Calendar;
  readonly samples: Samples;
  /** Whether the rows were a script's objects, each of which is a sample unless it names its card. */
  hasObjects = false;
  #dateMs = NaN;

  constructor(options: LogOptions) {
    this.options = options;
    this.calendar = new Calendar(options.dateOrder, this.warnings);
    this.samples = new Samples(options.intervalMs, this.warnings);
    this.samples.sharing.isOn = options.cards === undefined;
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

  /** The readings are a script's, which takes several in a step, and whose ranks do so in any order. */
  notePrinted(): void {
    this.samples.sharing.isOn = false;
    this.warnings.once(
      VALUES_PRINTED,
      'The readings are those that a script printed, so a peak between them is not seen.',
    );
  }

  /** Gives a row its readings, but for those that are unknown or impossible. */
  put(row: Row, readings: Readings): void {
    for (const [quantity, value] of Object.entries(readings) as [Quantity, number][]) {
      if (value > HIGHEST[dimensionOf(quantity)])
        this.warnings.tally('values-unreadable', this.samples.lineNumber);
      else if (value >= 0) row.values[SLOT[quantity]] = value;
    }
  }

  /** For a tool that prints a date and then each card. Where the date is lost, a card that comes again starts a sample. */
  writeDated(card: CardSeries, row: Row): void {
    if (this.hasDate || card.lastSample === this.samples.current) this.beginSample(NaN);
    this.samples.write(card, row);
  }

  /** Starts a sample at its own stamp or else, if that is NaN, at the date line before it. */
  beginSample(stamp: number): void {
    const dateMs = this.takeDate();
    this.samples.begin(Number.isNaN(stamp) ? dateMs : stamp);
  }
}
