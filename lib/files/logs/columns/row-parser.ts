import { MAX_COLUMNS } from '../limits.js';
import { programName } from '../samples/program-name.js';
import { isQuantity, Row, SLOT, type Label } from '../samples/row.js';
import type { Calendar } from '../time/calendar.js';
import { dimensionOf, HIGHEST } from '../vocabulary/units.js';
import { isUnknown, labelOf, parseIndex, parseNumber } from '../vocabulary/values.js';
import { CARD_LOST, CellMemo, NumberReader, UNREADABLE } from './cell-readers.js';
import { Cells, isDigit, splitText } from './cells.js';
import type { Column, Layout } from './column.js';
import { StampReader } from './stamp-reader.js';

/** 1, 0, or NaN when unknown. */
function flagOf(text: string): number {
  if (/^(active|true|yes)$/i.test(text)) return 1;
  if (/^(not active|false|no)$/i.test(text)) return 0;
  return Math.sign(parseNumber(text, '.')?.value ?? NaN);
}

/** Reads lines of one layout into rows: one, or one for each card where cards have columns of their own. */
export class RowParser {
  readonly rows: Row[];
  /** The time of the last line read; NaN if it has none. */
  stamp = NaN;
  /** Whether some cell of that line could not be used. */
  flawed = false;
  simulated = false;
  readonly #cells = new Cells();
  readonly #layout: Layout;
  /** The columns whose values have a unit after them, if the last column is one. */
  readonly #unitColumns: number[];
  #lastHadUnit = false;
  #stampLength = 0;
  readonly #width: number;
  readonly #commandAt: number;
  readonly #stamps: StampReader | null;
  readonly #numbers: { at: number; row: Row; slot: number; highest: number; reader: NumberReader }[] = [];
  readonly #texts: { at: number; read: (bytes: Buffer, start: number, end: number) => void }[] = [];
  /** Whether `clockReasons` is built from a column for each reason. */
  #hasFlags = false;
  readonly #indices = new CellMemo(parseIndex);
  #indexAt = -1;

  constructor(layout: Layout, calendar: Calendar) {
    const { columns, clock, mark, width } = layout;
    this.#layout = layout;
    const withUnits = columns.filter(
      ({ role, known }) => isQuantity(role) && parseNumber(known[0] ?? '', mark)?.unit,
    );
    this.#unitColumns = withUnits.some(({ at }) => at === width - 1) ? withUnits.map(({ at }) => at) : [];
    this.#width = width;
    this.#commandAt = columns.find(({ role }) => role === 'processName')?.at ?? -1;
    this.#stamps = clock && new StampReader(clock, calendar, mark);
    const cards = [...new Set(columns.flatMap(({ card }) => card ?? []))].sort((a, b) => a - b);
    this.rows = (cards.length > 0 ? cards : [-1]).map((index) => new Row(index));
    for (const column of columns) {
      const row = this.rows[Math.max(0, cards.indexOf(column.card ?? -1))];
      if (row) this.#add(column, row, layout);
    }
  }

