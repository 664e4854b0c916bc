// What `nvidia-smi --query-gpu` and `--query-compute-apps` print with `--format=csv`.
import { mostly, type Grid } from '../columns/grid.js';
import { parseStampCell, UNIX_TIME } from '../time/stamp-text.js';
import { meaningOf } from '../vocabulary/meaning.js';
import type { Dimension } from '../vocabulary/units.js';
import { parseNumber } from '../vocabulary/values.js';
import type { RowFormat } from './format.js';

const QUERY_FIELD = /^(?:[a-z_]+\.[a-z_.]+|used_(?:gpu_)?memory)(?: \[.{1,4}\])?$/i;
const PLAIN_NAME = /^[\w.]+(?: \[.{1,4}\])?$/;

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

function nameByShape(cells: string[] | undefined): string | undefined {
  if (mostly(cells, parseStampCell)) return 'timestamp';
  return NAMES_BY_SHAPE.find(([shape]) => mostly(cells, (cell) => shape.test(cell)))?.[1];
}

function countsCards(cells: string[]): boolean {
  const counting = cells.filter((cell, row) => cell === '0' || Number(cell) === Number(cells[row - 1]) + 1);
  return counting.length >= cells.length * 0.9 && cells.every((cell) => Number(cell) < 64);
}

/** Guesses column names from the cells' shapes and units, with `-` for no hint. Null if nothing suggests a GPU. */
function guessNames({ rows, columns, separator }: Grid): string[] | null {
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
    // The comma in "used: 3,000 MiB" groups digits.
    const isCutNumber = (row: string[]): boolean =>
      /[\s:=][1-9]\d{0,2},\d{3}(?!\d)/.test(row.slice(at, at + 2).join());
    if (isWord && separator === ',' && rows.some(isCutNumber)) return true;
    return isWord && (separator === '|' || (separator === ' ' && !/^GPU \d+:?$/i.test(cells[0] ?? '')));
  });
  if (isProse) return null;
  // nvidia-smi puts a space before each unit, as little else does.
  const hasItsUnits = rows.some((row) => row.some((cell) => /\d ?MiB$|\d [%W]$/i.test(cell)));
  return hasItsUnits || names.includes('uuid') || names.includes('gpu_name') ? names : null;
}

export const smiCsv: RowFormat = {
  kind: 'rows',
  recognises: (names) =>
    names.every((name) => PLAIN_NAME.test(name)) &&
    names.some((name) => QUERY_FIELD.test(name) && meaningOf(name)?.aboutGpu),
  guessNames,
  isCertain: true,
  keepsPace: true,
};
