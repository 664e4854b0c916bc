import { isQuantity, SLOT } from '../samples/row.js';
import { isUnknown, parseNumber } from '../vocabulary/values.js';
import { splitText } from './cells.js';
import type { ColumnReader } from './column-reader.js';

/** Judges a last line that has no line end: its writer may have been killed inside the last value. */
export function judgeLastLine(text: string, { layout, parser }: ColumnReader): 'whole' | 'doubtful' | 'cut' {
  const { columns, separator, width, mark, clock } = layout;
  const cell = splitText(text, separator)[width - 1];
  if (cell === undefined) return 'whole';
  if (clock?.at === width - 1) return cell.length < parser.stampLength - 1 ? 'cut' : 'whole';
  const column = columns.find(({ at }) => at === width - 1);
  if (!column || !isQuantity(column.role) || isUnknown(cell)) return 'whole';
  const number = parseNumber(cell, mark);
  if (!number) return 'cut';
  if (number.unit) return 'whole';
  const previous = (parser.rows.at(-1)?.values[SLOT[column.role]] ?? NaN) / (column.unit?.scale ?? 1);
  const digits = String(Math.floor(previous));
  if (Number.isNaN(previous) || cell.length >= digits.length) return 'whole';
  if (digits.startsWith(cell) && !column.known.slice(0, -1).includes(cell)) return 'cut';
  return column.role.endsWith('Bytes') && cell !== '0' ? 'doubtful' : 'whole';
}
