import { stripTerminalCodes } from '../../../model/terminal-codes.js';

/**
 * Stands where white space parted two digits. It may be a number cut by wrapping or two numbers, so only a
 * pattern that ends in a unit reads across it.
 */
export const DIGIT_BREAK = '\u00a6';

/** A line without its decorations. */
export interface LogLine {
  /** The rank or worker that its prefix names. */
  rank: string | null;
  text: string;
  /** In lower case and without white space, so that wrapping at any column changes nothing. */
  squashed: string;
}

// The ways in which JSON, Python, journals and web pages spell the escape that starts a terminal code.
const SPELLED_ESCAPE =
  /(?:\\{1,4}(?:u001b|x1b|033|e)|#033|\^\[|[\p{Cc}\u241b\ufffd])(?=\[[\d;?]{0,40}[a-zA-Z])/gu;
// A colour whose escape was lost altogether. "[20miB" is a size.
const BARE_COLOUR = /\[\d{1,2}(?:;\d{1,3}){0,8}m(?![a-z]?[iB]\b)/g;
const ESCAPED_BREAK = /\\{1,4}[nr]|\r/;
const ESCAPED_CHARACTER = /\\{1,4}(?:u([\da-fA-F]{4})|(["'/])|t)/g;

const RANK_PREFIX =
  /^\s{0,8}(?:\[((?:rank|default) ?\d{1,5})\]:?|\[(\d{1,5},\d{1,5})\]<std(?:err|out)>:|\([^()]{0,60}pid=(\d{1,10})[^()]{0,40}\)|([a-z][\w.-]{0,60}[-_]\d{1,4}) {1,30}\|)/i;
const TASK_LABEL = /^ {0,4}(\d{1,4}): /;
const DECORATION =
  /^\s{0,8}(?:\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d[\d.,]{0,10}(?:Z|[+-]\d\d:?\d\d)?\]?:?|\[\d\d:\d\d:\d\d[\d.,]{0,10}\]|[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \S{1,64} \S{1,64}:|(?:ERROR|WARNING|INFO) \d\d-\d\d \d\d:\d\d:\d\d(?: \[?[\w./]{1,80}:\d{1,6}\])?|\[?(?:ERROR|WARN(?:ING)?|INFO)\]?:? |std(?:err|out) [FP] |E {3}|[|>#] |\{"log":"|","stream":.{0,200})/;
const BLANKS = /[\s\p{Cc}\u2500-\u257f\ufeff]+/gu;
const BLANKS_IN_NUMBER = /(?<=\d)[ \t]+(?=\d)/g;
const NARROWEST_TERMINAL = 20;

/** Undoes what terminals, loggers, launchers and JSON do to a program's output, one line at a time. */
export class LineCleaner {
  #afterTaskLabel = true;
  #afterDigit = false;
  #widths: [number, number] = [0, 0];

  /** One line may give several, when it holds escaped line breaks. */
  clean(raw: string): LogLine[] {
    return stripTerminalCodes(raw.replace(SPELLED_ESCAPE, '\x1b'))
      .replace(BARE_COLOUR, '')
      .split(ESCAPED_BREAK)
      .filter((line) => line !== '')
      .map((line) => this.#cleanOne(line.replace(ESCAPED_CHARACTER, unescaped)));
  }

  /** A cleaner in the same state, for trying a line that is not yet finished. */
  copy(): LineCleaner {
    const copy = new LineCleaner();
    copy.#afterTaskLabel = this.#afterTaskLabel;
    copy.#afterDigit = this.#afterDigit;
    copy.#widths = this.#widths;
    return copy;
  }

  #cleanOne(line: string): LogLine {
    // Slurm's "3: " also starts a line wrapped at "device 3: ...", so it counts only on consecutive lines.
    const label = TASK_LABEL.exec(line);
    const labelled = label !== null && this.#afterTaskLabel;
    this.#afterTaskLabel = label !== null;
    let rank = labelled ? (label[1] ?? null) : null;
    let text = labelled ? line.slice(label[0].length) : line;
    for (let depth = 0; depth < 6; depth++) {
      const named = RANK_PREFIX.exec(text);
      const prefix = named ?? DECORATION.exec(text);
      if (!prefix) break;
      if (named) rank = `${rank ?? ''}/${named.slice(1).join('')}`;
      text = text.slice(prefix[0].length);
    }

    let squashed = text.replace(BLANKS_IN_NUMBER, DIGIT_BREAK).replace(BLANKS, '').toLowerCase();
    if (this.#afterDigit && /^\d/.test(squashed) && !this.#continuesNumber(line))
      squashed = DIGIT_BREAK + squashed;
    if (squashed !== '') this.#afterDigit = /\d/.test(squashed.slice(-1));
    this.#widths = [line.length, this.#widths[0]];
    return { rank, text, squashed };
  }

  /** Whether a terminal cut the line before: it then has the width of a neighbour, or left only digits over. */
  #continuesNumber(line: string): boolean {
    const [last, beforeLast] = this.#widths;
    if (last < NARROWEST_TERMINAL || line.length > last || !/^\d/.test(line)) return false;
    return last === beforeLast || last === line.length || /^\d{1,20}\W{0,3}$/.test(line);
  }
}

function unescaped(_escape: string, code?: string, character?: string): string {
  return code === undefined ? (character ?? ' ') : String.fromCharCode(parseInt(code, 16));
}
