import { note, type Note } from '../../model/note.js';
import { printable } from '../../model/printable.js';

const EXAMPLES = 5;
const MAX_NOTES = 100;

/** Text from a log, fit to stand in a message. */
export function quote(text: string): string {
  return `"${printable(text.length > 60 ? `${text.slice(0, 60)}...` : text)}"`;
}

/** What can happen on any number of lines, and makes one warning, at the end. */
const TALLIES = {
  'lines-skipped': 'Skipped what is not a whole row of readings',
  'values-unreadable': 'Took a value that is unreadable or impossible as unknown',
  'cards-uncertain':
    'The rows do not name their card, and some samples lack rows or have too many, so readings may have gone to the wrong card. Log the index column too. First seen',
  'clock-stepped-back':
    'The clock steps back, as when runs are appended, summer time ends or rows are sorted by card. Later rows were moved to follow on, after a gap',
} as const;

/** Gathers a log's warnings, in bounded space. */
export class LogWarnings {
  readonly #messages = new Set<string>();
  readonly #tallies = new Map<keyof typeof TALLIES, { count: number; lines: number[] }>();
  #pending: Note[] = [];

  once(code: string, message: string): void {
    if (this.#messages.has(message) || this.#messages.size >= MAX_NOTES) return;
    this.#messages.add(message);
    this.#pending.push(note(code, message));
  }

  tally(code: keyof typeof TALLIES, lineNumber: number): void {
    let tally = this.#tallies.get(code);
    if (!tally) this.#tallies.set(code, (tally = { count: 0, lines: [] }));
    if (tally.lines.at(-1) === lineNumber) return;
    if (tally.count++ < EXAMPLES) tally.lines.push(lineNumber);
  }

  take(last: boolean): Note[] {
    const notes = this.#pending;
    this.#pending = [];
    for (const [code, { count, lines }] of last ? this.#tallies : []) {
      const more = count > lines.length ? ` and ${count - lines.length} more` : '';
      notes.push(note(code, `${TALLIES[code]}: line${count > 1 ? 's' : ''} ${lines.join(', ')}${more}.`));
    }
    return notes;
  }
}

/** What a refusal offers instead. */
export const LOG_COMMAND =
  'nvidia-smi --query-gpu=timestamp,index,memory.used,memory.total,utilization.gpu --format=csv -l 1 > gpu.csv';
