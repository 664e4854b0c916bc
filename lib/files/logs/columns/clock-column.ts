import { GpuscopeError } from '../../../model/errors.js';
import { median } from '../../../model/median.js';
import { DAY_MS } from '../time/date-text.js';
import { parseStampCell } from '../time/stamp-text.js';
import { parseNumber, type DecimalMark } from '../vocabulary/values.js';
import { quote } from '../warnings.js';
import type { Assume, Column } from './column.js';
import type { ClockColumn } from './stamp-reader.js';

const SPREADSHEET_ORIGIN_MS = -25_569 * DAY_MS;

function numericClock(column: Column, mark: DecimalMark, assume: Assume): ClockColumn | null {
  const { at, name, known, numbers: values } = column;
  const steps = values.slice(1).map((value, row) => value - (values[row] ?? 0));
  const rises = steps.filter((step) => step > 0);
  const falls = steps.filter((step) => step < 0);
  // A column that goes up and down holds durations.
  const wanders = Math.min(rises.length, falls.length) > 1 + steps.length / 8;
  if (values.length < known.length / 2 || wanders) return null;
  const middle = median(values);
  const unixScale = [1000, 1, 1e-3, 1e-6].find((scale) => middle * scale > 1e12 && middle * scale < 4e12);
  const scale = unixScale ?? (column.unit ?? parseNumber(known[0] ?? '', mark)?.unit)?.scale;
  if (scale) return { kind: 'number', at, scale, originMs: 0 };
  if (column.vague) return null;
  // Days since 1900, between the years 2000 and 2100.
  if (middle > 36_500 && middle < 73_000 && median(rises) < 0.1) {
    return { kind: 'number', at, scale: DAY_MS, originMs: SPREADSHEET_ORIGIN_MS };
  }
  if (median(rises) * 1000 > DAY_MS) {
    throw new GpuscopeError(
      'BAD_INPUT',
      `Column ${quote(name)} has no unit, and in seconds its rows would be days apart. Give the unit, as in --columns ${quote(`${name}=time [ns]`)}.`,
    );
  }
  assume(
    'unit-assumed',
    `Column ${quote(name)} has no unit, and is read as seconds. Give another with --columns ${quote(`${name}=time [ms]`)}.`,
  );
  return { kind: 'number', at, scale: 1000, originMs: 0 };
}

/** The best of a layout's time columns: a date and time, then a time of day, then a number. */
export function chooseClock(columns: Column[], mark: DecimalMark, assume: Assume): ClockColumn | null {
  const candidates = columns
    .filter(({ role }) => role === 'time')
    .map((column) => {
      const cells = column.known.slice(0, 9);
      const texts = cells.flatMap((cell) => parseStampCell(cell) ?? []);
      const hasDate = texts.filter(({ date }) => date).length > cells.length / 2;
      const hasTime = texts.filter(({ timeMs }) => !Number.isNaN(timeMs)).length > cells.length / 2;
      return { column, hasDate, hasTime };
    });
  const full = candidates.find(({ hasDate, hasTime }) => hasDate && hasTime);
  if (full) return { kind: 'text', at: full.column.at, dateAt: null };
  const timeOfDay = candidates.find(({ hasTime }) => hasTime);
  const dateAt = candidates.find(({ hasDate }) => hasDate)?.column.at ?? null;
  const { name = '', known = [] } = timeOfDay?.column ?? {};
  if (dateAt === null && /^0?0:\d\d$/.test(known[0] ?? '')) {
    assume(
      'unit-assumed',
      `Column ${quote(name)} is read as hours and minutes. If it is minutes and seconds, leave it out with --columns ${quote(`${name}=-`)}, and give --interval.`,
    );
  }
  if (timeOfDay) return { kind: 'text', at: timeOfDay.column.at, dateAt };
  // A header that has no rows yet is one of nvidia-smi's.
  const hasRows = columns.some(({ known }) => known.length > 0);
  for (const { column, hasDate } of candidates) {
    if (!hasRows) return { kind: 'text', at: column.at, dateAt: null };
    const clock = hasDate || column.known.length === 0 ? null : numericClock(column, mark, assume);
    if (clock) return clock;
  }
  const unread = candidates.find(({ column }) => !column.vague)?.column.name;
  if (unread)
    assume(
      'column-ignored',
      `Column ${quote(unread)} does not hold times that can be read, and is left out.`,
    );
  return null;
}
