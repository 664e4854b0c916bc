import type { LogContext } from '../context.js';
import type { CardSeries } from '../samples/card-series.js';
import { deriveMemory } from '../samples/derived-memory.js';
import { Machines } from '../samples/machines.js';
import { Row, type Quantity } from '../samples/row.js';
import type { DateText } from '../time/date-text.js';
import { HIGHEST } from '../vocabulary/units.js';

export interface Reading {
  what: Quantity;
  value: number;
  index: number;
  /** The machine or the rank, where the line tells them apart. */
  host: string | null;
}

/** Lines that are printed together are stamped within this of each other. */
const SAMPLE_SPAN_MS = 1000;
/** A time of day without a date falls in 1970. */
const EARLIEST_DATE_MS = Date.UTC(1971, 0);

/** Gathers values, from one line or several, into samples. A sample ends when a value comes again, or time moves on. */
export class PrintedReadings {
  readonly #context: LogContext;
  readonly #machines: Machines;
  readonly #given: Set<Quantity>;
  /** The sample being gathered. */
  readonly #rows = new Map<CardSeries, Row>();
  #sampleStamp = NaN;
  #nextStamp = NaN;
  #hasDates: boolean | undefined;

  /** `expected` is what the log is known to give, sooner or later. */
  constructor(context: LogContext, expected: Quantity[]) {
    this.#context = context;
    this.#machines = new Machines(context);
    this.#given = new Set(expected);
  }

  /** The time of the values that follow. */
  setTime(time: DateText | number | null): void {
    if (typeof time === 'number') this.#nextStamp = time < HIGHEST.time ? time : NaN;
    else if (time) {
      // Once samples have been placed by the time of day alone, a date would move the rest by decades.
      this.#nextStamp = this.#context.calendar.stampOf(
        this.#hasDates === false ? { ...time, date: null } : time,
      );
    }
  }

  add({ what, value, index, host }: Reading): void {
    const card = this.#machines.cardOf(new Row(index, { host }));
    if (!card) return;
    const stamp = this.#nextStamp;
    this.#nextStamp = NaN;
    const hasMovedOn = !Number.isNaN(stamp) && !(Math.abs(stamp - this.#sampleStamp) < SAMPLE_SPAN_MS);
    const comesAgain = (this.#rows.get(card)?.get(what) ?? NaN) >= 0;
    if (this.#rows.size === 0 || comesAgain || hasMovedOn) this.#beginSample(stamp);
    const row = this.#rows.get(card) ?? new Row();
    this.#rows.set(card, row);
    this.#context.put(row, { [what]: value });
    this.#given.add(what);
  }

  endSample(): void {
    for (const [card, row] of this.#rows) {
      deriveMemory(row, this.#given, this.#context.warnings);
      this.#context.samples.write(card, row);
    }
    this.#rows.clear();
  }

  #beginSample(stamp: number): void {
    this.#context.notePrinted();
    this.endSample();
    this.#context.beginSample(stamp);
    this.#sampleStamp = stamp;
    if (stamp >= 0) this.#hasDates ??= stamp > EARLIEST_DATE_MS;
  }
}
