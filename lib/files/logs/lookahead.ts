import { MAX_LAYOUTS } from './limits.js';
import { Margin } from './margin.js';
import { plainText } from './plain-text.js';
import { separateStamp } from './stamp-prefix.js';

/** How much is studied before the rows of a new layout are read. */
const SURVEY_LINES = 400;
const SURVEY_BYTES = 1024 * 1024;
/** A live source pauses after each sample, and would take minutes to give that many lines. */
const SURVEY_PAUSES = 10;

export interface HeldLine {
  bytes: Buffer;
  /** Without litter, or spaces around it. */
  text: string;
  lineNumber: number;
  /** How many pauses the source had made when it came. */
  pauses: number;
}

/** A queue of lines that wait until there are enough of them to study. */
export class Lookahead {
  /** Set when no more lines will come. */
  ended = false;
  /** How often the source has kept us waiting. */
  pauses = 0;
  readonly #margin = new Margin();
  #lines: HeldLine[] = [];
  #next = 0;
  #bytes = 0;
  #studyCredit = (MAX_LAYOUTS + 1) * SURVEY_LINES;

  get length(): number {
    return this.#lines.length - this.#next;
  }

  get isFull(): boolean {
    if (this.ended || this.length >= SURVEY_LINES || this.#bytes >= SURVEY_BYTES) return true;
    return this.length >= SURVEY_PAUSES && this.pauses - (this.first?.pauses ?? Infinity) >= SURVEY_PAUSES;
  }

  /** Each line that comes pays for a few to be studied, so that false headers cannot make reading slow. */
  get canStudy(): boolean {
    return this.#studyCredit > 0;
  }

  get first(): HeldLine | undefined {
    return this.#lines[this.#next];
  }

  push(line: Buffer, lineNumber: number): void {
    // Tabs stay, since they may stand for empty cells.
    const text = plainText(line.toString()).replace(/^ +|(?<! ) +$/g, '');
    const bytes = Buffer.from(line);
    this.#studyCredit += 2;
    for (const part of separateStamp(this.#margin.strip(text))) {
      this.#lines.push({ bytes, text: part, lineNumber, pauses: this.pauses });
      this.#bytes += bytes.length;
    }
  }

  shift(): void {
    this.#bytes -= this.#lines[this.#next++]?.bytes.length ?? 0;
    if (this.#next < this.length) return;
    this.#lines = this.#lines.slice(this.#next);
    this.#next = 0;
  }

  *texts(from = 0): Generator<string> {
    for (let at = this.#next + from; at < this.#lines.length; at++) {
      const text = this.#lines[at]?.text ?? '';
      this.#studyCredit -= 1 + (text.length >> 10);
      yield text;
    }
  }
}
