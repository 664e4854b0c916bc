import { unitNamed, type Dimension, type Unit } from '../vocabulary/units.js';
import { isUnknown, parseNumber, type DecimalMark } from '../vocabulary/values.js';
import { cellText } from './cells.js';

/** What a cell gives in place of a number. No reading is negative, so these cannot be mistaken for one. */
export const UNREADABLE = -1;
export const CARD_LOST = -2;

const ENTRIES = 256;
const LONGEST_KEPT_BYTES = 256;

/** Remembers what recent cells meant, so that a name or an `[N/A]` on every row is decoded only once. */
export class CellMemo<Value> {
  readonly #compute: (text: string) => Value;
  readonly #entries = new Map<string, { key: string; value: Value }>();
  #last: { key: string; value: Value } | undefined;

  constructor(compute: (text: string) => Value) {
    this.#compute = compute;
  }

  get(bytes: Buffer, start: number, end: number): Value {
    if (this.#last && sameBytes(this.#last.key, bytes, start, end)) return this.#last.value;
    if (end - start > LONGEST_KEPT_BYTES) return this.#compute(cellText(bytes, start, end));
    const key = bytes.toString('latin1', start, end);
    if (this.#entries.size >= ENTRIES) this.#entries.clear();
    this.#last = this.#entries.get(key) ?? { key, value: this.#compute(cellText(bytes, start, end)) };
    this.#entries.set(key, this.#last);
    return this.#last.value;
  }
}

function sameBytes(key: string, bytes: Buffer, start: number, end: number): boolean {
  if (key.length !== end - start) return false;
  for (let at = 0; at < key.length; at++) if (key.charCodeAt(at) !== bytes[start + at]) return false;
  return true;
}

const POWERS_OF_TEN = Array.from({ length: 23 }, (_, power) => Number(`1e${power}`));
const EXACT_DIGITS = 15;

/** Reads a column of numbers into gpuscope's units. A unit in a cell overrules the column's. */
export class NumberReader {
  readonly #scale: number;
  readonly #mark: number;
  readonly #suffixScales: CellMemo<number>;
  readonly #oddCells: CellMemo<number>;

  constructor(dimension: Dimension, scale: number, mark: DecimalMark) {
    this.#scale = scale;
    this.#mark = mark.charCodeAt(0);
    const scaleOf = (unit: Unit | undefined): number => (unit?.dimension === dimension ? unit.scale : NaN);
    this.#suffixScales = new CellMemo((text) => scaleOf(unitNamed(text)));
    this.#oddCells = new CellMemo((text) => {
      if (/gpu is lost/i.test(text)) return CARD_LOST;
      if (isUnknown(text)) return NaN;
      const number = parseNumber(text, mark);
      const value = number ? number.value * (number.unit ? scaleOf(number.unit) : scale) : NaN;
      return Number.isNaN(value) ? UNREADABLE : value;
    });
  }

  /** NaN when the cell says that the value is unknown. */
  read(bytes: Buffer, start: number, end: number): number {
    let mantissa = 0;
    let markAt = -1;
    let at = start;
    for (; at < end; at++) {
      const byte = bytes[at] ?? 0;
      if (byte >= 48 && byte <= 57) mantissa = mantissa * 10 + (byte - 48);
      else if (byte === this.#mark && markAt < 0 && at > start) markAt = at;
      else break;
    }
    if (at === start) return this.#oddCells.get(bytes, start, end);
    const scale = at === end ? this.#scale : this.#suffixScales.get(bytes, at, end);
    if (Number.isNaN(scale)) return this.#oddCells.get(bytes, start, end);
    if (at - start > EXACT_DIGITS)
      return Number(bytes.toString('latin1', start, at).replace(',', '.')) * scale;
    return (markAt < 0 ? mantissa : mantissa / (POWERS_OF_TEN[at - markAt - 1] ?? NaN)) * scale;
  }
}
