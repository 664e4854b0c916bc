import type { Batch } from '../../model/batch.js';
import { GpuscopeError } from '../../model/errors.js';
import { LOG_CUT, LOG_RAN_OUT } from '../../model/note.js';
import type { Ending } from '../input/text.js';
import { listedNames, parseHeader } from './columns/header.js';
import { RowsReader } from './columns/rows-reader.js';
import { holdsRows } from './columns/sniff.js';
import { LogContext } from './context.js';
import type { TextReader } from './formats/format.js';
import { FORMATS } from './formats/index.js';
import { PatternReader } from './formats/pattern.js';
import { smiTable, startsTable } from './formats/smi-table.js';
import { countLabelled, saysOutOfMemory } from './formats/training-log.js';
import { UNREAD_TOOLS } from './formats/unread-tools.js';
import { FILLER_LINE, Lookahead, type HeldLine } from './lines/lookahead.js';
import { NoReadings } from './no-readings.js';
import type { LogOptions } from './options.js';
import { refuseLabelledMachines } from './samples/shared-log.js';
import { LOG_COMMAND } from './warnings.js';

/** A tool gives itself away near the start of a line, and of its file. */
const SIGN_BYTES = 4096;
const SIGN_LINES = 50;

/** Works out a log's format from its first lines, and hands each line to the reader for it. */
export class LogReader {
  readonly #context: LogContext;
  readonly #held = new Lookahead();
  readonly #noReadings: NoReadings;
  readonly #rows: RowsReader;
  #text: TextReader | null = null;
  /** A reader that is being loaded. Lines are held until it has come. */
  #opening: Promise<TextReader> | null = null;
  /** The first line that no format has been asked about. */
  #unrecognisedLine = 0;

  constructor(options: LogOptions) {
    this.#context = new LogContext(options);
    this.#noReadings = new NoReadings(this.#context);
    this.#rows = new RowsReader(this.#context, this.#held, this.#noReadings);
    if (options.pattern !== undefined) this.#text = new PatternReader(options.pattern, this.#context);
  }

