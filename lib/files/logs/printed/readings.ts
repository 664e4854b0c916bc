import { VALUES_PRINTED } from '../../../model/note.js';
import type { LogContext } from '../context.js';
import type { CardSeries } from '../samples/card-series.js';
import { Machines } from '../samples/machines.js';
import { Row, SLOT } from '../samples/row.js';
import type { DateText } from '../time/date-text.js';
import { isCounter } from '../vocabulary/meaning.js';
import type { Printed } from '../vocabulary/names.js';
import { HIGHEST } from '../vocabulary/units.js';

export interface Reading {
  what: Printed;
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
  readonly #inSample = new Set<string>();
  #sampleStamp = NaN;
  #nextStamp = NaN;
  #hasDates: boolean | undefined;
  #hasCardMemory: boolean;

  /** `hasCardMemory` says whether the log is known to give the card's own figure. */
  constructor(context: LogContext, hasCardMemory: boolean) {
    this.#context = context;
    this.#machines = new Machines(context);
    this.#hasCardMemory = hasCardMemory;
    // A script prints several times in a step, and its ranks do so in any order.
    context.samples.sharing.isOn = false;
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
    const context = this.#context;
    context.warnings.once(
      VALUES_PRINTED,
      'The readings are those that a script printed, so a peak between them is not seen.',
    );
    const row = new Row(index, { host });
    const card = this.#machines.cardOf(row);
    if (!card) return;
    this.#place(`${card.info.index} ${what}`);
    if (isCounter(what)) this.#count(card, row, what, value);
    else context.put(row, { [what]: value });
    this.#hasCardMemory ||= what === 'memoryUsedBytes';
    context.samples.write(card, row);
  }

  #place(key: string): void {
    const stamp = this.#nextStamp;
    const hasMovedOn = !Number.isNaN(stamp) && !(Math.abs(stamp - this.#sampleStamp) < SAMPLE_SPAN_MS);
    if (this.#inSample.size === 0 || this.#inSample.has(key) || hasMovedOn) {
      this.#context.beginSample(stamp);
      this.#inSample.clear();
      this.#sampleStamp = stamp;
      if (stamp >= 0) this.#hasDates ??= stamp > EARLIEST_DATE_MS;
    }
    this.#nextStamp = NaN;
    this.#inSample.add(key);
  }

  #count(card: CardSeries, row: Row, name: 'liveBytes' | 'reservedBytes', bytes: number): void {
    const { samples, warnings } = this.#context;
    if (!(bytes <= HIGHEST.bytes)) {
      warnings.tally('values-unreadable', samples.lineNumber);
      return;
    }
    samples.count(card, name, bytes);
    if (name === 'liveBytes' || this.#hasCardMemory) return;
    row.values[SLOT.memoryUsedBytes] = bytes;
    warnings.once(
      'memory-derived',
      "The log does not give the card's memory, so what the allocator reserved stands in for it, without the CUDA context and other processes.",
    );
  }
}
