import { MAX_CARDS } from '../limits.js';
import { isCounter, isQuantity } from '../samples/row.js';
import { parseStampCell, UNIX_TIME } from '../time/stamp-text.js';
import { isReading, meaningOf, mentionsHost, RANK, withUnit, type Meaning } from '../vocabulary/meaning.js';
import type { Role } from '../vocabulary/names.js';
import { dimensionOf } from '../vocabulary/units.js';
import { isUnknown, parseIndex, parseNumber, type DecimalMark } from '../vocabulary/values.js';
import { quote } from '../warnings.js';
import { hasRole, type Assume, type Column, type UnparsedColumn } from './column.js';

const MOST_USUAL_CARDS = 64;

/** The columns whose name, or whose dates, mean something. */
export function findColumns(names: string[], rows: string[][]): UnparsedColumn[] {
  const seen = new Map<string, number>();
  const columns = names.flatMap((name, at) => {
    const known = rows.map((row) => row[at] ?? '').filter((cell) => !isUnknown(cell));
    const holdsDates =
      name !== '-' &&
      known.length > 0 &&
      known.slice(0, 3).every((cell) => parseStampCell(cell)?.date && cell.includes(':'));
    const holdsUnixTimes =
      /time|clock|stamp|[ _]at$/i.test(name) &&
      known.length > 0 &&
      known.every((cell) => UNIX_TIME.test(cell));
    const meaning =
      meaningOf(name) ?? (holdsDates || holdsUnixTimes ? { role: 'time' as const, rank: RANK.guess } : null);
    if (!meaning || (meaning.card ?? 0) >= MAX_CARDS) return [];
    const turn = seen.get(name) ?? 0;
    seen.set(name, turn + 1);
    return { ...meaning, at, name, known, turn };
  });
  // Where every reading's name comes again, each round is another card.
  const comesAgain = ({ name, card }: UnparsedColumn): boolean =>
    card === undefined && (seen.get(name) ?? 0) > 1;
  const sideBySide = columns.filter(isReading).every(comesAgain);
  return columns.map(({ turn, ...column }) =>
    sideBySide && comesAgain(column) ? { ...column, card: turn } : column,
  );
}

/** Whether values look like card indices: a few, each about as frequent as the rest. */
function areCardIndices(indices: number[]): boolean {
  const counts = new Map<number, number>();
  for (const index of indices) counts.set(index, (counts.get(index) ?? 0) + 1);
  const most = Math.max(...counts.values());
  const regular = [...counts].filter(
    ([index, count]) => index >= 0 && index < MOST_USUAL_CARDS && count >= most / 2,
  );
  const share = regular.reduce((sum, [, count]) => sum + count, 0) / indices.length;
  return share > 0.9 && (most > 1 || indices.every((index) => index < 16));
}

/** What a column called `index` or `gpu` says about the card, if anything. Undefined if it is a reading. */
function identifyingRole(column: Column, all: Column[]): Role | null | undefined {
  const { known, numbers } = column;
  const indices = known.map(parseIndex);
  if (known.some((cell) => /^(GPU|MIG)-[\da-f]{8}/i.test(cell))) return 'uuid';
  if (known.length > 0 && numbers.length === 0 && indices.every((index) => index < 0)) return 'name';
  if (column.role === 'index') {
    // A data frame's own index counts the rows, and goes on rising as time passes.
    const times = new Set(
      all.find(({ role }) => role === 'time')?.known.map((cell) => cell.replace(/[.,]\d{3}$/, '')),
    );
    const rises = indices.every((index, at) => index > (indices[at - 1] ?? -1));
    return rises && (indices.length > MOST_USUAL_CARDS || times.size > 2) ? null : 'index';
  }
  if (!all.some((other) => other !== column && isReading(other))) return undefined;
  // Beside a row's `id` or a worker's `rank`, it may still be the one that names the card.
  if (hasRole(all, 'index'))
    return hasRole(all, 'utilizationPercent') && areCardIndices(indices) ? 'index' : undefined;
  const isWhole = indices.filter((index) => index >= 0).length >= indices.length * 0.9;
  return isWhole && (hasRole(all, 'utilizationPercent') || hasRole(all, 'pid') || areCardIndices(indices))
    ? 'index'
    : undefined;
}

/** Resolves an ambiguous name by the cells under it. */
function meaningByCells(column: Column, all: Column[], mark: DecimalMark): Meaning | null {
  const { role, known, card } = column;
  const numbers = known.flatMap((cell) => parseNumber(cell, mark) ?? []);
  const unit = numbers[numbers.length >> 1]?.unit;
  if (role === 'index' || (role === 'gpu' && card === undefined && !unit)) {
    const found = identifyingRole(column, all);
    if (found !== undefined)
      return (
        found && (found === role ? column : { role: found, rank: found === 'index' ? RANK.gpu : RANK.guess })
      );
  }
  if (role !== 'gpu' || unit) return role === 'gpu' || isQuantity(role) ? withUnit(column, unit) : column;
  const isMemory = numbers.filter(({ value }) => value > 100).length > Math.min(1, numbers.length / 4);
  return { ...column, role: isMemory ? 'memoryUsedBytes' : 'utilizationPercent', vague: true };
}

