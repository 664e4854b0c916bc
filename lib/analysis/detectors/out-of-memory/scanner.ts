import type { ExplainOomOptions, OomExplanation } from '../../../model/oom.js';
import { checkOptions, integerBetween, type Rules } from '../../../model/options.js';
import { inContext } from './context.js';
import { CHARACTERS_AFTER, CHARACTERS_BEFORE, findMessage, type Found, preferred } from './find-message.js';
import { explainStatement } from './from-message.js';
import { hintIn } from './hints.js';
import { LineCleaner, type LogLine } from './log-lines.js';

export const EXPLAIN_OOM_RULES: Rules<ExplainOomOptions> = { batchSize: integerBetween(1) };

const MAX_LINE_CHARACTERS = 65_536;
const STRETCH_CHARACTERS = 131_072;
/** Ranks past this many share one output. */
const MAX_RANKS = 64;

/** The recent output of one rank, and the best message in all that came before it. */
class RankOutput {
  #text = '';
  #scannedTo = 0;
  #found: Found | null = null;
  #hint: string | null = null;

  add(squashed: string): void {
    this.#text += squashed;
    if (this.#text.length < STRETCH_CHARACTERS) return;
    const to = this.#text.length - CHARACTERS_AFTER;
    this.#found = preferred(this.#found, findMessage(this.#text, this.#scannedTo, to));
    this.#hint = this.hint;
    this.#text = this.#text.slice(to - CHARACTERS_BEFORE);
    this.#scannedTo = CHARACTERS_BEFORE;
  }

  get hint(): string | null {
    return this.#hint ?? hintIn(this.#text);
  }

  /** The best message so far, as if `unfinished` were added. */
  best(unfinished: string): Found | null {
    return preferred(this.#found, findMessage(this.#text + unfinished, this.#scannedTo, Infinity));
  }
}

/** Finds a GPU out-of-memory error in a log of any length, in linear time and bounded memory. */
export class OomScanner {
  readonly #cleaner = new LineCleaner();
  readonly #outputs = new Map<string, RankOutput>();
  #current = this.#outputOf('');
  #unfinishedLine = '';

  /** Takes the next piece of the log, cut anywhere. */
  push(text: string): void {
    for (let start = 0; start < text.length;) {
      const piece = text.slice(start, start + MAX_LINE_CHARACTERS - this.#unfinishedLine.length);
      const end = piece.indexOf('\n');
      this.#unfinishedLine += end < 0 ? piece : piece.slice(0, end);
      start += end < 0 ? piece.length : end + 1;
      if (end < 0 && this.#unfinishedLine.length < MAX_LINE_CHARACTERS) return;
      for (const line of this.#cleaner.clean(this.#unfinishedLine)) this.#add(line);
      this.#unfinishedLine = '';
    }
  }

  /** Explains the log so far, or gives null when it holds no such error. More may be pushed afterwards. */
  explain(options: ExplainOomOptions = {}): OomExplanation | null {
    checkOptions('explainOom', options, EXPLAIN_OOM_RULES);
    const unfinished = new Map<RankOutput, string>();
    let current = this.#current;
    for (const { rank, squashed } of this.#cleaner.copy().clean(this.#unfinishedLine)) {
      if (rank !== null) current = this.#outputOf(rank);
      unfinished.set(current, (unfinished.get(current) ?? '') + squashed);
    }
    const [found] = [...this.#outputs.values()]
      .flatMap((output) => output.best(unfinished.get(output) ?? '') ?? [])
      .sort((a, b) => b.weight - a.weight);
    return found
      ? explainStatement(inContext(found.statement, found.around), options.batchSize ?? null)
      : null;
  }

  /** What to say of an error, in the finished lines, that is often but not certainly for want of memory. */
  hint(): string | null {
    return [...this.#outputs.values()].map(({ hint }) => hint).find((hint) => hint !== null) ?? null;
  }

  /** A line without a prefix continues the one before it. */
  #add({ rank, squashed }: LogLine): void {
    if (rank !== null) this.#current = this.#outputOf(rank);
    this.#current.add(squashed);
  }

  #outputOf(rank: string): RankOutput {
    const key = this.#outputs.has(rank) || this.#outputs.size < MAX_RANKS ? rank : '';
    let output = this.#outputs.get(key);
    if (!output) this.#outputs.set(key, (output = new RankOutput()));
    return output;
  }
}
