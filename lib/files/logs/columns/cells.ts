import { MAX_COLUMNS } from '../limits.js';
import { plainText } from '../lines/plain-text.js';
import { unitNamed } from '../vocabulary/units.js';

/** A space stands for any run of blanks. */
export const SEPARATORS = [',', '\t', ';', '|', ' '] as const;
/** `', '` is a comma that is not between two digits, where it would be a decimal mark. */
export type Separator = (typeof SEPARATORS)[number] | ', ';

const SPACE = 32;
const QUOTE = 34;

export function isDigit(byte = 0): boolean {
  return byte >= 48 && byte <= 57;
}

/** Finds the cells of a line, trimmed and unquoted, without copying them. */
export class Cells {
  readonly starts = new Int32Array(MAX_COLUMNS + 1);
  readonly ends = new Int32Array(MAX_COLUMNS + 1);
  /** Above `MAX_COLUMNS` if there are more than that. */
  count = 0;

  split(bytes: Buffer, start: number, end: number, separatorText: Separator): void {
    const separator = separatorText.charCodeAt(0);
    if (separator === SPACE) {
      this.#splitAtBlanks(bytes, start, end);
      return;
    }
    const { starts, ends } = this;
    const skipsDecimals = separatorText.length > 1;
    let count = 0;
    for (let at = start; at <= end && count <= MAX_COLUMNS; at++) {
      while (at < end && (bytes[at] ?? 0) <= SPACE && bytes[at] !== separator) at++;
      let first = at;
      let last = -1;
      if (at < end && bytes[at] === QUOTE) {
        for (at++; at < end && last < 0; at++) {
          if (bytes[at] !== QUOTE) continue;
          if (at + 1 < end && bytes[at + 1] === QUOTE) at++;
          else last = at;
        }
        if (last >= 0) first++;
      }
      while (at < end && bytes[at] !== separator) at++;
      while (skipsDecimals && at + 1 < end && isDigit(bytes[at - 1]) && isDigit(bytes[at + 1])) {
        for (at++; at < end && bytes[at] !== separator;) at++;
      }
      if (last < 0) last = at;
      while (first < last && (bytes[first] ?? 0) <= SPACE) first++;
      while (last > first && (bytes[last - 1] ?? 0) <= SPACE) last--;
      starts[count] = first;
      ends[count++] = last;
    }
    this.count = count;
  }

  /** Keeps `12 MiB`, `GPU 0` and `2025-01-31 12:00:00` each in one cell. */
  #splitAtBlanks(bytes: Buffer, start: number, end: number): void {
    const { starts, ends } = this;
    let count = 0;
    for (let at = start; count <= MAX_COLUMNS;) {
      while (at < end && (bytes[at] ?? 0) <= SPACE) at++;
      if (at === end) break;
      const first = at;
      while (at < end && (bytes[at] ?? 0) > SPACE) at++;
      const follows = count > 0 && ends[count - 1] === first - 1;
      if (!follows || !continues(bytes, starts[count - 1] ?? 0, first, at)) starts[count++] = first;
      ends[count - 1] = at;
    }
    this.count = count;
  }
}

function continues(bytes: Buffer, previous: number, start: number, end: number): boolean {
  if (isDigit(bytes[start])) {
    if (start - previous === 4) return bytes.toString('latin1', previous, start).toUpperCase() === 'GPU ';
    return start - previous === 11 && bytes[start + 2] === 58 && isDigit(bytes[previous]);
  }
  if (bytes[start] === 91 || bytes[start] === 40) return !isDigit(bytes[start - 2]);
  const word = end - start <= 3 && isDigit(bytes[start - 2]) ? bytes.toString('latin1', start, end) : '';
  // A lone C is pmon's process type.
  return word !== 'C' && (unitNamed(word) !== undefined || word === 'AM' || word === 'PM');
}

/** A cell's text, with doubled quotes made single. */
export function cellText(bytes: Buffer, start: number, end: number): string {
  return plainText(bytes.toString('utf8', start, end))
    .replaceAll('""', '"')
    .trim();
}

let scratch: Cells | undefined;

/** The cells of a line as text, for the few lines that are sniffed rather than read. */
export function splitText(line: string, separator: Separator): string[] {
  const cells = (scratch ??= new Cells());
  const bytes = Buffer.from(line);
  cells.split(bytes, 0, bytes.length, separator);
  return Array.from({ length: cells.count }, (_, at) =>
    cellText(bytes, cells.starts[at] ?? 0, cells.ends[at] ?? 0),
  );
}
