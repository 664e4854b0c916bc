import { GpuscopeError } from '../../model/errors.js';
import { findGrid } from './columns/grid.js';
import { listedNames, parseHeader, splitNames, type Header } from './columns/header.js';
import type { LogContext } from './context.js';
import { FORMATS } from './formats/index.js';
import { MAX_PREAMBLE_BYTES, MAX_PREAMBLE_LINES } from './limits.js';
import type { HeldLine } from './lines/lookahead.js';
import { suggestPattern } from './printed/suggest-pattern.js';

const KEPT_LINES = 50;
const KEPT_CHARACTERS = 1000;
/** A framework prints this many sizes as it starts. */
const FEW_SAMPLES = 5;
const MAY_HOLD_MEMORY = /(?:mem|vram|alloc).{0,40}\d|\d ?[MG](?:i?B)?\b/i;

function isControl(byte: number): boolean {
  return byte < 7 || (byte > 13 && byte < 27);
}

function offer(pattern: string | null): string {
  return pattern ? ` If this finds the GPU's memory, add it: --pattern '${pattern}'` : '';
}

/** Watches the lines before the first reading, to say what is wrong if none comes. */
export class NoReadings {
  /** That of the first header; 0 if there was none. */
  headerLine = 0;
  readonly #context: LogContext;
  readonly #texts: string[] = [];
  /** The lines that a pattern may be for, the latest of them, since the first are about starting up. */
  readonly #candidates: string[] = [];
  /** What a format says of the first line that is plainly a part of it. */
  #part: string | null = null;
  /** The first line, if it looks like a header. */
  #header: Header | null = null;
  #firstLine = 0;
  #binaryLine = 0;
  #lines = 0;
  #bytes = 0;

  constructor(context: LogContext) {
    this.#context = context;
  }

  /** For every line, whether or not a reader then takes it. */
  see({ text, lineNumber }: HeldLine): void {
    if (this.#context.samples.current >= 0 || text === '') return;
    this.#firstLine ||= lineNumber;
    for (const format of FORMATS) {
      if ('part' in format && format.part?.sign.test(text.slice(0, KEPT_CHARACTERS)))
        this.#part ??= `Line ${lineNumber} is ${format.part.explanation}`;
    }
  }

  /** For a line that is skipped, or is only a date. Throws once it is clear that this is no log. */
  count({ bytes, text, lineNumber }: HeldLine): void {
    const { current } = this.#context.samples;
    const kept = text.slice(0, KEPT_CHARACTERS);
    if (current < FEW_SAMPLES && MAY_HOLD_MEMORY.test(kept) && this.#candidates.push(kept) > KEPT_LINES)
      this.#candidates.shift();
    if (current >= 0) return;
    if (this.#lines === 0) this.#header = parseHeader(text, this.#context.options.columns);
    if (this.#texts.length < KEPT_LINES) {
      this.#texts.push(kept);
      if (bytes.subarray(0, KEPT_CHARACTERS).filter(isControl).length > 2) this.#binaryLine ||= lineNumber;
    }
    this.#lines++;
    this.#bytes += bytes.length;
    const isBinary = this.#binaryLine > 0 && this.#lines >= KEPT_LINES;
    if (isBinary || this.#lines > MAX_PREAMBLE_LINES || this.#bytes > MAX_PREAMBLE_BYTES)
      throw new GpuscopeError('BAD_INPUT', this.#explain(0));
  }

  /** For a log that gave a few readings, and has a figure on many more lines that was not read. */
  noteUnread(): void {
    const { samples, warnings } = this.#context;
    if (samples.current >= FEW_SAMPLES || this.#candidates.length < 4 * FEW_SAMPLES) return;
    const pattern = suggestPattern(this.#candidates) ?? '';
    if (/mem|vram/i.test(pattern))
      warnings.once('value-ignored', `Many lines hold a figure that was not read.${offer(pattern)}`);
  }

  /** For a log that has ended. */
  failure(): GpuscopeError {
    // At most a torn row came under it, so it was never taken for a header.
    const isBare = this.#header !== null && this.#lines <= 2;
    return new GpuscopeError('BAD_INPUT', this.#explain(isBare ? this.#firstLine : this.headerLine));
  }

  #explain(headerLine: number): string {
    const { options } = this.#context;
    const from = `line ${this.#firstLine}`;
    if (this.#binaryLine)
      return `Line ${this.#binaryLine} is binary data. Give a text log or a gpuscope recording.`;
    const pattern = suggestPattern(this.#candidates);
    const withPattern = offer(pattern);
    if (options.pattern !== undefined && this.#firstLine)
      return `The pattern gave no reading, from ${from} on. It is tried on each line by itself.${withPattern}`;
    if (headerLine)
      return `The header on line ${headerLine} has no whole row under it. Let the logger run for longer.`;
    if (
      this.#header?.separator === ',' &&
      splitNames(this.#texts[1] ?? '', ',').length > this.#header.names.length
    )
      return `The rows do not fit the header on ${from}. If commas are also their decimal marks, log with semicolons between the cells.`;
    if (this.#part) return this.#part;
    if (/^[{[]\s*(?:"|\{|$)/.test(this.#texts[0] ?? ''))
      return `The text from ${from} on is JSON, but no gpuscope recording. Convert it to CSV.${withPattern}`;
    if (!this.#firstLine)
      return 'The input has no readings: it is empty from line 1 on. Check that the logger wrote to it.';
    const grid = findGrid(this.#texts);
    const width = grid && grid.rows.length >= this.#texts.length / 2 ? grid.columns.length : undefined;
    const listed = listedNames(options.columns);
    if (width && listed && listed.length !== width) {
      return `--columns names ${listed.length}, but the rows from ${from} on have ${width}. Name every column, with - for those to skip.`;
    }
    const isProse =
      grid?.separator === ' ' && (pattern !== null || /(?:\b\p{L}{3,}:? ){3}/u.test(this.#texts[0] ?? ''));
    if (width && !listed && !isProse) {
      const example =
        width > 1 ? `timestamp,memory.used${',-'.repeat(Math.min(width, 8) - 2)}` : 'memory.used';
      return `From ${from} on there are rows of ${width} column${width > 1 ? 's' : ''}, but nothing says that one is a GPU reading. Name them with --columns, as in --columns ${example}.${withPattern}`;
    }
    return `No GPU readings were found, from ${from} on. gpuscope reads its own recordings, the logs of nvidia-smi and other monitors, labelled values such as "GPU memory: 120 MB", and CSV whose columns --columns names.${withPattern}`;
  }
}
