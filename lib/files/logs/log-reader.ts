import type { Batch } from '../../model/batch.js';
import { GpuscopeError } from '../../model/errors.js';
import { LOG_CUT } from '../../model/note.js';
import type { Ending } from '../input/text.js';
import type { ColumnReader } from './columns/column-reader.js';
import { LogContext } from './context.js';
import { parseDateLine } from './time/date-line.js';
import { listedNames, parseHeader, parseUnitsLine, splitNames, type Header } from './columns/header.js';
import { judgeLastLine } from './columns/last-line.js';
import type { FormatReader } from './formats/format.js';
import { FORMATS } from './formats/index.js';
import { MAX_LAYOUTS, tooLarge } from './limits.js';
import { Lookahead, type HeldLine } from './lookahead.js';
import type { LogOptions } from './options.js';
import { Preamble } from './preamble.js';
import { PatternReader } from './printed/pattern.js';
import { countLabelled, TrainingLogReader } from './printed/training-log.js';
import { refuseLabelledMachines, refuseUnreadTool } from './refusals.js';
import { BANNER, SmiTableReader, startsTable } from './smi-table.js';
import { holdsRows, sniffHeader, sniffHeaderless } from './columns/sniff.js';

/** Blank rows, rules, Excel's separator hint and Markdown's fences. */
const FILLER_LINE = /^(?:[\s,;"]*|[-=+|:_*#\s]{3,}|"?sep=."?|```\w*)$/i;
const QUERY_ROW = /, \d+ (?:MiB|%)(?:,|$)/;
/** A job script may print the table before the job and after it. More than that, and the tables are the log. */
const MOST_STRAY_TABLES = 2;
/** A tool gives itself away near the start of a line, and of its file. */
const SIGN_BYTES = 1024;
const SIGN_LINES = 50;

/** Reads a log of any format that we know, line by line. Tables and their headers may change along the way. */
export class LogReader {
  readonly #context: LogContext;
  readonly #table: SmiTableReader;
  readonly #preamble: Preamble;
  readonly #held = new Lookahead();
  /** By the text of their header. */
  readonly #readers = new Map<string, ColumnReader>();
  #reader: ColumnReader | null = null;
  /** Once there is one, it gets every line. */
  #format: FormatReader | null = null;
  #unrecognisedLine = 0;
  #inTable = false;
  #hasPreviewed = false;
  #hasRows = false;
  #headerLine: number | null = null;
  /** The first line that the search for a layout has not yet seen. */
  #unsearchedLine = 0;
  #unterminatedLine = -1;
  /** A line that ends inside quotes, and so may go on in the next. */
  #openQuote: HeldLine | null = null;

  constructor(options: LogOptions) {
    this.#context = new LogContext(options);
    this.#table = new SmiTableReader(this.#context);
    this.#preamble = new Preamble(options);
    if (options.pattern !== undefined) this.#format = new PatternReader(options.pattern, this.#context);
  }

  line(bytes: Buffer, start: number, end: number, lineNumber: number): void {
    const held = this.#held;
    const isWaiting = held.length > 0;
    if (lineNumber <= SIGN_LINES) this.#refuseUnreadTool(bytes.subarray(start, end), lineNumber);
    if (!isWaiting) {
      this.#context.samples.lineNumber = lineNumber;
      if ((start === end && !this.#format) || (this.#hasRows && this.#reader?.read(bytes, start, end)))
        return;
    }
    held.push(bytes.subarray(start, end), lineNumber);
    if (!isWaiting || held.isFull) this.#drain();
  }

  /** The source is slow, so the samples whose time is known become a batch now. */
  pause(): void {
    this.#held.pauses++;
    if (this.#held.isFull) this.#drain();
    this.#format?.pause?.();
    this.#context.samples.flush();
  }

  /** The batches that are complete. */
  take(): Batch[] {
    return this.#context.samples.batches.splice(0);
  }

  /** Takes what followed the last line end. Throws if the log held no readings, unless it was aborted. */
  end(rest: Buffer, lineNumber: number, ending: Ending): void {
    const { samples, warnings } = this.#context;
    if (lineNumber <= SIGN_LINES) this.#refuseUnreadTool(rest, lineNumber);
    if (rest.length > 0 && ending === 'whole') this.#held.push(rest, (this.#unterminatedLine = lineNumber));
    this.#held.ended = true;
    this.#drain();
    this.#format?.end?.();
    if (this.#openQuote) this.#skip(this.#openQuote);
    if (this.#hasRows && ending === 'whole') this.#reader?.grouper.closeBlock?.();
    this.#switchTo(null);
    const cause =
      ending === 'aborted' ? 'The reading was stopped' : 'The compressed data is cut short or damaged';
    const cut = `${cause} at line ${lineNumber}`;
    if (samples.current >= 0) {
      if (ending !== 'whole') warnings.once(LOG_CUT, `${cut}. What came before was read.`);
      samples.flush(true);
    } else if (ending === 'truncated') {
      throw new GpuscopeError('BAD_INPUT', `${cut}, before its first reading. Copy the file again.`);
    } else if (ending === 'whole') throw this.#preamble.failure(this.#headerLine);
  }

  /** Whoever names the columns or gives a pattern knows what the file is. */
  #refuseUnreadTool(line: Buffer, lineNumber: number): void {
    const { columns, pattern } = this.#context.options;
    if (!columns && !pattern) refuseUnreadTool(line.toString('utf8', 0, SIGN_BYTES), lineNumber);
  }

  #drain(): void {
    for (let line = this.#held.first; line && this.#take(line); line = this.#held.first) this.#held.shift();
  }

  /** Deals with a line, or returns false if that takes a look at more lines than are held. */
  #take(line: HeldLine): boolean {
    const { text, lineNumber } = line;
    this.#context.samples.lineNumber = lineNumber;
    if (this.#givesWayTo(line)) this.#format = null;
    if (
      !this.#format &&
      !this.#reader &&
      lineNumber >= this.#unrecognisedLine &&
      this.#mayStartFormat(text)
    ) {
      if (!this.#held.isFull) return false;
      this.#unrecognisedLine = lineNumber + this.#held.length;
      const lines = [...this.#held.texts()];
      this.#format = this.#recognise(lines);
      if (!this.#format) refuseLabelledMachines(lines);
    }
    if (this.#format) return this.#readFormat(this.#format, line);
    if (startsTable(text)) {
      this.#preamble.noteTable(text, lineNumber);
      if (!this.#hasPreviewed) {
        if (!this.#held.isFull) return false;
        this.#hasPreviewed = true;
        this.#table.preview([...this.#held.texts()]);
      }
      this.#switchTo(null);
    }
    if (!this.#reader && this.#table.read(text.trim())) return (this.#inTable = true);
    if (FILLER_LINE.test(text)) return true;
    if (!this.#reader && lineNumber >= this.#unsearchedLine && this.#mayStartRows(text)) {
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
      this.#headerLine ??= lineNumber;
    } else if (!this.#isPartOfHeader(text) && !this.#readDate(line)) this.#setAside(line);
    return true;
  }

  /** Text that looked like a training log, and gave no reading, may be only what came before nvidia-smi's. */
  #givesWayTo({ text, lineNumber }: HeldLine): boolean {
    if (!(this.#format instanceof TrainingLogReader) || this.#context.samples.current >= 0) return false;
    return (
      lineNumber >= this.#unrecognisedLine &&
      (startsTable(text) || parseHeader(text, undefined)?.certain === true)
    );
  }

  #mayStartFormat(text: string): boolean {
    const { current } = this.#context.samples;
    return current < 0 || (current === 0 && countLabelled([text]) > 0);
  }

  /** The reader for a file that is neither rows of columns nor nvidia-smi's table over and over. */
  #recognise(lines: string[]): FormatReader | null {
    const context = this.#context;
    if (context.options.columns) return null;
    const tables = lines.filter((line) => BANNER.test(line)).length;
    if (tables > MOST_STRAY_TABLES || (tables === 0 && lines.some(startsTable))) return null;
    const format = FORMATS.find((each) => lines.some((line) => each.recognises(line)));
    if ((!format && countLabelled(lines) <= 2 * tables) || holdsRows(lines)) return null;
    return format ? format.open(context, lines) : new TrainingLogReader(context, lines);
  }

  #readFormat(format: FormatReader, { bytes, text, lineNumber }: HeldLine): true {
    const { samples, warnings } = this.#context;
    if (text !== '') this.#preamble.noteText(lineNumber);
    if (format.read(text) || FILLER_LINE.test(text)) return true;
    if (!format.isAmongProse) warnings.tally('lines-skipped', lineNumber);
    if (samples.current < 0) this.#preamble.add(bytes, text, lineNumber);
    return true;
  }

  /** Job scripts often print the table once, and then log. But text between repeated tables is no log. */
  #mayStartRows(text: string): boolean {
    if (!this.#inTable) return true;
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
    if (this.#readers.size >= MAX_LAYOUTS) {
      throw tooLarge(this.#context.samples.lineNumber, MAX_LAYOUTS, 'different headers', 'Split the file.');
    }
    this.#readers.set(text, reader);
    return reader;
  }

  #switchTo(reader: ColumnReader | null): void {
    if (reader !== this.#reader) this.#reader?.grouper.finish();
    this.#reader = reader;
  }

  #readRow({ text, lineNumber }: HeldLine): boolean {
    if (!this.#reader) return false;
    const verdict = lineNumber === this.#unterminatedLine ? judgeLastLine(text, this.#reader) : 'whole';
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

  #readDate({ bytes, text, lineNumber }: HeldLine): boolean {
    // Where rows carry their own time, a line that starts with a digit is a torn row.
    const mayBeDate = !this.#reader?.layout.clock || (/^\p{L}/u.test(text) && !text.includes(','));
    const date = mayBeDate ? parseDateLine(text) : null;
    if (!date) return false;
    if (!this.#reader && this.#context.samples.current < 0) this.#preamble.count(bytes, text, lineNumber);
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

  #skip({ bytes, text, lineNumber }: HeldLine): void {
    this.#context.warnings.tally('lines-skipped', lineNumber);
    if (!this.#hasRows && this.#context.samples.current < 0) this.#preamble.add(bytes, text, lineNumber);
  }
}
