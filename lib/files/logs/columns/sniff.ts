import { GpuscopeError } from '../../../model/errors.js';
import type { LogContext } from '../context.js';
import { ROW_FORMATS } from '../formats/index.js';
import { ownTable } from '../formats/own-table.js';
import { startsTable } from '../formats/smi-table.js';
import { checkLimit } from '../limits.js';
import { SLOT } from '../samples/row.js';
import { Calendar } from '../time/calendar.js';
import { parseDateLine, parseStampCell } from '../time/stamp-text.js';
import { isReading, meaningOf } from '../vocabulary/meaning.js';
import { isUnknown, parseNumber } from '../vocabulary/values.js';
import { quote } from '../warnings.js';
import { splitText } from './cells.js';
import { ColumnReader } from './column-reader.js';
import type { Layout } from './column.js';
import { findGrid, type Grid } from './grid.js';
import { inferGrouping, type SniffedRow } from './grouping.js';
import { listedHeader, listedNames, parseHeader, parseUnitsLine, type Header } from './header.js';
import { rowKeyOf } from './keyed-grouper.js';
import { planLayout } from './layout.js';
import { RowParser } from './row-parser.js';

/** A header counts only if a row comes within this many lines. */
const HEADER_REACH = 8;
const STEADIEST_FIRST = [
  SLOT.memoryUsedBytes,
  SLOT.memoryFreeBytes,
  SLOT.temperatureCelsius,
  SLOT.powerWatts,
];

function holdsData(cells: string[]): boolean {
  return cells.some((cell) => parseNumber(cell, '.') ?? /^\[(?:N\/A|Not Supported)\]$/i.test(cell));
}

/** The cells of those lines that could be rows under this header. */
function rowsUnder({ names, separator }: Header, lines: string[]): string[][] {
  const openEnded = meaningOf(names.at(-1) ?? '')?.role === 'processName';
  const fits = (cells: string[]): boolean =>
    cells.length >= names.length && (openEnded || cells.slice(names.length).every((cell) => cell === ''));
  // What `date` prints may have as many words as the header has names.
  const undated = separator === ' ' ? lines.filter((line) => !parseStampCell(line)) : lines;
  return undated.map((line) => splitText(line, separator)).filter((cells) => fits(cells) && holdsData(cells));
}

/** The ways in which rows may be cut up under one header. */
function spellingsOf(header: Header, line: string): Header[] {
  if (header.separator === ',') return [header, { ...header, separator: ', ' }];
  const joined =
    header.separator === ' ' && /^date time /i.test(header.names.join(' ')) && /^\S{10} \d\d:/.test(line);
  return joined ? [header, { ...header, names: header.names.slice(1) }] : [header];
}

/** Runs the first lines through a parser of their own, to see how rows fall into samples. */
function startReader(
  layout: Layout,
  lines: string[],
  headerText: string | null,
  context: LogContext,
): ColumnReader | null {
  const { clock, separator, width } = layout;
  const cells = lines.map((line) => splitText(line, separator));
  const clockAt = clock?.kind === 'text' ? (clock.dateAt ?? clock.at) : -1;
  const dates = lines.map((line, at) =>
    clock ? parseStampCell(cells[at]?.[clockAt] ?? '') : parseDateLine(line),
  );
  const calendar = new Calendar(context.options.dateOrder, null);
  for (const each of [calendar, context.calendar]) each.preview(dates);
  const short = cells.filter((row, at) => row.length === width - 1 && holdsData(row) && !dates[at]);
  layout.stampsOnlyFirstCard = clock?.at === 0 && short.length > 1 && short.length >= lines.length / 3;

  const parser = new RowParser(layout, calendar);
  const sniffed: SniffedRow[] = [];
  let opensBlock = true;
  lines.forEach((line, at) => {
    const bytes = Buffer.from(line);
    const [row] = parser.rows;
    if (!row || !parser.parse(bytes, 0, bytes.length)) {
      opensBlock ||= line === headerText || (!clock && Boolean(dates[at]));
      return;
    }
    const { index, values, labels } = row;
    sniffed.push({
      stamp: parser.stamp,
      key: [index, values[SLOT.pid], labels.uuid, labels.pciBusId, labels.serial, labels.host].join(),
      facts: [labels.name, values[SLOT.memoryTotalBytes]].join(),
      level: STEADIEST_FIRST.map((slot) => values[slot] ?? NaN).find((value) => value >= 0) ?? NaN,
      opensBlock: layout.stampsOnlyFirstCard ? parser.stamp >= 0 : opensBlock,
    });
    opensBlock = false;
  });
  if (sniffed.length === 0 && layout.columns.some(({ known }) => known.length > 0)) return null;
  layout.isPrinted ||= context.hasObjects && !clock;
  // A script logs several times in a step, which is no sign of several cards.
  const cards = context.options.cards ?? (layout.isPrinted || context.hasObjects ? 1 : undefined);
  return new ColumnReader(layout, inferGrouping(sniffed, rowKeyOf(layout) !== undefined, cards), context);
}

