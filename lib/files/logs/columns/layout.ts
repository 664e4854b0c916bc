import { isCounter } from '../samples/row.js';
import { isReading, meaningOf, mentionsHost, wordsOf } from '../vocabulary/meaning.js';
import { unitNamed } from '../vocabulary/units.js';
import { parseNumber } from '../vocabulary/values.js';
import { quote } from '../warnings.js';
import { chooseClock } from './clock-column.js';
import { findDecimalMark, refuseAbsurdSizes, resolveUnits } from './column-units.js';
import { hasRole, type Assume, type Column, type Layout } from './column.js';
import type { Header } from './header.js';
import { findColumns, resolveRoles } from './roles.js';

const HINTS = [
  [/mem|vram/i, 'memoryUsedBytes', 'processMemoryBytes', 'memory.used [MiB]'],
  [/util|gpu.*load/i, 'utilizationPercent', 'processUtilizationPercent', 'utilization.gpu'],
] as const;

const NO_MAIN_READING = /temp|coder|jpeg|ofa|clock|volt/i;

/** Points to a column that was not understood, where it may hold a main reading that the log otherwise lacks. */
function noteUnread(names: string[], columns: Column[], assume: Assume): void {
  for (const [hint, role, processRole, toolName] of HINTS) {
    if (hasRole(columns, role) || hasRole(columns, processRole)) continue;
    const name = names.find(
      (each) => hint.test(each) && !NO_MAIN_READING.test(each) && !mentionsHost([each]) && !meaningOf(each),
    );
    if (!name) continue;
    const isShare =
      role === 'memoryUsedBytes' && wordsOf(name).some((word) => unitNamed(word)?.dimension === 'percent');
    const cure = isShare
      ? 'It is a percentage, and no size: log the memory in MiB.'
      : `To read it, name it, as in --columns ${quote(`${name}=${toolName}`)}.`;
    assume('column-ignored', `Column ${quote(name)} is left out. ${cure}`);
  }
}

/** Works out what each column holds, from its name and from some rows. Null if none holds a reading. */
export function planLayout(header: Header, rows: string[][]): Layout | null {
  const { names, separator } = header;
  const assumptions = [...header.assumptions];
  const assume: Assume = (code, message) => void assumptions.push([code, message]);
  const unparsed = findColumns(names, rows);
  const mark = findDecimalMark(unparsed, separator, assume);
  const found = unparsed.map((column) => ({
    ...column,
    numbers: column.known.flatMap((cell) => parseNumber(cell, mark)?.value ?? []),
  }));
  const ranked = resolveRoles(found, names, mark, assume);
  const clock = chooseClock(ranked, mark, assume);
  const taken = new Set<string>();
  const best = ranked.filter(({ role, card, bit }) => {
    const key = [role, card, bit].join();
    return role !== 'time' && !taken.has(key) && taken.add(key);
  });
  // Beside columns for each card, one that names no card is a total or the host's.
  const numbered = best.filter((column) => column.card !== undefined && isReading(column));
  // But `temp_1` beside `gpu_util` is some other sensor.
  const isWide =
    new Set(numbered.map(({ role }) => role)).size > 1 ||
    numbered.some(({ aboutGpu }) => aboutGpu) ||
    (numbered.length > 0 && !best.some((column) => column.aboutGpu && isReading(column)));
  const chosen = best.filter(({ card, role }) => role === 'phase' || (card !== undefined) === isWide);
  const columns = resolveUnits(chosen, assume);
  if (!columns.some(isReading)) return null;
  refuseAbsurdSizes(columns, mark);
  const isPrinted = columns.some(({ role }) => isCounter(role)) && !hasRole(columns, 'memoryUsedBytes');
  if (!isPrinted) noteUnread(names, columns, assume);
  const { keepsPace = false } = header.format;
  return {
    separator,
    width: names.length,
    mark,
    columns,
    clock,
    assumptions,
    keepsPace,
    isPrinted,
    stampsOnlyFirstCard: false,
  };
}
