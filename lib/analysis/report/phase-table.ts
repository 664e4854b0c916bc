import { type Note, note } from '../../model/note.js';
import type { PhaseReport } from '../../model/report.js';
import * as words from '../../wording/report-notes.js';
import { mergePhases } from './merge-phases.js';

/** Up to this many phases, each occurrence has an entry; beyond it, each name has one. */
export const MAX_PHASES = 1000;

interface Entry {
  order: number;
  phase: PhaseReport;
}

/** The phases that have ended. */
export class PhaseTable {
  #occurrences: Entry[] = [];
  readonly #byName = new Map<string, Entry>();
  #count = 0;
  #leftOut = 0;

  add(order: number, phase: PhaseReport): void {
    this.#occurrences.push({ order, phase });
    if (++this.#count <= MAX_PHASES) return;
    for (const entry of this.#occurrences) this.#merge(entry);
    this.#occurrences = [];
  }

  /** In the order in which they began. */
  phases(): PhaseReport[] {
    return [...this.#occurrences, ...this.#byName.values()]
      .sort((a, b) => a.order - b.order)
      .map((entry) => entry.phase);
  }

  warnings(): Note[] {
    if (this.#count <= MAX_PHASES) return [];
    return [note('phases-merged', words.phasesMerged(this.#count, MAX_PHASES, this.#leftOut))];
  }

  #merge(entry: Entry): void {
    const earlier = this.#byName.get(entry.phase.name);
    if (earlier) earlier.phase = mergePhases(earlier.phase, entry.phase);
    else if (this.#byName.size < MAX_PHASES) this.#byName.set(entry.phase.name, entry);
    else this.#leftOut++;
  }
}
