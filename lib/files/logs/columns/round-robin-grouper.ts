import type { LogContext } from '../context.js';
import { Row } from '../samples/row.js';
import type { Grouping, RowGrouper } from './grouping.js';

/** Null for a torn row, which may have been a card's. */
type Turn = { row: Row; stamp: number } | null;

/**
 * Groups rows that do not name their card, and so come in card order. A burst of rows is held until it ends, since only
 * then is it clear whether one is missing.
 */
export class RoundRobinGrouper implements RowGrouper {
  readonly #context: LogContext;
  readonly #grouping: Grouping;
  readonly #burst: Turn[] = [];
  /** The burst before, if it was short: either a short sample, or the start of one in which the driver stalled. */
  #short: Turn[] = [];
  #torn = 0;
  #lastStamp = NaN;
  /** Until a header or a whole sample has come, the file may have begun in the middle of one. */
  #mayStartMidway = true;
  readonly #spareRows: Row[] = [];

  constructor(grouping: Grouping, context: LogContext) {
    this.#grouping = grouping;
    this.#context = context;
  }

  add(row: Row, stamp: number): boolean {
    const { cards, starts, pauseMs } = this.#grouping;
    const { samples, warnings } = this.#context;
    if (starts === 'row') {
      this.#context.beginSample(stamp);
      samples.write(samples.cardAt(0), row);
      return true;
    }
    if (starts === 'pause' && Math.abs(stamp - this.#lastStamp) > pauseMs) this.#endBurst();
    if (starts === 'count' && this.#torn > 0) warnings.tally('cards-uncertain', samples.lineNumber);
    for (; this.#torn > 0; this.#torn--) this.#burst.push(null);
    const copy = this.#spareRows.pop() ?? new Row();
    copy.copy(row);
    this.#burst.push({ row: copy, stamp: Number.isNaN(stamp) ? this.#context.takeDate() : stamp });
    this.#lastStamp = stamp;
    // A longer burst shows a card that was missing before. One twice as long has lost its header or its pause.
    const most = starts === 'count' ? cards : 2 * cards;
    while (this.#burst.length >= most) {
      this.#write(this.#short.splice(0));
      this.#write(this.#burst.splice(0, cards));
    }
    return true;
  }

  openBlock(): void {
    if (this.#grouping.starts === 'block') this.finish();
    this.#mayStartMidway &&= this.#burst.length > 0;
  }

  skipRow(): void {
    this.#torn = Math.min(this.#torn + 1, this.#grouping.cards - 1);
  }

  finish(): void {
    this.#endBurst();
    this.#mayStartMidway = false;
    this.#write(this.#short.splice(0));
    this.#torn = 0;
  }

  #endBurst(): void {
    const { cards } = this.#grouping;
    const short = this.#short.splice(0);
    const burst = this.#burst.splice(0);
    if (short.length + burst.length === cards) this.#write(short.concat(burst));
    else {
      this.#write(short);
      if (burst.length < cards) this.#short = burst;
      else this.#write(burst);
    }
  }

  /** Torn rows keep their places only where that makes the sample whole. */
  #write(burst: Turn[]): void {
    const { samples, warnings } = this.#context;
    const { cards } = this.#grouping;
    const first = burst.find(Boolean);
    if (!first) return;
    const turns = burst.length === cards ? burst : burst.filter(Boolean);
    if (turns.length !== cards) warnings.tally('cards-uncertain', samples.lineNumber);
    const firstIndex = this.#mayStartMidway ? Math.max(0, cards - turns.length) : 0;
    this.#mayStartMidway = false;
    samples.begin(first.stamp);
    turns.forEach((turn, at) => {
      if (!turn) return;
      samples.write(samples.cardAt(firstIndex + at), turn.row);
      this.#spareRows.push(turn.row);
    });
  }
}
