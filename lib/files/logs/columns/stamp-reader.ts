import type { Calendar } from '../time/calendar.js';
import { DAY_MS, midnightMs } from '../time/date-text.js';
import { parseStampCell } from '../time/stamp-text.js';
import { HIGHEST } from '../vocabulary/units.js';
import type { DecimalMark } from '../vocabulary/values.js';
import { CellMemo, NumberReader } from './cell-readers.js';
import { cellText } from './cells.js';

/** How a column gives the time. A number is multiplied by `scale`, and `originMs` is added. */
export type ClockColumn =
  | { kind: 'text'; at: number; dateAt: number | null }
  | { kind: 'number'; at: number; scale: number; originMs: number };

/** The value of two digits, or a negative number if they are not. */
function pair(bytes: Buffer, at: number): number {
  const tens = (bytes[at] ?? 0) - 48;
  const ones = (bytes[at + 1] ?? 0) - 48;
  return tens >>> 0 > 9 || ones >>> 0 > 9 ? -1e6 : tens * 10 + ones;
}

/** Reads each row's time. */
export class StampReader {
  readonly #column: ClockColumn;
  readonly #calendar: Calendar;
  readonly #numbers: NumberReader;
  readonly #texts = new CellMemo(parseStampCell);
  readonly #dates = new CellMemo(parseStampCell);
  #dayKey = -1;
  #dayMs = NaN;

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

  /** `2025/01/31 12:00:00.123` and its ISO twin, straight from the bytes. NaN for anything else. */
  #readYearFirst(bytes: Buffer, start: number, end: number): number {
    if (bytes[end - 1] === 90) end--;
    const length = end - start;
    if (length < 19 || length > 26 || bytes[start + 13] !== 58 || bytes[start + 16] !== 58) return NaN;
    const year = pair(bytes, start) * 100 + pair(bytes, start + 2);
    const month = pair(bytes, start + 5);
    const day = pair(bytes, start + 8);
    const hours = pair(bytes, start + 11);
    const minutes = pair(bytes, start + 14);
    const seconds = pair(bytes, start + 17);
    if ((year | month | day | hours | minutes | seconds) < 0 || hours > 23 || minutes > 59 || seconds > 59)
      return NaN;
    if (length > 19 && bytes[start + 19] !== 46) return NaN;
    let microseconds = 0;
    for (let at = start + 20; at < start + 26; at++) {
      const digit = at < end ? (bytes[at] ?? 0) - 48 : 0;
      if (digit >>> 0 > 9) return NaN;
      microseconds = microseconds * 10 + digit;
    }
    const dayKey = (year * 100 + month) * 100 + day;
    if (dayKey !== this.#dayKey) {
      this.#dayKey = dayKey;
      this.#dayMs = midnightMs(year, month, day);
    }
    return this.#dayMs + (((hours * 60 + minutes) * 60 + seconds) * 1000 + microseconds / 1000);
  }
}