  #add({ at, role, unit, bit = 0, powerSource, card }: Column, row: Row, { mark, columns }: Layout): void {
    if (isQuantity(role)) {
      const dimension = dimensionOf(role);
      const reader = new NumberReader(dimension, unit?.scale ?? 1, mark);
      this.#numbers.push({ at, row, slot: SLOT[role], highest: HIGHEST[dimension], reader });
      if (powerSource) row.powerSource = powerSource;
    } else if (role === 'index') this.#indexAt = card === undefined ? at : -1;
    else if (role === 'simulated') this.#addText(at, flagOf, (flag) => (this.simulated ||= flag === 1));
    else if (role === 'reasonFlag') {
      if (columns.some((column) => column.role === 'clockReasons' && column.known.length > 0)) return;
      this.#hasFlags = true;
      this.#addText(at, flagOf, (flag) => {
        if (flag >= 0) row.values[SLOT.clockReasons] = (row.get('clockReasons') || 0) + flag * bit;
      });
    } else {
      const parse = role === 'processName' ? (text: string) => programName(labelOf(text) ?? '') : labelOf;
      this.#addText(at, parse, (label) => (row.labels[role as Label] = label));
    }
  }

  #addText<Value>(at: number, parse: (text: string) => Value, use: (value: Value) => void): void {
    const memo = new CellMemo(parse);
    this.#texts.push({ at, read: (bytes, start, end) => use(memo.get(bytes, start, end)) });
  }

  /** False if the line is not a row of this layout. */
  parse(bytes: Buffer, start: number, end: number): boolean {
    const cells = this.#cells;
    const { starts, ends } = cells;
    cells.split(bytes, start, end, this.#layout.separator);
    const unstamped = this.#layout.stampsOnlyFirstCard && cells.count === this.#width - 1;
    if (unstamped) {
      starts.copyWithin(1, 0, cells.count);
      ends.copyWithin(1, 0, cells.count);
    } else if (cells.count !== this.#width && !this.#fitWidth()) return false;

    if (this.#lostItsUnit(bytes) || !this.#readNumbers(bytes) || (unstamped && this.flawed)) return false;
    const row = this.rows[0];
    if (row && this.#indexAt >= 0) {
      const first = starts[this.#indexAt] ?? 0;
      const last = ends[this.#indexAt] ?? 0;
      const digit = (bytes[first] ?? 0) - 48;
      row.index = last - first === 1 && digit >>> 0 <= 9 ? digit : this.#indices.get(bytes, first, last);
      if (row.index < 0) return false;
    }
    this.stamp = this.#stamps && !unstamped ? this.#stamps.read(bytes, starts, ends) : NaN;
    if (this.#stamps && !unstamped && Number.isNaN(this.stamp)) return false;
    const clockAt = this.#layout.clock?.at ?? 0;
    this.#stampLength = (ends[clockAt] ?? 0) - (starts[clockAt] ?? 0);
    if (this.#hasFlags) for (const { values } of this.rows) values[SLOT.clockReasons] = NaN;
    for (const { at, read } of this.#texts) read(bytes, starts[at] ?? 0, ends[at] ?? 0);
    return true;
  }

  /** Judges a last line that has no line end: its writer may have been killed inside the last value. */
  judgeLastLine(text: string): 'whole' | 'doubtful' | 'cut' {
    const { columns, separator, width, mark, clock } = this.#layout;
    const cell = splitText(text, separator)[width - 1];
    if (cell === undefined) return 'whole';
    if (clock?.at === width - 1) return cell.length < this.#stampLength - 1 ? 'cut' : 'whole';
    const column = columns.find(({ at }) => at === width - 1);
    if (!column || !isQuantity(column.role) || isUnknown(cell)) return 'whole';
    const number = parseNumber(cell, mark);
    if (!number) return 'cut';
    if (number.unit) return 'whole';
    const previous = (this.rows.at(-1)?.get(column.role) ?? NaN) / (column.unit?.scale ?? 1);
    const digits = String(Math.floor(previous));
    if (Number.isNaN(previous) || cell.length >= digits.length) return 'whole';
    if (digits.startsWith(cell) && !column.known.slice(0, -1).includes(cell)) return 'cut';
    return column.role.endsWith('Bytes') && cell !== '0' ? 'doubtful' : 'whole';
  }

  /** Allows empty cells after the last column, and a command that holds the separator. */
  #fitWidth(): boolean {
    const { starts, ends, count } = this.#cells;
    if (count < this.#width || count > MAX_COLUMNS) return false;
    let filled = count;
    while (filled > this.#width && starts[filled - 1] === ends[filled - 1]) filled--;
    const surplus = filled - this.#width;
    const at = this.#commandAt;
    if (surplus === 0 || at < 0) return surplus === 0;
    // nvidia-smi's own commas have a space after them, so those in the middle of a row are a torn one's.
    for (let next = at + 1; next <= at + surplus && at < this.#width - 1; next++) {
      if (starts[next] !== (ends[next - 1] ?? 0) + 1) return false;
    }
    starts.copyWithin(at + 1, at + 1 + surplus, filled);
    ends.copyWithin(at, at + surplus, filled);
    return true;
  }

  /** A row that is torn inside its last number looks whole, but for the missing unit. */
  #lostItsUnit(bytes: Buffer): boolean {
    if (this.#unitColumns.length === 0) return false;
    const { starts, ends } = this.#cells;
    const hadUnit = this.#lastHadUnit;
    this.#lastHadUnit = !isDigit(bytes[(ends[this.#width - 1] ?? 0) - 1]);
    if (this.#lastHadUnit) return false;
    if (this.#unitColumns.length === 1) return hadUnit;
    return this.#unitColumns.some(
      (at) => isDigit(bytes[starts[at] ?? 0]) && !isDigit(bytes[(ends[at] ?? 0) - 1]),
    );
  }

  #readNumbers(bytes: Buffer): boolean {
    const { starts, ends } = this.#cells;
    let flaws = 0;
    let readings = 0;
    let filled = false;
    for (const row of this.rows) row.lost = false;
    for (const { at, row, slot, highest, reader } of this.#numbers) {
      let value = reader.read(bytes, starts[at] ?? 0, ends[at] ?? 0);
      if (value >= 0 && value <= highest) readings++;
      else {
        if (value === CARD_LOST) row.lost = true;
        else if (value === UNREADABLE || value > highest) flaws++;
        filled ||= starts[at] !== ends[at];
        value = NaN;
      }
      row.values[slot] = value;
    }
    this.flawed = flaws > 0;
    if (flaws > 0)
      return readings >= flaws && (this.#stamps !== null || this.#indexAt >= 0 || readings > flaws);
    return readings > 0 || filled || this.#stamps !== null;
  }
}
