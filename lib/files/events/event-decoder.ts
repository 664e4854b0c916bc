import { type Note, note } from '../../model/note.js';
import { StreamDecoder } from '../input/decoder.js';
import { type JobMessage, parseEventLine } from './event-line.js';

const LONGEST_LINE_CHARACTERS = 512 * 1024;
const MOST_NAMED_LINES = 3;

/** Turns the bytes of GPUSCOPE_EVENTS, cut anywhere, into events. No input makes it throw or grow. */
export class EventDecoder {
  #text = new StreamDecoder();
  /** Cut just past the limit, which is enough to refuse it. */
  #unfinishedLine = '';
  #lineNumber = 0;
  #badLines = 0;
  readonly #problems: string[] = [];
  readonly #variable: string;

  constructor(variable = 'GPUSCOPE_EVENTS') {
    this.#variable = variable;
  }

  push(bytes: Uint8Array): JobMessage[] {
    const lines = (this.#unfinishedLine + this.#text.write(bytes)).split('\n');
    this.#unfinishedLine = (lines.pop() ?? '').slice(0, LONGEST_LINE_CHARACTERS + 1);
    return lines.flatMap((line) => this.#read(line));
  }

  /** The events of a last line that has no line end. What is pushed afterwards is a new text. */
  end(): JobMessage[] {
    const line = this.#unfinishedLine + this.#text.end();
    this.#text = new StreamDecoder();
    this.#unfinishedLine = '';
    return this.#read(line);
  }

  /** One warning for all the lines that were skipped so far. */
  warnings(): Note[] {
    if (this.#badLines === 0) return [];
    const count = this.#badLines === 1 ? '1 line' : `${this.#badLines} lines`;
    const more = this.#badLines > this.#problems.length ? '; and others' : '';
    const message = `Skipped ${count} of ${this.#variable} (${this.#problems.join('; ')}${more}). Append one JSON object a line, such as {"phase":"load"}, each in a single write.`;
    return [note('bad-event', message)];
  }

  #read(line: string): JobMessage[] {
    this.#lineNumber++;
    const tooLong = line.length > LONGEST_LINE_CHARACTERS;
    // Trimming also takes off the byte order mark that each of several writers may add.
    const text = line.trim();
    if (text === '' && !tooLong) return [];
    const parsed = tooLong
      ? { problem: `it is over ${LONGEST_LINE_CHARACTERS} characters` }
      : parseEventLine(text);
    if (Array.isArray(parsed)) return parsed;
    if (++this.#badLines <= MOST_NAMED_LINES)
      this.#problems.push(`line ${this.#lineNumber}: ${parsed.problem}`);
    return [];
  }
}
