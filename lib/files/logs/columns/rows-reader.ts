import type { LogContext } from '../context.js';
import { startsTable } from '../formats/smi-table.js';
import { checkLimit } from '../limits.js';
import { FILLER_LINE, type HeldLine, type Lookahead } from '../lines/lookahead.js';
import type { NoReadings } from '../no-readings.js';
import { parseDateLine } from '../time/stamp-text.js';
import type { ColumnReader } from './column-reader.js';
import { listedNames, parseHeader, parseUnitsLine, splitNames, type Header } from './header.js';
import { sniffHeader, sniffHeaderless } from './sniff.js';

const QUERY_ROW = /, \d+ (?:MiB|%)(?:,|$)/;

/** Reads rows of cells, and the headers and dates between them. The header may change along the way. */
export class RowsReader {
  readonly #context: LogContext;
  readonly #held: Lookahead;
  readonly #noReadings: NoReadings;
  /** By the text of their header. */
  readonly #readers = new Map<string, ColumnReader>();
  #reader: ColumnReader | null = null;
  #hasRows = false;
  /** The first line that the search for a layout has not yet seen. */
  #unsearchedLine = 0;
  /** A line that ends inside quotes, and so may go on in the next. */
  #openQuote: HeldLine | null = null;

  constructor(context: LogContext, held: Lookahead, noReadings: NoReadings) {
    this.#context = context;
    this.#held = held;
    this.#noReadings = noReadings;
  }

  get isActive(): boolean {
    return this.#reader !== null;
  }

  /** Reads one more row like the last, without making text of it. False if the line is anything else. */
  readBytes(bytes: Buffer, start: number, end: number): boolean {
    return this.#hasRows && this.#reader?.read(bytes, start, end) === true;
  }

  /** Deals with a line, or returns false if that takes a look at more lines than are held. */
  take(line: HeldLine, isAfterTable: boolean): boolean {
    const { text, lineNumber } = line;
    if (
      !this.#reader &&
      lineNumber >= this.#unsearchedLine &&
      (!isAfterTable || this.#mayFollowTable(text))
    ) {
      if (!this.#held.isFull) return false;
      this.#unsearchedLine = lineNumber + this.#held.length;
      this.#switchTo(this.#findFirstReader());
    }
    if (this.#readRow(line)) return true;

    let next = this.#readers.get(text);
    const header = next ? null : parseHeader(text, this.#context.options.columns);
    if (header && !this.#held.isFull) return false;
    if (header) next = this.#sniff(text, header, 0);
    if (next) {
      if (next === this.#reader) next.grouper.closeBlock?.();
      this.#switchTo(next);
      next.grouper.openBlock('header');
      this.#noReadings.headerLine ||= lineNumber;
    } else if (!this.#isPartOfHeader(text) && !this.#readDate(line)) this.#setAside(line);
    return true;
  }

  /** Something other than rows follows. */
  stop(): void {
    this.#switchTo(null);
  }

  end(isWhole: boolean): void {
    if (this.#openQuote) this.#skip(this.#openQuote);
    if (this.#hasRows && isWhole) this.#reader?.grouper.closeBlock?.();
    this.stop();
  }

  /** Job scripts often print the table once, and then log. But text between repeated tables is no log. */
  #mayFollowTable(text: string): boolean {
    const { samples, options } = this.#context;
    return samples.current === 0 && (listedNames(options.columns) ? /^\d/.test(text) : QUERY_ROW.test(text));
  }

  /** The reader for the first header in sight, which also serves rows before it; else one for bare rows. */
  #findFirstReader(): ColumnReader | null {
    const context = this.#context;
    const lines = [...this.#held.texts()];
    for (const [at, text] of lines.entries()) {
      if (startsTable(text)) {
        context.calendar.preview(lines.map(parseDateLine));
        this.#unsearchedLine = context.samples.lineNumber + at;
        return null;
      }
      const header = parseHeader(text, context.options.columns);
      // A header at the far end has too few rows in sight. It is sniffed once the reader reaches it.
      const isFar = !this.#held.ended && lines.length - at < at && !/^\d/.test(lines[at - 1] ?? '');
      if (header && isFar) break;
      const reader = header && this.#sniff(text, header, at);
      if (reader) return reader;
    }
    return sniffHeaderless(
      lines.filter((text) => !FILLER_LINE.test(text)),
      context,
    );
  }

  /** Makes a reader for the header that is `from` lines ahead, if rows follow it, and keeps it for reuse. */
  #sniff(text: string, header: Header, from: number): ColumnReader | undefined {
    const reader = this.#held.canSniff && sniffHeader(header, this.#held.texts(from), this.#context);
    if (!reader) return undefined;
    checkLimit('different headers', this.#readers.size + 1, this.#context.samples.lineNumber);
    this.#readers.set(text, reader);
    return reader;
  }

  #switchTo(reader: ColumnReader | null): void {
    if (reader !== this.#reader) this.#reader?.grouper.finish();
    this.#reader = reader;
  }

  #readRow({ text, lineNumber, isUnterminated }: HeldLine): boolean {
    if (!this.#reader) return false;
    const verdict = isUnterminated ? this.#reader.parser.judgeLastLine(text) : 'whole';
    const bytes = Buffer.from(text);
    if (verdict === 'cut' || !this.#reader.read(bytes, 0, bytes.length)) return false;
    if (verdict === 'doubtful') {
      this.#context.warnings.once(
        'last-line-doubtful',
        `Line ${lineNumber} has no line end, so its last value may be cut short.`,
      );
    }
    return (this.#hasRows = true);
  }

  #isPartOfHeader(text: string): boolean {
    if (!this.#reader) return false;
    const { separator, width } = this.#reader.layout;
    if (parseUnitsLine(text, separator)) return true;
    const isReplaced = !this.#hasRows && listedNames(this.#context.options.columns) !== null;
    return isReplaced && !/\d/.test(text) && splitNames(text, separator).length === width;
  }

  #readDate(line: HeldLine): boolean {
    const { text } = line;
    // Where rows carry their own time, a line that starts with a digit is a torn row.
    const mayBeDate = !this.#reader?.layout.clock || (/^\p{L}/u.test(text) && !text.includes(','));
    const date = mayBeDate ? parseDateLine(text) : null;
    if (!date) return false;
    if (!this.#reader) this.#noReadings.count(line);
    this.#reader?.grouper.closeBlock?.();
    this.#context.setDate(date);
    this.#reader?.grouper.openBlock('date');
    return true;
  }

  /** Skips a line, unless it and its neighbour turn out to be one row with a line break in a quoted cell. */
  #setAside(line: HeldLine): void {
    const open = this.#openQuote;
    this.#openQuote = null;
    if (
      open?.lineNumber === line.lineNumber - 1 &&
      this.#readRow({ ...line, text: `${open.text}\n${line.text}` })
    )
      return;
    if (open) this.#skip(open);
    if (this.#reader && line.text.split('"').length % 2 === 0) this.#openQuote = line;
    else this.#skip(line);
    if (/^"?\d/.test(line.text)) this.#reader?.grouper.skipRow?.();
  }

  #skip(line: HeldLine): void {
    this.#context.warnings.tally('lines-skipped', line.lineNumber);
    if (!this.#hasRows) this.#noReadings.count(line);
  }
}
