import type { Calendar } from '../time/calendar.js';
import { DAY_MS } from '../time/date-text.js';
import { parseStampCell } from '../time/stamp-text.js';
import { HIGHEST } from '../vocabulary/units.js';
import type { DecimalMark } from '../vocabulary/values.js';
import { CellMemo, NumberReader } from './cell-readers.js';
import { cellText, isDigit } from './cells.js';

/** How a column gives the time. A number is multiplied by `scale`, and `originMs` is added. */
export type ClockColumn =
  | { kind: 'text'; at: number; dateAt: number | null }
  | { kind: 'number'; at: number; scale: number; originMs: number };

/** nvidia-smi's stamp, or its ISO twin, up to the seconds. */
const MINUTE = /^\d{4}\D\d\d\D\d\d\D\d\d:\d\d:$/;
const MINUTE_BYTES = 17;
const LETTER_Z = 90;

/** Reads each row's time. */
export class StampReader {
  readonly #column: ClockColumn;
  readonly #calendar: Calendar;
  readonly #numbers: NumberReader;
  readonly #texts = new CellMemo(parseStampCell);
  readonly #dates = new CellMemo(parseStampCell);
  readonly #minutes = new CellMemo((text) => {
    const stamp = MINUTE.test(text) ? parseStampCell(`${text}00`) : null;
    return stamp?.date ? this.#calendar.stampOf(stamp) : NaN;
  });
  readonly #seconds = new NumberReader('time', 1e6, '.');

  constructor(column: ClockColumn, calendar: Calendar, mark: DecimalMark) {
    this.#column = column;
    this.#calendar = calendar;
    this.#numbers = new NumberReader('time', column.kind === 'number' ? column.scale : 1, mark);
  }

  /** NaN if the row's time cannot be read. */
  read(bytes: Buffer, starts: Int32Array, ends: Int32Array): number {
    const column = this.#column;
    const start = starts[column.at] ?? 0;
    const end = ends[column.at] ?? 0;
    if (column.kind === 'number') {
      const timeMs = this.#numbers.read(bytes, start, end);
      if (!(timeMs >= 0 && timeMs < HIGHEST.time)) return NaN;
      if (column.scale === 1) return timeMs;
      // Scaling leaves noise below a microsecond; a spreadsheet's days are good to a millisecond.
      return (
        column.originMs + (column.scale === DAY_MS ? Math.round(timeMs) : Math.round(timeMs * 1000) / 1000)
      );
    }
    const quick = this.#readYearFirst(bytes, start, end);
    if (!Number.isNaN(quick)) return quick;
    const text =
      end - start > 8 ? parseStampCell(cellText(bytes, start, end)) : this.#texts.get(bytes, start, end);
    if (!text || column.dateAt === null) return text ? this.#calendar.stampOf(text) : NaN;
    const date = this.#dates.get(bytes, starts[column.dateAt] ?? 0, ends[column.dateAt] ?? 0)?.date;
    return date ? this.#calendar.stampOf({ ...text, date }) : NaN;
  }

  /** Rows share their minute, so only the seconds of `2025/01/31 12:00:00.123` are read anew. NaN for other stamps. */
  #readYearFirst(bytes: Buffer, start: number, end: number): number {
    if (bytes[end - 1] === LETTER_Z) end--;
    const secondsAt = start + MINUTE_BYTES;
    if (end - secondsAt < 2 || !isDigit(bytes[end - 1])) return NaN;
    const minuteMs = this.#minutes.get(bytes, start, secondsAt);
    const microseconds = minuteMs >= 0 ? this.#seconds.read(bytes, secondsAt, end) : NaN;
    return microseconds >= 0 && microseconds < 60e6 ? minuteMs + Math.round(microseconds) / 1000 : NaN;
  }
}