  line(bytes: Buffer, start: number, end: number, lineNumber: number): void {
    const held = this.#held;
    const isWaiting = held.length > 0;
    if (!isWaiting && this.#rows.isActive && !held.isRewritten) {
      this.#context.samples.lineNumber = lineNumber;
      if (start === end || this.#rows.readBytes(bytes, start, end)) return;
    }
    this.#lookForSigns(bytes.subarray(start, end), lineNumber);
    held.push(bytes.subarray(start, end), lineNumber);
    if (!isWaiting || held.isFull) this.#drain();
  }

  /** Reads the lines that waited for their reader to load. */
  async catchUp(): Promise<void> {
    if (!this.#opening) return;
    this.#text = await this.#opening;
    this.#opening = null;
    this.#drain();
  }

  /** The source is slow, so the samples whose time is known become a batch now. */
  async pause(): Promise<void> {
    this.#held.pauses++;
    if (this.#held.isFull) this.#drain();
    await this.catchUp();
    this.#text?.pause?.();
    this.#context.samples.flush();
  }

  /** The batches that are complete. */
  take(): Batch[] {
    return this.#context.samples.batches.splice(0);
  }

  /** Takes what followed the last line end. Throws if the log held no readings, unless it was aborted. */
  async end(rest: Buffer, lineNumber: number, ending: Ending): Promise<void> {
    const { samples, warnings } = this.#context;
    this.#lookForSigns(rest, lineNumber);
    this.#held.ended = true;
    if (rest.length > 0 && ending === 'whole') this.#held.push(rest, lineNumber);
    this.#drain();
    await this.catchUp();
    this.#text?.end?.();
    this.#rows.end(ending === 'whole');
    const cause =
      ending === 'aborted' ? 'The reading was stopped' : 'The compressed data is cut short or damaged';
    const cut = `${cause} at line ${lineNumber}`;
    if (samples.current >= 0) {
      if (ending !== 'whole') warnings.once(LOG_CUT, `${cut}. What came before was read.`);
      this.#noReadings.noteUnread();
      samples.flush(true);
    } else if (ending === 'truncated') {
      throw new GpuscopeError('BAD_INPUT', `${cut}, before its first reading. Copy the file again.`);
    } else if (ending === 'whole') throw this.#noReadings.failure();
  }

  #lookForSigns(line: Buffer, lineNumber: number): void {
    const { options, warnings } = this.#context;
    const text = line.toString('utf8', 0, SIGN_BYTES);
    if (saysOutOfMemory(text))
      warnings.once(
        LOG_RAN_OUT,
        'The log holds an out-of-memory error. `gpuscope explain` reads it from the same file.',
      );
    // Whoever names the columns or gives a pattern knows what the file is.
    if (lineNumber > SIGN_LINES || options.columns || options.pattern) return;
    const { explanation } = UNREAD_TOOLS.find(({ sign }) => sign.test(text)) ?? {};
    if (explanation)
      throw new GpuscopeError('BAD_INPUT', `Line ${lineNumber} is ${explanation}. Log with: ${LOG_COMMAND}`);
  }

  #drain(): void {
    for (let line = this.#held.first; line && this.#take(line); line = this.#held.first) this.#held.shift();
  }

  /** Deals with a line, or returns false if that takes a look at more lines than are held. */
  #take(line: HeldLine): boolean {
    const { text, lineNumber } = line;
    this.#context.samples.lineNumber = lineNumber;
    if (lineNumber >= this.#unrecognisedLine && this.#mayChangeFormat(text)) {
      if (!this.#held.isFull) return false;
      this.#unrecognisedLine = lineNumber + this.#held.length;
      this.#recognise([...this.#held.texts()]);
      if (this.#held.isRewritten) return this.#take(this.#held.first ?? line);
    }
    if (this.#opening) return false;
    this.#noReadings.see(line);
    if (this.#text && this.#text.among !== 'rows') {
      if (this.#text.read(text) || FILLER_LINE.test(text)) return true;
      if (this.#text.among !== 'prose') this.#context.warnings.tally('lines-skipped', lineNumber);
      this.#noReadings.count(line);
      return true;
    }
    // nvidia-smi's table may come before rows, after them or between them.
    if (startsTable(text)) {
      this.#rows.stop();
      this.#text ??= smiTable.open(this.#context);
    }
    if ((!this.#rows.isActive && this.#text?.read(text)) || FILLER_LINE.test(text)) return true;
    return this.#rows.take(line, this.#text !== null);
  }

  #mayChangeFormat(text: string): boolean {
    const { samples, options } = this.#context;
    const isSettled = this.#rows.isActive || this.#held.isRewritten || this.#opening !== null;
    if (samples.current > 0 || isSettled || options.pattern !== undefined) return false;
    // A training log may follow the one table that a job script printed first.
    if (!this.#text || this.#text.among === 'rows') return samples.current < 0 || countLabelled([text]) > 0;
    // Text that looked like a training log, and gave no reading, may be only what came before nvidia-smi's.
    const gaveNothing = this.#text.among === 'prose' && samples.current < 0;
    return gaveNothing && (startsTable(text) || parseHeader(text)?.format.isCertain === true);
  }

  /** Rows and tables are opened at their own first line. Where there plainly are some, the text among them is no log. */
  #recognise(lines: string[]): void {
    const context = this.#context;
    const { columns } = context.options;
    if (this.#text?.among === 'prose') this.#text = null;
    for (const format of FORMATS) {
      const rewrite = format.kind === 'records' ? format.rewriter(lines, context) : null;
      if (!rewrite && !(format.kind === 'text' && format.recognises(lines))) continue;
      if (format === smiTable || (rewrite ? listedNames(columns) : columns) || holdsRows(lines)) break;
      const opened = format.kind === 'text' ? format.open(context, lines) : null;
      if (rewrite) this.#held.rewriteWith(rewrite);
      if (opened instanceof Promise) this.#opening = opened;
      else this.#text = opened;
      return;
    }
    refuseLabelledMachines(lines);
  }
}
