/** Beyond this many items between two rows, the earliest stop waiting for the next row. */
const MAX_WAITING = 4096;

/** The order of things that happen at the same time. */
const RANKS = { event: 0, list: 1, phase: 2 };

/** `nextMs` and `nextRow` are those of the first row after the item: NaN and -1 when there is none. */
type Apply = (nextMs: number, nextRow: number) => void;

/**
 * Holds what falls between two rows until the second comes, which alone tells how to share the interval between
 * phases, and whether it was a gap.
 */
export class RowQueue {
  readonly #addRows: (timeMs: Float64Array, from: number, to: number) => void;
  readonly #waiting: { timeMs: number; rank: number; apply: Apply }[] = [];

  constructor(addRows: (timeMs: Float64Array, from: number, to: number) => void) {
    this.#addRows = addRows;
  }

  wait(timeMs: number, kind: keyof typeof RANKS, apply: Apply): void {
    const waiting = this.#waiting;
    const rank = RANKS[kind];
    const before = waiting.findLastIndex((item) => item.timeMs < timeMs || item.rank <= rank);
    if (before === waiting.length - 1) waiting.push({ timeMs, rank, apply });
    else waiting.splice(before + 1, 0, { timeMs, rank, apply });
    if (waiting.length >= MAX_WAITING) this.release(MAX_WAITING / 2);
  }

  rows(timeMs: Float64Array, from: number, to: number): void {
    let row = from;
    for (; row < to && this.#waiting.length > 0; row++) {
      const rowMs = timeMs[row] ?? NaN;
      const due = this.#waiting.findLastIndex((item) => item.timeMs < rowMs || item.rank === RANKS.event);
      if (due >= 0) this.release(due + 1, rowMs, row);
      this.#addRows(timeMs, row, row + 1);
    }
    if (row < to) this.#addRows(timeMs, row, to);
  }

  /** With no arguments: no row follows. */
  release(count = Infinity, nextMs = NaN, nextRow = -1): void {
    for (const { apply } of this.#waiting.splice(0, count)) apply(nextMs, nextRow);
  }
}
