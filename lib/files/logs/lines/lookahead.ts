import { MAX_LAYOUTS } from '../limits.js';
import { LinePrefix, separateStamp } from './line-prefix.js';
import { plainText } from './plain-text.js';

/** How much is sniffed before the rows of a new layout are read. */
const SNIFF_LINES = 400;
const SNIFF_BYTES = 1024 * 1024;
/** A live source pauses after each sample, and would take minutes to give that many lines. */
const SNIFF_PAUSES = 10;

/** Blank rows, rules, Excel's separator hint and Markdown's fences. */
export const FILLER_LINE = /^(?:[\s,;"]*|[-=+|:_*#\s]{3,}|"?sep=."?|```\w*)$/i;

/** Makes any number of lines out of one. */
export type Rewrite = (text: string) => string[];

export interface HeldLine {
  bytes: Buffer;
  /** Without terminal codes, a line prefix, or spaces around it. */
  text: string;
  lineNumber: number;
  /** Whether it is the file's last, and has no line end. */
  isUnterminated: boolean;
  /** How many pauses the source had made when it came. */
  pauses: number;
}

/** A queue of lines that wait until there are enough of them to sniff a layout from. */
export class Lookahead {
  /** Set when no more lines will come. */
  ended = false;
  /** How often the source has kept us waiting. */
  pauses = 0;
  readonly #prefix = new LinePrefix();
  readonly #lines: HeldLine[] = [];
  /** Where the queue starts. One line of JSON may become too many rows to move them all at each step. */
  #head = 0;
  #rewrite: Rewrite | null = null;
  #bytes = 0;
  #sniffBudget = (MAX_LAYOUTS + 1) * SNIFF_LINES;

  get length(): number {
    return this.#lines.length - this.#head;
  }

  get isFull(): boolean {
    if (this.ended || this.length >= SNIFF_LINES || this.#bytes >= SNIFF_BYTES) return true;
    return this.length >= SNIFF_PAUSES && this.pauses - (this.first?.pauses ?? Infinity) >= SNIFF_PAUSES;
  }

  /** The budget grows by a few lines for each line read, so that false headers cannot make reading slow. */
  get canSniff(): boolean {
    return this.#sniffBudget > 0;
  }

  get isRewritten(): boolean {
    return this.#rewrite !== null;
  }

  get first(): HeldLine | undefined {
    return this.#lines[this.#head];
  }

  push(line: Buffer, lineNumber: number): void {
    // Tabs stay, since they may stand for empty cells.
    const text = plainText(line.toString()).replace(/^ +|(?<! ) +$/g, '');
    const facts = { bytes: Buffer.from(line), lineNumber, isUnterminated: this.ended, pauses: this.pauses };
    for (const part of separateStamp(this.#prefix.strip(text))) this.#add({ ...facts, text: part });
  }

  /** For the lines that are held, and all that follow. */
  rewriteWith(rewrite: Rewrite): void {
    this.#rewrite = rewrite;
    this.#bytes = 0;
    for (const line of this.#lines.splice(this.#head)) this.#add(line);
  }

  #add(line: HeldLine): void {
    const parts = this.#rewrite?.(line.text).map((text) => ({ ...line, text, isUnterminated: false }));
    for (const part of parts ?? [line]) {
      this.#lines.push(part);
      this.#bytes += part.text.length;
      this.#sniffBudget += 2;
    }
  }

  shift(): void {
    this.#bytes -= this.#lines[this.#head++]?.text.length ?? 0;
    if (this.#head >= this.length) this.#head -= this.#lines.splice(0, this.#head).length;
  }

  *texts(from = 0): Generator<string> {
    for (let at = from; at < Math.min(this.length, 2 * SNIFF_LINES); at++) {
      const text = this.#lines[this.#head + at]?.text ?? '';
      this.#sniffBudget -= 1 + (text.length >> 10);
      yield text;
    }
  }
}
