import type { RowFormat } from '../formats/format.js';
import { ROW_FORMATS } from '../formats/index.js';
import { ownTable } from '../formats/own-table.js';
import { hasName, isReading, meaningOf } from '../vocabulary/meaning.js';
import { unitNamed } from '../vocabulary/units.js';
import { SEPARATORS, splitText, type Separator } from './cells.js';
import type { Layout } from './column.js';

export interface Header {
  /** From the vocabulary. */
  names: string[];
  separator: Separator;
  format: RowFormat;
  assumptions: Layout['assumptions'];
}

type Columns = readonly string[] | undefined;

const NUMBER = /^[\d.]{1,30} ?(?:%|[a-z]{0,3})$/i;
/** Lines of nvidia-smi's table, which are no header even when something stands before them. */
const TABLE_HEADING =
  /Pwr:Usage\/Cap|Bus-Id +Disp|\|.*Process name +(?:GPU Memory|Usage)|Processes: +GPU Memory/;
const JSON_KEY = /^[\s[{]*"[^"]*" ?:/;
/** A quick test that rules out most prose. */
const HINT = /gpu|cuda|mem|vram|util|power|temp|clock|entity|energy|fb|sm|pwr|mib|alloc|reserv|liveBytes/i;

/** A line's cells as column names, without the `#` of dmon or the empty cells after the last name. */
export function splitNames(text: string, separator: Separator): string[] {
  const names = splitText(text.replace(/^#\s*/, ''), separator);
  while (names.at(-1) === '') names.pop();
  return names;
}

/** A Latin-1 file's accented letters are decoded as U+FFFD, which the user cannot be asked to type. */
function isSameName(given: string, name: string): boolean {
  const comparable = name.includes('\ufffd') ? given.replace(/[^ -~°]/g, '\ufffd') : given;
  return comparable.toLowerCase() === name.toLowerCase();
}

/** Applies the `old=new` entries of `columns`. The other names become the `usual` ones. */
function rename(names: string[], usual: string[], columns: Columns = []): string[] {
  const entries = columns.map((entry) => /^(.*)=(.*)$/s.exec(entry.trim()));
  const renamed = (name: string) => entries.find((entry) => entry && isSameName(entry[1] ?? '', name));
  return names.map((name, at) => renamed(name)?.[2]?.trim() ?? usual[at] ?? name);
}

/** The names in `columns`, if it lists every column in order. */
export function listedNames(columns: Columns): string[] | null {
  return columns && !columns.some((entry) => entry.includes('=')) ? columns.map((name) => name.trim()) : null;
}

function isUnitsLine(text: string): boolean {
  return ROW_FORMATS.some(({ unitsLine }) => unitsLine?.test(text));
}

/** The header that these names make, if they are a known format's and one of them is a reading. */
function headerOf(own: string[], separator: Separator, columns?: Columns): Header | null {
  const renamed = rename(own, own, columns);
  const format = ROW_FORMATS.find((each) => each.recognises(own) || (columns && each.recognises(renamed)));
  if (!format) return null;
  const assumptions: Layout['assumptions'] = [];
  const names = rename(
    own,
    format.translate?.(own, (...note) => void assumptions.push(note)) ?? own,
    columns,
  );
  return names.map(meaningOf).some(isReading) ? { names, separator, format, assumptions } : null;
}

/** A header of the names that the user listed, which need not mention the GPU. */
export function listedHeader(names: string[], separator: Separator): Header {
  return headerOf(names, separator) ?? { names, separator, format: ownTable, assumptions: [] };
}

/** The line as a header, if it names at least one of a GPU's readings and holds no number. */
export function parseHeader(text: string, columns?: Columns): Header | null {
  if (!(columns ?? HINT.test(text)) || isUnitsLine(text) || TABLE_HEADING.test(text) || JSON_KEY.test(text))
    return null;
  const known = (header: Header | null): number => header?.names.filter(meaningOf).length ?? 0;
  let best: Header | null = null;
  for (const separator of SEPARATORS) {
    // Blanks separate names only where nothing else does, and the line is not one name as a whole.
    if ((separator !== ',' && !text.includes(separator)) || (separator === ' ' && best)) continue;
    const names = splitNames(text, separator);
    const header = hasName(names, NUMBER) ? null : headerOf(names, separator, columns);
    if (known(header) > known(best)) best = header;
  }
  const listed = listedNames(columns);
  return best && listed?.length === best.names.length ? listedHeader(listed, best.separator) : best;
}

/** The cells of a row of units, such as the second line of dmon's header; null if the line is not one. */
export function parseUnitsLine(text: string, separator: Separator): string[] | null {
  if (isUnitsLine(text)) return [];
  if (/\d/.test(text)) return null;
  const cells = splitText(text, separator).map((cell) => cell.replace(/^[[(]|[\])]$/g, ''));
  const others = cells.filter((cell) => cell !== '' && !unitNamed(cell));
  if (!cells.some(unitNamed) || others.length > cells.length / 2) return null;
  return separator === ' ' ? [] : cells;
}
