import { INCOMPLETE_DATA_CODES, type Note, note } from '../../model/note.js';
import * as words from '../../wording/report-notes.js';

const MAX_PER_CODE = 20;
const MAX_CODES = 50;
const MAX_IDS = 256;

/** A source's warnings, with repeats merged and their number bounded. */
export class WarningList {
  readonly #byCode = new Map<string, Map<string, Note>>();
  #leftOut = 0;

  add({ code, message, devices, pids }: Note): void {
    const byMessage = this.#byCode.get(code) ?? new Map<string, Note>();
    const earlier = byMessage.get(message);
    // Gates read these codes, so they always get in.
    const isVital = INCOMPLETE_DATA_CODES.includes(code);
    const full =
      byMessage.size === 0 ? this.#byCode.size >= MAX_CODES && !isVital : byMessage.size >= MAX_PER_CODE;
    if (!earlier && full) {
      this.#leftOut++;
      return;
    }
    byMessage.set(message, note(code, message, union(earlier?.devices, devices), union(earlier?.pids, pids)));
    this.#byCode.set(code, byMessage);
  }

  has(code: string): boolean {
    return this.#byCode.has(code);
  }

  notes(): Note[] {
    const notes = [...this.#byCode.values()].flatMap((byMessage) => [...byMessage.values()]);
    if (this.#leftOut > 0) {
      notes.push(note('warnings-left-out', words.warningsLeftOut(this.#leftOut)));
    }
    return notes;
  }
}

function union(earlier: number[] | undefined, later: number[]): number[] {
  return [...new Set([...(earlier ?? []), ...later])].sort((a, b) => a - b).slice(0, MAX_IDS);
}
