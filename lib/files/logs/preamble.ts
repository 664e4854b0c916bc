import { GpuscopeError } from '../../model/errors.js';
import { listedNames, parseHeader } from './columns/header.js';
import { findGrid } from './columns/headerless.js';
import { MAX_PREAMBLE_BYTES, MAX_PREAMBLE_LINES } from './limits.js';
import { WANDB_METRIC } from './formats/wandb.js';
import type { LogOptions } from './options.js';
import { suggestPattern } from './printed/suggest-pattern.js';
import { LOG_COMMAND } from './refusals.js';

const KEPT_LINES = 50;
const KEPT_CHARACTERS = 1000;
const MAY_HOLD_MEMORY = /(?:mem|vram|alloc).{0,40}\d|\d ?[MG](?:i?B)?\b/i;
const TABLE_PART = /\dMiB \/ +\d+MiB|^\|.*(?:\dMiB|NVIDIA-SMI|Processes:|Bus-Id|GPU-Util|\d\d:\w\w\.\d)/;

function isControl(byte: number): boolean {
  return byte < 7 || (byte > 13 && byte < 27);
}

/** Watches the lines that are skipped before the first reading, to say what is wrong if none comes. */
export class Preamble {
  readonly #options: LogOptions;
  readonly #texts: string[] = [];
  /** The lines that a pattern may be for, which may come long after the first. */
  readonly #candidates: string[] = [];
  #tableLine = 0;
  #firstLine = 0;
  #binaryLine = 0;
  #lines = 0;
  #bytes = 0;

  constructor(options: LogOptions) {
    this.#options = options;
  }

  /** Throws once it is clear that this is no log. */
  add(bytes: Buffer, text: string, lineNumber: number): void {
    if (this.#texts.length === 0) this.#firstLine = lineNumber;
    if (this.#texts.length < KEPT_LINES) {
      this.#texts.push(text.slice(0, KEPT_CHARACTERS));
      if (bytes.subarray(0, KEPT_CHARACTERS).filter(isControl).length > 2) this.#binaryLine ||= lineNumber;
    }
    this.noteTable(text, lineNumber);
    this.count(bytes, text, lineNumber);
  }

  /** For a line of a known format, which may yet turn out to hold no reading. */
  noteText(lineNumber: number): void {
    this.#firstLine ||= lineNumber;
  }

  /** For a line that may be a part of nvidia-smi's table. */
  noteTable(text: string, lineNumber: number): void {
    if (!this.#tableLine && TABLE_PART.test(text.slice(0, KEPT_CHARACTERS))) this.#tableLine = lineNumber;
  }

  /** For a line that is understood but is no reading, such as a date. Any program's log is full of those. */
  count(bytes: Buffer, text: string, lineNumber: number): void {
    if (this.#candidates.length < KEPT_LINES && MAY_HOLD_MEMORY.test(text))
      this.#candidates.push(text.slice(0, KEPT_CHARACTERS));
    this.#firstLine ||= lineNumber;
    this.#lines++;
    this.#bytes += bytes.length;
    const isBinary = this.#binaryLine > 0 && this.#lines >= KEPT_LINES;
    if (isBinary || this.#lines > MAX_PREAMBLE_LINES || this.#bytes > MAX_PREAMBLE_BYTES)
      throw this.failure(null);
  }

  /** `headerLine` is that of a header with no rows, if there was one. */
  failure(headerLine: number | null): GpuscopeError {
    return new GpuscopeError('BAD_INPUT', this.#explain(headerLine));
  }

  #explain(headerLine: number | null): string {
    const from = `line ${this.#firstLine}`;
    if (this.#binaryLine)
      return `Line ${this.#binaryLine} is binary data. Give a text log or a gpuscope recording.`;
    const pattern = suggestPattern(this.#candidates);
    const withPattern = pattern ? ` If this finds the GPU's memory, add it: --pattern '${pattern}'` : '';
    if (this.#options.pattern !== undefined && this.#firstLine)
      return `The pattern gave no reading, from ${from} on. It is tried on each line by itself.${withPattern}`;
    if (this.#tableLine) {
      return `Line ${this.#tableLine} is a part of nvidia-smi's table, but no card's readings are whole. Paste the whole table, from its first border to its last.`;
    }
    if (WANDB_METRIC.test(this.#texts[0] ?? '')) {
      return `The text from ${from} on is from Weights & Biases, but has no reading with a unit that gpuscope can use. Export "GPU Memory Allocated (Bytes)" or "GPU Utilization".`;
    }
    if (/^[{[]\s*(?:"|\{|$)/.test(this.#texts[0] ?? ''))
      return `The text from ${from} on is JSON, but no gpuscope recording. Convert it to CSV.${withPattern}`;
    if (this.#texts.some((text) => /NVSMI LOG|^(?:FB Memory Usage|<nvidia_smi_log>)/.test(text))) {
      return `The text from ${from} on is a part of what nvidia-smi -q prints. Give the whole of it, or log with: ${LOG_COMMAND}`;
    }
    if (headerLine)
      return `The header on line ${headerLine} has no whole row under it. Let the logger run for longer.`;
    if (this.#texts.length === 1 && parseHeader(this.#texts[0] ?? '', this.#options.columns))
      return this.#explain(this.#firstLine);
    if (!this.#firstLine)
      return 'The input has no readings: it is empty from line 1 on. Check that the logger wrote to it.';
    const grid = findGrid(this.#texts);
    const width = grid && grid.rows.length >= this.#texts.length / 2 ? grid.rows[0]?.length : undefined;
    const listed = listedNames(this.#options.columns);
    if (width && listed && listed.length !== width) {
      return `--columns names ${listed.length}, but the rows from ${from} on have ${width}. Name every column, with - for those to skip.`;
    }
    if (width && !listed && !(pattern && grid?.separator === ' ')) {
      const example =
        width > 1 ? `timestamp,memory.used${',-'.repeat(Math.min(width, 8) - 2)}` : 'memory.used';
      return `From ${from} on there are rows of ${width} column${width > 1 ? 's' : ''}, but nothing says that one is a GPU reading. Name them with --columns, as in --columns ${example}.${withPattern}`;
    }
    return `No GPU readings were found, from ${from} on. gpuscope reads its own recordings, the logs of nvidia-smi and other monitors, labelled values such as "GPU memory: 120 MB", and CSV whose columns --columns names.${withPattern}`;
  }
}
