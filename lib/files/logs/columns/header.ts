import { SEPARATORS, splitText, type Separator } from './cells.js';
import { translate, type Translation } from './dialects.js';
import { isReading, meaningOf, type Meaning } from '../meaning.js';
import { mentionsHost } from './roles.js';
import { unitNamed } from '../units.js';

export interface Header {
  names: string[];
  separator: Separator;
  /** Whether it is plainly one of nvidia-smi's, and so a header even with no rows under it. */
  certain: boolean;
  notes: Translation['notes'];
}

type Columns = readonly string[] | undefined;

const QUERY_FIELD = /^(?:[a-z_]+\.[a-z_.]+|used_(?:gpu_)?memory)(?: \[.{1,4}\])?$/i;
const PLAIN_NAME = /^[\w.]+(?: \[.{1,4}\])?$/;
const NUMBER = /^[\d.]{1,30} ?(?:%|[a-z]{0,3})$/i;
const SECOND_LINE = /^#\s*(?:Idx|YYYYMMDD|HH:MM:SS)\b|^ID(?: +(?:W|C|mJ|MHz|[KM]B\S*|%))*$/i;
/** Lines of nvidia-smi's table, which are no header even when something stands before them. */
const TABLE_HEADING =
  /Pwr:Usage\/Cap|Bus-Id +Disp|\|.*Process name +(?:GPU Memory|Usage)|Processes: +GPU Memory/;
const JSON_KEY = /^[\s[{]*"[^"]*" ?:/;
/** A quick test that rules out most prose. */
const HINT = /gpu|cuda|mem|vram|util|power|temp|clock|entity|energy|fb|sm|pwr|mib/i;

/** A line's cells as column names, without the `#` of dmon or the empty cells after the last name. */
export function splitNames(text: string, separator: Separator): string[] {
  const names = splitText(text.replace(/^#\s*/, ''), separator);
  while (names.at(-1) === '') names.pop();
  return names;
}

/** Applies the `old=new` entries of `columns`. The other names become the `usual` ones. */
function rename(names: string[], usual: string[], columns: Columns = []): string[] {
  const entries = columns.map((entry) => /^(.*)=(.*)$/s.exec(entry.trim()));
  const renamed = (name: string) => entries.find((entry) => entry?.[1]?.toLowerCase() === name.toLowerCase());
  return names.map((name, at) => renamed(name)?.[2]?.trim() ?? usual[at] ?? name);
}

/** The names in `columns`, if it lists every column in order. */
export function listedNames(columns: Columns): string[] | null {
  return columns && !columns.some((entry) => entry.includes('=')) ? columns.map((name) => name.trim()) : null;
}

/** Tells a GPU's log from a weather station's or a host's, which has a temperature or memory too. */
function isAboutGpu(names: string[], meanings: (Meaning | null)[]): boolean {
  if (!meanings.some(isReading)) return false;
  if (meanings.some((meaning) => meaning?.aboutGpu)) return true;
  return (
    !mentionsHost(names) &&
    names.some((name, at) => /mem|util|mib/i.test(name) && isReading(meanings[at] ?? null))
  );
}

/** The line as a header, if it names at least one of a GPU's readings and holds no number. */
export function parseHeader(text: string, columns: Columns): Header | null {
  if (
    SECOND_LINE.test(text) ||
    TABLE_HEADING.test(text) ||
    JSON_KEY.test(text) ||
    (!columns && !HINT.test(text))
  )
    return null;
  let best: Header | null = null;
  let bestScore = 0;
  for (const separator of SEPARATORS) {
    if (separator !== ',' && !text.includes(separator)) continue;
    const own = splitNames(text, separator);
    if (own.some((name) => NUMBER.test(name))) continue;
    const { names: usual, notes } = translate(own);
    const names = rename(own, usual, columns);
    const meanings = names.map(meaningOf);
    const score = meanings.filter(Boolean).length;
    if (score <= bestScore || !isAboutGpu(names, meanings)) continue;
    // Blanks separate names only where nothing else does, and the line is not one name as a whole.
    if (separator === ' ' && best) continue;
    bestScore = score;
    const certain =
      names.every((name) => PLAIN_NAME.test(name)) && names.some((name) => QUERY_FIELD.test(name));
    best = { names, separator, certain, notes };
  }
  const listed = listedNames(columns);
  return best && listed?.length === best.names.length ? { ...best, names: listed } : best;
}

/** The cells of a row of units, such as the second line of dmon's header; null if the line is not one. */
export function parseUnitsLine(text: string, separator: Separator): string[] | null {
  if (SECOND_LINE.test(text)) return [];
  if (/\d/.test(text)) return null;
  const cells = splitText(text, separator).map((cell) => cell.replace(/^[[(]|[\])]$/g, ''));
  const others = cells.filter((cell) => cell !== '' && !unitNamed(cell));
  if (!cells.some(unitNamed) || others.length > cells.length / 2) return null;
  return separator === ' ' ? [] : cells;
}
