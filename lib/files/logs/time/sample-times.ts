import type { DeviceEvent } from '../../../model/batch.js';
import { GpuscopeError } from '../../../model/errors.js';
import { median } from '../../../model/median.js';
import { ASSUMED_INTERVAL_MS, INTERVAL_ASSUMED } from '../../../model/note.js';
import type { LogWarnings } from '../warnings.js';
import { DAY_MS } from './date-text.js';

/** A step is a gap when it is this many times the usual one, both before and after it, and at least so long. */
const GAP_FACTOR = 5;
const LEAST_GAP_MS = 1000;
const NEIGHBOURS = 9;
/** More samples than this under one stamp mean that the clock has stopped. */
const MAX_EQUAL_STAMPS = 8192;
/** No machine is logged for ten years, so a longer span is a damaged date or a wrong unit. */
const LONGEST_SPAN_MS = 3653 * DAY_MS;
const RESOLUTIONS_MS = [60_000, 1000, 100, 10, 1];

interface TakenTimes {
  timeMs: Float64Array;
  gaps: DeviceEvent[];
}

/** Turns the stamps of a log's samples, which may repeat, step back or be missing, into rising times. */
export class SampleTimes {
  readonly #intervalMs: number | undefined;
  readonly #warnings: LogWarnings;
  /** Stamps are held until enough later ones show the usual step. Their line numbers are for messages. */
  readonly #stamps: number[] = [];
  readonly #lines: number[] = [];
  /** How many of the newest stamps are equal, and not yet spread out. */
  #equal = 0;
  #stoppedAt = NaN;
  #resolution = 0;
  #spreadMs = Infinity;
  readonly #recentSteps: number[] = [];
  #usualMs = NaN;
  #forward = 0;
  #backward = 0;
  #lastStamp = NaN;
  #firstMs = NaN;
  #lastMs = NaN;
  #offsetMs = 0;
  #startedAtZero = false;

  constructor(intervalMs: number | undefined, warnings: LogWarnings) {
    this.#intervalMs = intervalMs;
    this.#warnings = warnings;
  }

