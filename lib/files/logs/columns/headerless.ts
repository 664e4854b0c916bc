import { splitText, type Separator } from './cells.js';
import { parseDateLine } from '../time/date-line.js';
import { median } from '../../../model/median.js';
import { isUnknown, parseNumber } from './numbers.js';
import { parseStampCell, UNIX_TIME } from './stamps.js';
import type { Dimension } from '../units.js';

export interface Grid {
  separator: Separator;
  rows: string[][];
}

/** pmon's columns between the process type and the command, by their number. */
const PMON_COLUMNS = new Map([
  [1, 'fb'],
  [2, 'fb ccpm'],
  [4, 'sm mem enc dec'],
  [5, 'sm mem enc dec fb'],
  [6, 'sm mem enc dec jpg ofa'],
  [8, 'sm mem enc dec jpg ofa fb ccpm'],
]);

const NAMES_BY_UNIT: Partial<Record<Dimension, string[]>> = {
  percent: ['utilization.gpu', 'utilization.memory'],
  watts: ['power.draw', 'power.limit'],
  megahertz: ['clocks.sm', 'clocks.mem'],
  celsius: ['temperature.gpu'],
};

const NAMES_BY_SHAPE: [RegExp, string][] = [
  [UNIX_TIME, 'timestamp'],
  [/^GPU-[\da-f-]+$/, 'uuid'],
  [/^[\da-f]{4,8}:[\da-f]{2}:[\da-f]{2}\.\d$/i, 'pci.bus_id'],
  [/^0x[\da-f]{16}$/i, 'clocks_event_reasons.active'],
  [/^(?:NVIDIA|Tesla|GeForce|Quadro|TITAN|GRID|[AH]\d00)\b/i, 'gpu_name'],
  [/^[/.]|\\|^python|\.exe$/, 'process_name'],
];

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
    best = { separator: usual === 1 ? '\t' : separator, rows: rows.map((row) => row.slice(0, usual)) };
  }
  return best;
}

/** The total is the largest size, and does not move. Of two others, the one that starts lower is in use. */
function nameSizes(sizes: number[][]): string[] {
  const isTotal = (values: number[]): boolean =>
    sizes.length > 1 &&
    new Set(values.filter(Number.isFinite)).size <= Math.min(4, Math.ceil(values.length / 2)) &&
    sizes.every((other) => other.every((value, at) => !(value > (values[at] ?? NaN))));
  const totalAt = sizes.findLastIndex(isTotal);
  const [first = [], second = []] = sizes.filter((_, at) => at !== totalAt);
  const others = ['memory.used', 'memory.free'];
  if (totalAt === 0 && (second[0] ?? NaN) < (first[0] ?? NaN)) others.reverse();
  return sizes.map((_, at) => (at === totalAt ? 'memory.total' : (others.shift() ?? '-')));
}

function mostly(cells: string[] = [], test: (cell: string) => unknown): boolean {
  const known = cells.filter((cell) => !isUnknown(cell)).slice(0, 40);
  return known.filter(test).length > known.length * 0.8;
}

function nameByShape(cells: string[] | undefined): string | undefined {
  if (mostly(cells, parseStampCell)) return 'timestamp';
  return NAMES_BY_SHAPE.find(([shape]) => mostly(cells, (cell) => shape.test(cell)))?.[1];
}

function pmonNames(columns: string[][]): string[] | null {
  const typeAt = columns.findIndex((cells) => mostly(cells, (cell) => /^(C|G|C\+G)$/.test(cell)));
  const readings = PMON_COLUMNS.get(columns.length - typeAt - 2);
  if (typeAt < 2 || typeAt > 4 || !readings) return null;
  if (!columns.slice(0, typeAt - 2).every((cells) => mostly(cells, parseStampCell))) return null;
  return [...['date', 'time'].slice(4 - typeAt), 'gpu', 'pid', 'type', ...readings.split(' '), 'command'];
}

function countsCards(cells: string[]): boolean {
  const counting = cells.filter((cell, row) => cell === '0' || Number(cell) === Number(cells[row - 1]) + 1);
  return counting.length >= cells.length * 0.9 && cells.every((cell) => Number(cell) < 64);
}

/** Guesses column names from the cells' shapes and units, with `-` for no hint. Null if nothing suggests a GPU. */
export function guessNames({ rows, separator }: Grid): string[] | null {
  const columns = (rows[0] ?? []).map((_, at) => rows.map((row) => row[at] ?? ''));
  const pmon = pmonNames(columns);
  if (pmon) return pmon;
  const numbers = columns.map((cells) => cells.map((cell) => parseNumber(cell, '.')));
  const dimensions = numbers.map((column) => column.find(Boolean)?.unit?.dimension);
  const sizeColumns = numbers.filter((_, at) => dimensions[at] === 'bytes');
  const sizes = nameSizes(
    sizeColumns.slice(0, 4).map((column) => column.map((number) => number?.value ?? NaN)),
  );
  const names = columns.map((cells, at) => {
    const dimension = dimensions[at];
    const before = dimensions.slice(0, at).filter(Boolean);
    if (dimension === 'bytes') return sizes.shift() ?? '-';
    if (dimension)
      return NAMES_BY_UNIT[dimension]?.[before.filter((each) => each === dimension).length] ?? '-';
    if (!mostly(cells, (cell) => /^\d{1,7}$/.test(cell))) return nameByShape(cells) ?? '-';
    const isPid =
      at === 0 &&
      columns.length === 2 &&
      dimensions[1] === 'bytes' &&
      mostly(cells, (cell) => Number(cell) > 100);
    if (isPid || nameByShape(columns[at + 1]) === 'process_name') return 'pid';
    return before.length === 0 && countsCards(cells) ? 'index' : '-';
  });
  // Among other words, a size could be anything: a total, a process's or another card's.
  const isProse = columns.some((cells, at) => {
    const isWord = names[at] === '-' && cells.some((cell) => /\p{L}/u.test(cell));
    if (isWord && cells.some((cell) => /\d ?MiB/.test(cell))) return true;
    return isWord && (separator === '|' || (separator === ' ' && !/^GPU \d+:?$/i.test(cells[0] ?? '')));
  });
  if (isProse) return null;
  // nvidia-smi puts a space before each unit, as little else does.
  const hasItsUnits = rows.some((row) => row.some((cell) => /\d ?MiB$|\d [%W]$/i.test(cell)));
  return hasItsUnits || names.includes('uuid') || names.includes('gpu_name') ? names : null;
}
