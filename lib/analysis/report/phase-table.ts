import { note, type Note } from '../../model/note.js';
import type { PhaseReport } from '../../model/report.js';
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
    const leftOut =
      this.#leftOut > 0 ? ` ${this.#leftOut} with further names are left out: use fewer distinct names.` : '';
    const message = `There were ${this.#count} phases, more than the ${MAX_PHASES} that a report lists, so those of one name are merged.${leftOut}`;
    return [note('phases-merged', message)];
  }

  #merge(entry: Entry): void {
    const earlier = this.#byName.get(entry.phase.name);
    if (earlier) earlier.phase = mergePhases(earlier.phase, entry.phase);
    else if (this.#byName.size < MAX_PHASES) this.#byName.set(entry.phase.name, entry);
    else this.#leftOut++;
  }
}
