import type { LogContext } from '../context.js';
import { Row } from '../samples/row.js';
import type { Grouping, RowGrouper } from './grouping.js';

const MOST_CLOSE_ROWS = 20;

interface HeldRow {
  row: Row;
  stamp: number;
  /** How many torn rows came just before it. */
  tornBefore: number;
}

/**
 * Groups rows that do not name their card, and so come in card order. A sample's rows are held until the next
 * sample starts, since only then is it clear whether one is missing.
 */
export class RoundRobinGrouper implements RowGrouper {
  readonly #context: LogContext;
  readonly #grouping: Grouping;
  /** The first `#count` are held; the rest wait to be used again. */
  readonly #held: HeldRow[] = [];
  #count = 0;
  /** Torn rows since the last whole one. */
  #torn = 0;
  /** Where a pause falls among the held rows: either the end of a short sample, or a slow driver. */
  #pauseAt = 0;
  #lastStamp = NaN;
  /** Until a header or a whole sample has come, the file may have begun in the middle of one. */
  #mayStartMidway = true;
  /** Where one card was expected: rises with each row that follows the last at once, and falls otherwise. */
  #closeRows = 0;

  constructor(grouping: Grouping, context: LogContext) {
    this.#grouping = grouping;
    this.#context = context;
  }

  add(row: Row, stamp: number): boolean {
    const { cards, pauseMs, blocksAreSamples, fixed } = this.#grouping;
    const { samples } = this.#context;
    if (cards === 1 && (fixed || !blocksAreSamples)) {
      if (Math.abs(stamp - this.#lastStamp) < this.#grouping.leastStepMs) this.#noteCloseRow();
      else if (this.#closeRows > 0) this.#closeRows--;
      this.#lastStamp = stamp;
      this.#context.beginSample(stamp);
      samples.write(samples.cardAt(0), row);
      return true;
    }
    if (blocksAreSamples) {
      if (!Number.isNaN(stamp) && this.#grouping.stampsOpenBlocks) this.openBlock();
      // A longer block shows a card that was missing before; one twice as long has lost its header.
      if (this.#count + 1 >= (fixed ? cards + 1 : 2 * cards)) this.#emit(cards);
    } else if (pauseMs === Infinity) this.#countRows();
    else if (Math.abs(stamp - this.#lastStamp) > pauseMs) this.#afterPause();
    else if (this.#count >= cards) this.#emit(this.#pauseAt || cards);
    this.#lastStamp = stamp;
    this.#hold(row, Number.isNaN(stamp) ? this.#context.takeDate() : stamp);
    return true;
  }

  openBlock(): void {
    if (this.#grouping.blocksAreSamples) this.finish();
    this.#mayStartMidway &&= this.#count > 0;
  }

  skipRow(): void {
    this.#torn++;
  }

  finish(): void {
    if (this.#count !== this.#grouping.cards && this.#pauseAt > 0) this.#emit(this.#pauseAt);
    if (this.#count > 0) this.#emit(this.#count);
    this.#torn = 0;
  }

  /** A run on more cards may have been appended. */
  #noteCloseRow(): void {
    const { warnings, samples } = this.#context;
    this.#closeRows += 2;
    if (this.#closeRows > MOST_CLOSE_ROWS) warnings.tally('cards-uncertain', samples.lineNumber);
  }

  /** With nothing to mark where samples start, a torn row counts as one card's row. */
  #countRows(): void {
    const { cards } = this.#grouping;
    if (this.#torn > 0) this.#context.warnings.tally('cards-uncertain', this.#context.samples.lineNumber);
    const used = this.#count + this.#tornAmong(this.#count);
    if (used + this.#torn < cards) return;
    const carried = (used + this.#torn) % cards;
    this.#torn = cards - used;
    if (this.#count > 0) this.#emit(this.#count);
    this.#torn = carried;
  }

  #afterPause(): void {
    if (this.#count !== this.#grouping.cards && this.#pauseAt > 0) this.#emit(this.#pauseAt);
    const missing = this.#grouping.cards - this.#count;
    if (missing <= 0) this.#emit(this.#count);
    else if (missing > this.#tornAmong(this.#count) + this.#torn) this.#pauseAt = this.#count;
    else {
      const carried = this.#torn - Math.max(0, missing - this.#tornAmong(this.#count));
      this.#torn -= carried;
      this.#emit(this.#count);
      this.#torn = carried;
    }
  }

  #tornAmong(count: number): number {
    let torn = 0;
    for (let at = 0; at < count; at++) torn += this.#held[at]?.tornBefore ?? 0;
    return torn;
  }

  #hold(row: Row, stamp: number): void {
    const held = (this.#held[this.#count++] ??= { row: new Row(), stamp, tornBefore: 0 });
    held.row.copy(row);
    held.stamp = stamp;
    held.tornBefore = this.#torn;
    this.#torn = 0;
  }

  /** Writes the first `count` held rows as one sample. */
  #emit(count: number): void {
    const { samples, warnings } = this.#context;
    const missing = this.#grouping.cards - count;
    const tornWithin = missing > 0 ? this.#tornAmong(count) : 0;
    const tornAfter = count < this.#count ? 0 : this.#torn;
    const explained = missing >= tornWithin && missing <= tornWithin + tornAfter;
    if (missing !== 0 && !explained) warnings.tally('cards-uncertain', samples.lineNumber);
    let index = missing > 0 && !explained && this.#mayStartMidway && count < this.#count ? missing : 0;
    samples.begin(this.#held[0]?.stamp ?? NaN);
    for (let at = 0; at < count; at++) {
      const held = this.#held[at];
      if (!held) break;
      if (missing > 0 && explained) index += held.tornBefore;
      samples.write(samples.cardAt(index++), held.row);
    }
    if (count < this.#count) this.#held.push(...this.#held.splice(0, count));
    this.#count -= count;
    this.#pauseAt = 0;
    this.#mayStartMidway = false;
  }
}
