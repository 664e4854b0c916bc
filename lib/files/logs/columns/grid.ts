import { median } from '../../../model/median.js';
import { parseDateLine, parseStampCell } from '../time/stamp-text.js';
import { isUnknown, parseNumber } from '../vocabulary/values.js';
import { splitText, type Separator } from './cells.js';

export interface Grid {
  separator: Separator;
  rows: string[][];
  /** The same cells, column by column. */
  columns: string[][];
}

/** The rows of numbers that most of these lines form, with `width` cells if that is given. */
export function findGrid(lines: string[], width?: number): Grid | null {
  let best: Grid | null = null;
  let bestScore = 0;
  const isDate = lines.map((line) => parseDateLine(line) !== null);
  // On a tie the earlier wins: a comma may be a decimal mark, and a blank may be inside a cell.
  for (const separator of ['\t', ';', '|', ', ', ',', ' '] as const) {
    if (separator !== '\t' && !lines.some((line) => line.includes(separator))) continue;
    const isValue = (cell: string): boolean => parseNumber(cell, '.') !== null;
    const numeric = lines
      .map((line) => splitText(line, separator))
      .filter(
        (row, at) =>
          row.some(isValue) &&
          !(separator === ' ' && isDate[at] && row.filter(isValue).length < row.length / 2),
      );
    // A script may stamp only the first card's row. The others then get an empty cell in that place.
    const stamped = numeric.filter(
      ([first = '']) => separator !== ' ' && first.includes(':') && parseStampCell(first),
    );
    const someStamped = stamped.length > Math.max(1, numeric.length / 20);
    const usual = width ?? median((someStamped ? stamped : numeric).map((row) => row.length));
    const rows = numeric
      .map((row) => (someStamped && row.length === usual - 1 && !row[0]?.includes(':') ? ['', ...row] : row))
      .filter((row) => row.length === usual || (row.length === usual + 1 && row.at(-1) === ''));
    // A separator that the lines lack gives one cell a line, so that counts for less.
    const score = rows.length * (usual > 1 || width === 1 ? 1 : 0.5) * (separator === ' ' ? 0.8 : 1);
    if (score <= bestScore * 1.1) continue;
    bestScore = score;
    const columns = Array.from({ length: usual }, (_, at) => rows.map((row) => row[at] ?? ''));
    best = { separator: usual === 1 ? '\t' : separator, rows, columns };
  }
  return best;
}

/** Whether most of a column's first cells pass a test. */
export function mostly(cells: string[] = [], test: (cell: string) => unknown): boolean {
  const known = cells.filter((cell) => !isUnknown(cell)).slice(0, 40);
  return known.filter(test).length > known.length * 0.8;
}
