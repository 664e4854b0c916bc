import { printedUnit, type Unit } from './units.js';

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
  const unit = printedUnit(unitName);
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

/** A value such as `120 MiB` in gpuscope's own unit. NaN if it has no unit, or is no number. */
export function parseAmount(text = ''): number {
  const number = parseNumber(text, '.');
  return number?.unit ? number.value * number.unit.scale : NaN;
}

const INDEX = /^(?:(?:gpu|cuda|nvidia|card|device)[ :_#-]{0,2})?(\d{1,9})(?:[.,]0+)?$/i;

/** The card in `3`, `GPU 3` or `cuda:3`; -1 if there is none. */
export function parseIndex(text: string): number {
  return Number(INDEX.exec(text.normalize('NFKC'))?.[1] ?? -1);
}

/** A name or an id, of bounded length; null if it is unknown. */
export function labelOf(text: string): string | null {
  // gpuscope's own CSV guards text that a spreadsheet would take for a formula.
  return isUnknown(text) ? null : text.replace(/^'(?=['\s=+\-@＝＋－＠])/, '').slice(0, 255);
}
