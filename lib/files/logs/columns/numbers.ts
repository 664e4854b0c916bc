import { CellMemo } from './cell-memo.js';
import { unitNamed, type Dimension, type Unit } from '../units.js';

/** What a cell gives in place of a number. No reading is negative, so these cannot be mistaken for one. */
export const UNREADABLE = -1;
export const CARD_LOST = -2;

export type DecimalMark = '.' | ',';

const UNKNOWN =
  /^(?:|-+|n\/?a|nan|<na>|null|none|nil|unknown|not (?:supported|available|found)|err!|error|[+-]?inf(?:inity)?|#.*[!?]|#n\/a|\[[a-z/ ]+\])$/i;
const NUMBER = /^\+?(\d[\d.,' ]*?|[.,]\d+)(e[+-]?\d{1,3})? ?(%|°?[a-z]{1,9})?$/i;

/** Whether a cell is one of the ways to write "no value", such as `[N/A]` or `-`. */
export function isUnknown(text: string): boolean {
  return UNKNOWN.test(text);
}

/** A number with any digit grouping, and the unit after it. */
export function parseNumber(
  text: string,
  mark: DecimalMark,
): { value: number; unit: Unit | undefined } | null {
  if (text.length > 64 || /^[a-z]/i.test(text)) return null;
  if (/^\d+$/.test(text)) return { value: Number(text), unit: undefined };
  // Of `120MiB / 8192MiB` or `120/8192 MiB`, the first is the reading.
  const plain = text
    .normalize('NFKC')
    .replace(/(?<=[MG]i?B) ?\/ ?[\d.]+ ?[MG]i?B$/, '')
    .replace(/^([\d.]+) ?\/ ?[\d.]+(?= ?[MG]i?B$)/, '$1');
  if (/^0x[\da-f]{1,16}$/i.test(plain)) return { value: Number(plain), unit: undefined };
  const [, digits, exponent = '', unitName] = NUMBER.exec(plain) ?? [];
  const unit = unitNamed(unitName ?? '');
  if (digits === undefined || (unitName !== undefined && !unit)) return null;
  // The other mark is a decimal one too, unless it stands between groups of three.
  const [whole = '', fraction = '', ...more] = digits.split(
    digits.includes(mark) || isGrouped(digits) ? mark : /[.,]/,
  );
  if (more.length > 0 || /\D/.test(fraction) || (/\D/.test(whole) && !isGrouped(whole))) return null;
  return { value: Number(`${whole.replace(/\D/g, '')}.${fraction}0${exponent}`), unit };
}

function isGrouped(digits: string): boolean {
  return /^[1-9]\d{0,2}(?:[.,' ]\d{3})+$/.test(digits);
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