/** Settles the names whose meaning depends on whether an allocator's figures stand beside them. */
function amongCounters(columns: Column[]): Column[] {
  const has = (role: Role): boolean => hasRole(columns, role);
  if (!has('liveBytes')) {
    // The driver reserves memory too, and the host caches.
    const isAlone = !has('memoryUsedBytes') && !has('memoryFreeBytes');
    return columns.filter(
      ({ role, aboutGpu, name }) =>
        role !== 'reservedBytes' || (isAlone && (aboutGpu || /reserv/i.test(name))),
    );
  }
  const isPaired = has('reservedBytes') || has('memoryReservedBytes');
  const namesGpu = columns.some(({ role, aboutGpu }) => isCounter(role) && aboutGpu);
  return columns.flatMap((column) => {
    const role =
      column.role === 'memoryReservedBytes' && !has('memoryUsedBytes') ? 'reservedBytes' : column.role;
    // An allocator's peak never falls.
    if (role === 'peakMemoryBytes') return [];
    // A plain "memory" beside `gpu_allocated` is the host's.
    if (role === 'memoryUsedBytes' && !column.aboutGpu) return namesGpu ? [] : { ...column, vague: true };
    return isPaired && isCounter(role) ? { ...column, role, aboutGpu: true, vague: false } : column;
  });
}

/** In a list of processes, memory and utilisation are the process's, unless it has columns of its own. */
function roleAmong({ role, name }: Column, all: Column[]): Role {
  if (!hasRole(all, 'pid')) return role === 'processMemoryBytes' ? 'memoryUsedBytes' : role;
  if (role === 'name' && !/gpu/i.test(name) && !hasRole(all, 'processName')) return 'processName';
  const describesCard = hasRole(all, 'processMemoryBytes') || hasRole(all, 'memoryTotalBytes');
  return role === 'memoryUsedBytes' && !describesCard ? 'processMemoryBytes' : role;
}

/** Whether values seldom fall from one of a card's rows to its next. Scripts also log each interval's energy. */
function isRunningTotal(values: number[]): boolean {
  if (values.length < 8) return true;
  for (let lag = 1; lag <= Math.min(MAX_CARDS, values.length / 2); lag++) {
    const steps = values.slice(lag).map((value, at) => value - (values[at] ?? NaN));
    const falls = steps.filter((step) => step < 0).length;
    if (steps.filter((step) => step > 0).length > 10 * falls) return true;
  }
  return false;
}

/** An idle card holds a few MiB. */
const MOST_IDLE_MIB = 10;

/** "Usage" is said of shares as often as of sizes, and only values over 100 or a total beside them tell which. */
function mayBeShare({ name, numbers }: Column, all: Column[]): boolean {
  if (!/usage/i.test(name) || hasRole(all, 'memoryTotalBytes')) return false;
  const isIdle = numbers.every((value) => Number.isInteger(value) && value <= MOST_IDLE_MIB);
  return !isIdle && numbers.every((value) => value <= 100);
}

/** Why a column's cells cannot be what its name says, if so. */
function misfitOf(column: Column, all: Column[]): string | null {
  const { role, rank, unit, name, known, numbers } = column;
  if (role === 'energyJoules' && rank >= RANK.gpu && !isRunningTotal(numbers))
    return 'is not a running total of energy, and is left out.';
  if (role === 'memoryUsedBytes' && !unit && mayBeShare(column, all))
    return `may be a percentage, and is left out. If it is a size, give its unit, as in --columns ${quote(`${name}=memory.used [GiB]`)}.`;
  return isQuantity(role) && numbers.length < known.length / 2
    ? 'does not hold numbers, and is left out.'
    : null;
}

/** Gives each column its final role, and sorts the best for each role first. */
export function resolveRoles(found: Column[], names: string[], mark: DecimalMark, assume: Assume): Column[] {
  const columns = amongCounters(found).flatMap((column): Column[] => {
    const { at, name, known, numbers } = column;
    const meaning = meaningByCells(column, found, mark);
    if (!meaning) return [];
    const resolved = { ...meaning, at, name, known, numbers };
    const misfit = misfitOf(resolved, found);
    if (misfit) assume('column-ignored', `Column ${quote(name)} ${misfit}`);
    return misfit ? [] : [resolved];
  });
  const isSize = ({ role }: Column): boolean => isQuantity(role) && dimensionOf(role) === 'bytes';
  const besideHost = mentionsHost(names);
  const hasGpuSizes = columns.some((column) => isSize(column) && column.aboutGpu);
  const namesGpu = columns.some((column) => isReading(column) && column.rank >= RANK.gpu && column.aboutGpu);
  // A plain "memory" is the card's where each card has a row, or the host's memory has a column of its own.
  const isCards =
    hasRole(columns, 'index') ||
    hasRole(columns, 'uuid') ||
    names.some(
      (name) => mentionsHost([name]) && /mem|ram|rss/i.test(name) && !/virtual|swap|vms/i.test(name),
    );
  return columns
    .flatMap((column) => {
      const mayBeHosts = besideHost && isSize(column) && !column.aboutGpu;
      if (mayBeHosts && hasGpuSizes) return [];
      if (mayBeHosts && namesGpu && !isCards) {
        assume(
          'column-ignored',
          `Column ${quote(column.name)} may be the host's memory, and is left out. If it is the card's, say so with --columns ${quote(`${column.name}=gpu ${column.name}`)}.`,
        );
        return [];
      }
      return { ...column, role: roleAmong(column, columns), vague: mayBeHosts || (column.vague ?? false) };
    })
    .sort((a, b) => Number(a.known.length === 0) - Number(b.known.length === 0) || a.rank - b.rank);
}
