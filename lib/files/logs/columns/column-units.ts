import { GpuscopeError } from '../../../model/errors.js';
import { median } from '../../../model/median.js';
import { formatBytes, TIB } from '../../../model/units.js';
import { isCounter, isQuantity } from '../samples/row.js';
import { dimensionOf, likelyUnit, unitNamed } from '../vocabulary/units.js';
import { parseNumber, type DecimalMark } from '../vocabulary/values.js';
import { quote } from '../warnings.js';
import type { Separator } from './cells.js';
import type { Assume, Column, UnparsedColumn } from './column.js';

const WITH_MARK = /^\d[\d ]{0,30}[.,][\d.,]{1,30}(?:e[+-]?\d+)? ?[^\d:]{0,10}$/i;
/** `1,234` or `1.234`, which could be either a thousand or one. */
const MAYBE_GROUPED = /^[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?![\d.,e])/i;

export function findDecimalMark(
  columns: UnparsedColumn[],
  separator: Separator,
  assume: Assume,
): DecimalMark {
  const markedIn = (some: UnparsedColumn[]): string[] =>
    some.flatMap(({ known }) => known.filter((cell) => WITH_MARK.test(cell)));
  const readings = markedIn(columns.filter(({ role }) => isQuantity(role) || role === 'gpu'));
  // A spreadsheet leaves a time that it takes for text as it was, so times count only if no reading has a mark.
  const marked = readings.length > 0 ? readings : markedIn(columns.filter(({ role }) => role === 'time'));
  const informative = marked.filter((cell) => !MAYBE_GROUPED.test(cell));
  const commas = informative.filter((cell) => /,\d+(?![\d.,])/.test(cell));
  const [open] = marked;
  if (informative.length > 0 || open === undefined) return commas.length > informative.length / 2 ? ',' : '.';
  // Sizes in MiB are whole numbers, so a mark in one groups digits.
  const size = marked.find((cell) => /mi?b$/i.test(cell));
  if (size) return size.includes(',') ? '.' : ',';
  if (separator !== ';' && !open.includes(',')) return '.';
  const mark = separator === ';' ? ',' : '.';
  const value = parseNumber(open, mark)?.value ?? NaN;
  assume(
    'number-format-assumed',
    `${quote(open)} is read as ${value}. If that is wrong, save the file without digit grouping.`,
  );
  return mark;
}

/** Gives a unit to each column that lacks one, and says what was guessed about any column. */
export function resolveUnits(columns: Column[], assume: Assume): Column[] {
  // Sizes without a unit are all in the same one.
  const sizes = columns.filter(
    ({ role, unit }) => !unit && isQuantity(role) && dimensionOf(role) === 'bytes',
  );
  const hasTotal = sizes.some(({ role }) => role === 'memoryTotalBytes');
  const allSizes = sizes.flatMap(({ numbers }) => numbers);
  const sizeUnit = likelyUnit('bytes', allSizes, hasTotal);
  return columns.map((column) => {
    const { name, role, vague, usualUnit } = column;
    if (!isQuantity(role)) return column;
    const dimension = dimensionOf(role);
    const likely = dimension === 'bytes' ? sizeUnit : likelyUnit(dimension, column.numbers, false);
    const unit = column.unit ?? unitNamed(likely ?? '') ?? usualUnit;
    const isGuess = !column.unit && unit !== usualUnit;
    if (vague || isGuess) {
      const reading = isGuess ? `${role} [${likely ?? ''}]` : role;
      assume(
        vague ? 'column-assumed' : 'unit-assumed',
        `Column ${quote(name)} is read as ${reading}. Confirm or change that with --columns ${quote(`${name}=${reading}`)}.`,
      );
    }
    return { ...column, unit };
  });
}

/** No card comes near this. */
const ABSURD_BYTES = 2 * TIB;
/** From here on, a number is a driver's stand-in for "unknown", whatever its unit. */
const LEAST_STAND_IN = 2 ** 43;

/** Throws where most of a column's sizes cannot be, as when bytes stand under a name that says MiB. */
export function refuseAbsurdSizes(columns: Column[], mark: DecimalMark): void {
  const usualBytes = (column: Column | undefined): number =>
    median(
      (column?.known ?? []).flatMap((cell) => {
        const { value = Infinity, unit = column?.unit } = parseNumber(cell, mark) ?? {};
        return value < LEAST_STAND_IN ? value * (unit?.scale ?? 1) : [];
      }),
    );
  for (const column of columns.filter(({ role }) => role === 'memoryUsedBytes' || isCounter(role))) {
    const { name, role, card } = column;
    const usedBytes = usualBytes(column);
    const totalBytes = usualBytes(
      columns.find((each) => each.role === 'memoryTotalBytes' && each.card === card),
    );
    if (!(usedBytes > Math.min(ABSURD_BYTES, 2 * totalBytes || Infinity))) continue;
    throw new GpuscopeError(
      'BAD_INPUT',
      `Column ${quote(name)} would put ${formatBytes(usedBytes)} on a card, which it cannot hold. Give its real unit, as in --columns ${quote(`${name}=${isCounter(role) ? role : 'memory.used'} [B]`)}.`,
    );
  }
}
