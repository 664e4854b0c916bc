import type { ExplainOomOptions, OomExplanation } from '../../../model/oom.js';
import { checkOptions, integerBetween, type Rules } from '../../../model/options.js';
import { CHARACTERS_AFTER, CHARACTERS_BEFORE, findMessage, type Found, preferred } from './find-message.js';
import { LineCleaner, type LogLine } from './log-lines.js';
import { explainStatement } from './verdict.js';

export const EXPLAIN_OOM_RULES: Rules<ExplainOomOptions> = { batchSize: integerBetween(1) };

const MAX_LINE_CHARACTERS = 65_536;
const STRETCH_CHARACTERS = 131_072;
/** Ranks past this many share one transcript. */
const MAX_SPEAKERS = 64;

/** The recent output of one rank, and the best message in all that came before it. */
class Transcript {
  #text = '';
  #scannedTo = 0;
  #found: Found | null = null;

  add(squashed: string): void {
    this.#text += squashed;
    if (this.#text.length < STRETCH_CHARACTERS) return;
    const to = this.#text.length - CHARACTERS_AFTER;
    this.#found = preferred(this.#found, findMessage(this.#text, this.#scannedTo, to));
    this.#text = this.#text.slice(to - CHARACTERS_BEFORE);
    this.#scannedTo = CHARACTERS_BEFORE;
  }

  /** The best message so far, as if `unfinished` were added. */
  best(unfinished: string): Found | null {
    return preferred(this.#found, findMessage(this.#text + unfinished, this.#scannedTo, Infinity));
  }
}

/** Finds a GPU out-of-memory error in a log of any length, in linear time and bounded memory. */
export class OomScanner {
  readonly #cleaner = new LineCleaner();
  readonly #transcripts = new Map<string, Transcript>();
  #speaking = this.#transcriptOf('');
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
    const unfinished = new Map<Transcript, string>();
    let speaking = this.#speaking;
    for (const { speaker, squashed } of this.#cleaner.copy().clean(this.#unfinishedLine)) {
      if (speaker !== null) speaking = this.#transcriptOf(speaker);
      unfinished.set(speaking, (unfinished.get(speaking) ?? '') + squashed);
    }
    const [found] = [...this.#transcripts.values()]
      .flatMap((transcript) => transcript.best(unfinished.get(transcript) ?? '') ?? [])
      .sort((a, b) => b.weight - a.weight);
    return found ? explainStatement(found.statement, options.batchSize ?? null) : null;
  }

  /** A line without a prefix continues the one before it. */
  #add({ speaker, squashed }: LogLine): void {
    if (speaker !== null) this.#speaking = this.#transcriptOf(speaker);
    this.#speaking.add(squashed);
  }

  #transcriptOf(speaker: string): Transcript {
    const key = this.#transcripts.has(speaker) || this.#transcripts.size < MAX_SPEAKERS ? speaker : '';
    let transcript = this.#transcripts.get(key);
    if (!transcript) this.#transcripts.set(key, (transcript = new Transcript()));
    return transcript;
  }
}