/** The lines under each appearance of a header, which is the first of them, and the dates in between. */
function linesUnder(header: Header, lines: Iterable<string>, columns?: readonly string[]): string[] {
  const own: string[] = [];
  let isUnder = true;
  let hasRow = false;
  for (const line of lines) {
    if (line === '') continue;
    if (own.length === 0 || line === own[0]) isUnder = true;
    else if (startsTable(line) || (isUnder && parseHeader(line, columns))) isUnder = false;
    else if (isUnder) hasRow ||= spellingsOf(header, line).some((each) => rowsUnder(each, [line]).length > 0);
    // Among blanks, a line of some other table may fit a header by chance, so a user's own has its rows right under it.
    const isAstray =
      header.format === ownTable &&
      header.separator === ' ' &&
      own.length > 0 &&
      /\d\D{0,40} \d/.test(line) &&
      !parseDateLine(line) &&
      line !== own[0];
    if (!hasRow && !header.format.isCertain && (!isUnder || isAstray || own.length > HEADER_REACH)) return [];
    if (isUnder || parseDateLine(line)) own.push(line);
  }
  return own;
}

/** A reader for the rows under a header, which is the first of `lines`. Null if no rows fit it. */
export function sniffHeader(
  header: Header,
  lines: Iterable<string>,
  context: LogContext,
): ColumnReader | null {
  checkLimit('columns', header.names.length, context.samples.lineNumber);
  const own = linesUnder(header, lines, context.options.columns);
  const [headerText = null, second = ''] = own;
  const { names, separator, rows } = spellingsOf(header, own.find((line) => /^\d/.test(line)) ?? '')
    .map((each) => ({ ...each, rows: rowsUnder(each, own) }))
    .reduce((best, each) => (each.rows.length > best.rows.length ? each : best));
  // A torn header has rows under it that do not fit; a query that found no process has none.
  const isBare =
    header.format.isCertain &&
    own.every((line) => line === headerText || parseDateLine(line) !== null || !/^\d|, /.test(line));
  if (rows.length === 0 && !isBare) return null;
  const units = parseUnitsLine(second, separator) ?? [];
  const withUnits = names.map((name, at) => (units[at] ? `${name} [${units[at]}]` : name));
  const layout = planLayout({ ...header, names: withUnits, separator }, rows);
  return layout && startReader(layout, own, headerText, context);
}

/** The names that some format would give the columns of these lines, provided that enough of them are its rows. */
function guessNames(grid: Grid | null, lines: string[]): string[] | undefined {
  if (!grid || grid.rows.length < lines.length / 4) return undefined;
  return ROW_FORMATS.map((format) => format.guessNames?.(grid)).find(Boolean) ?? undefined;
}

/** A reader for lines without a header, by the names given or else by their units. Null if they are no rows. */
export function sniffHeaderless(lines: string[], context: LogContext): ColumnReader | null {
  const listed = listedNames(context.options.columns);
  if (listed && !listed.map(meaningOf).some(isReading)) {
    throw new GpuscopeError(
      'BAD_OPTION',
      `None of the columns ${quote(listed.join())} is a reading that gpuscope knows. Use nvidia-smi's names, such as memory.used or utilization.gpu.`,
    );
  }
  const grid = findGrid(lines, listed?.length);
  const names = listed ?? guessNames(grid, lines);
  const layout = grid && names && planLayout(listedHeader(names, grid.separator), grid.rows);
  if (!layout) return null;
  if (!listed) {
    const message = `The log has no header. Judging by the values, its columns are ${names.join(',')}. Confirm or change that with --columns.`;
    layout.assumptions.unshift(['columns-assumed', message]);
  }
  return startReader(layout, lines, null, context);
}

/** Whether there are plainly rows of readings among these lines: under a tool's or a CSV's header, or with nvidia-smi's units. */
export function holdsRows(lines: string[]): boolean {
  const hasHeader = lines.some((line, at) => {
    const header = parseHeader(line);
    const [row] = header ? rowsUnder(header, linesUnder(header, lines.slice(at, at + 1 + HEADER_REACH))) : [];
    // Any words can pass for a header, but a row of prose is not mostly numbers.
    const values =
      row?.filter((cell) => isUnknown(cell) || (parseNumber(cell, '.') ?? parseStampCell(cell))) ?? [];
    return (
      row !== undefined &&
      (header?.format.isCertain === true || values.length >= Math.max(2, row.length / 2) || row.length === 1)
    );
  });
  return hasHeader || guessNames(findGrid(lines), lines) !== undefined;
}