  /** How many samples `take` can give. */
  get ready(): number {
    return Math.max(0, this.#stamps.length - this.#equal - NEIGHBOURS);
  }

  /** Adds a sample, whose stamp is NaN if it has none. */
  push(stamp: number, lineNumber: number): void {
    const stamps = this.#stamps;
    if (stamp === this.#stoppedAt) stamp = NaN;
    if (this.#equal > 0 && stamp !== stamps[stamps.length - 1]) this.#spread(stamp);
    stamps.push(stamp);
    this.#lines.push(lineNumber);
    if (Number.isNaN(stamp)) return;
    while (stamp % (RESOLUTIONS_MS[this.#resolution] ?? NaN) > 0) this.#resolution++;
    if (++this.#equal >= MAX_EQUAL_STAMPS) this.stopWaiting();
  }

  /** Gives up on a clock that does not move: the samples under its stamp are treated as having none. */
  stopWaiting(): void {
    if (this.#equal < 2) return;
    this.#stoppedAt = this.#stamps.at(-1) ?? NaN;
    this.#stamps.fill(NaN, 1 - this.#equal);
    this.#equal = 0;
  }

  /** Gives the times of the oldest `count` samples; of all, when the log has ended. */
  take(count: number, last: boolean): TakenTimes {
    if (last) this.#spread(NaN);
    const taken: TakenTimes = { timeMs: new Float64Array(count), gaps: [] };
    for (let row = 0; row < count; row++) taken.timeMs[row] = this.#lastMs = this.#timeOf(row, taken);
    if (Number.isNaN(this.#firstMs)) this.#firstMs = taken.timeMs[0] ?? NaN;
    if (this.#lastMs - this.#firstMs > LONGEST_SPAN_MS) throw this.#absurdSpan(taken);
    this.#stamps.splice(0, count);
    this.#lines.splice(0, count);
    return taken;
  }

  /** A coarse clock gives several samples one stamp. They share the time until it next moves. */
  #spread(nextStamp: number): void {
    const count = this.#equal;
    this.#equal = 0;
    if (count < 2) return;
    const first = this.#stamps.length - count;
    const stamp = this.#stamps[first] ?? NaN;
    const spanMs = Math.min(
      RESOLUTIONS_MS[this.#resolution] ?? 1,
      nextStamp > stamp ? nextStamp - stamp : Infinity,
    );
    let stepMs = Math.min(spanMs / count, this.#intervalMs ?? Infinity);
    // The run ended before the clock moved again, so its last samples keep the earlier spacing.
    if (!(nextStamp - stamp <= spanMs)) stepMs = Math.min(stepMs, this.#spreadMs);
    else this.#spreadMs = stepMs;
    for (let at = 1; at < count; at++) this.#stamps[first + at] = stamp + at * stepMs;
  }

  #timeOf(row: number, { gaps }: TakenTimes): number {
    const stamp = this.#stamps[row] ?? NaN;
    if (Number.isNaN(stamp)) return this.#timeWithoutStamp(row);
    const steppedBack = stamp < this.#lastStamp;
    if (this.#startedAtZero && Number.isNaN(this.#lastStamp)) {
      // What went before had no clock. Its times are given out already, so these must follow on.
      const lengthMs = this.#intervalMs ?? ASSUMED_INTERVAL_MS;
      this.#warnings.once(
        'clock-started-late',
        'The log has no times at first. Those that come later were moved to follow on.',
      );
      this.#offsetMs = this.#lastMs + lengthMs - stamp;
    }
    this.#lastStamp = stamp;
    const timeMs = stamp + this.#offsetMs;
    if (Number.isNaN(this.#lastMs)) return timeMs;
    const stepMs = timeMs - this.#lastMs;
    if (stepMs <= 0) {
      const lengthMs = Math.max(0.01, this.#usualStepAt(row) || ASSUMED_INTERVAL_MS);
      if (steppedBack) {
        this.#noteStepBack(row);
        gaps.push({ timeMs: this.#lastMs + lengthMs, device: null, kind: 'gap', value: lengthMs });
      }
      this.#offsetMs = this.#lastMs + lengthMs - stamp;
      return this.#lastMs + lengthMs;
    }
    const isUsual = stepMs <= this.#usualMs * 2 && stepMs >= this.#usualMs / 2;
    if (!isUsual && stepMs >= LEAST_GAP_MS) {
      this.#usualMs = this.#usualStepAt(row);
      if (this.#usualMs > 0 && stepMs > this.#usualMs * GAP_FACTOR)
        gaps.push({ timeMs, device: null, kind: 'gap', value: stepMs });
    } else if (!isUsual) this.#usualMs = NaN;
    this.#recentSteps[this.#forward++ % NEIGHBOURS] = stepMs;
    return timeMs;
  }

  /** A sample without a stamp lies between its neighbours that have one, or else at the usual step. */
  #timeWithoutStamp(row: number): number {
    const ahead = this.#nextStamped(row);
    const nextMs = (this.#stamps[row + ahead] ?? NaN) + this.#offsetMs;
    const usualMs = this.#intervalMs ?? (this.#forward > 1 ? median(this.#recentSteps) : NaN);
    if (Number.isNaN(this.#lastMs)) {
      this.#startedAtZero = Number.isNaN(nextMs);
      const stepMs =
        usualMs || (!this.#startedAtZero && this.#usualStepAt(row + ahead)) || this.#assumeInterval();
      return this.#startedAtZero ? 0 : nextMs - ahead * stepMs;
    }
    const evenMs =
      Number.isNaN(this.#lastStamp) && this.#startedAtZero ? NaN : (nextMs - this.#lastMs) / (ahead + 1);
    if (!(evenMs > 0) || evenMs > usualMs) return this.#lastMs + (usualMs || this.#assumeInterval());
    this.#warnings.once(
      'times-assumed',
      'Some samples have no time of their own, and are placed evenly between those that do.',
    );
    return this.#lastMs + evenMs;
  }

  /** How many rows on the next stamp is; 0 if none is near. */
  #nextStamped(row: number): number {
    for (let ahead = 1; ahead <= NEIGHBOURS; ahead++)
      if ((this.#stamps[row + ahead] ?? NaN) >= 0) return ahead;
    return 0;
  }

  /** The longer of the usual steps before and after a row, so that a change of pace is no gap. 0 if unknown. */
  #usualStepAt(row: number): number {
    const next = this.#stamps.slice(row, row + NEIGHBOURS + 1);
    const after = next.slice(1).map((stamp, at) => stamp - (next[at] ?? NaN));
    const sides = [this.#recentSteps, after.filter((step) => step > 0)];
    const informative = sides.filter((steps) => steps.length > 2);
    return Math.max(
      ...(informative.length > 0 ? informative : [sides.flat()]).map((steps) => median(steps) || 0),
    );
  }

  #absurdSpan({ timeMs }: TakenTimes): GpuscopeError {
    const lineNumber = this.#lines[timeMs.findIndex((each) => each - this.#firstMs > LONGEST_SPAN_MS)] ?? 0;
    return new GpuscopeError(
      'BAD_INPUT',
      `Line ${lineNumber} is over ten years after the first reading. Mend its date, or give the unit of the times, as in --columns "elapsed=time [ms]".`,
    );
  }

  #noteStepBack(row: number): void {
    const lineNumber = this.#lines[row] ?? 0;
    this.#warnings.tally('clock-stepped-back', lineNumber);
    if (++this.#backward < 5 || this.#backward <= 2 * this.#forward) return;
    throw new GpuscopeError(
      'BAD_INPUT',
      `Time runs backwards up to line ${lineNumber}. Sort the rows by time, the oldest first.`,
    );
  }

  #assumeInterval(): number {
    this.#warnings.once(
      INTERVAL_ASSUMED,
      'The log does not say when each sample was taken, so they are assumed to be 1 s apart. Give the real interval with --interval.',
    );
    return ASSUMED_INTERVAL_MS;
  }
}
