import type { Maybe } from '../../model/metrics.js';
import type { PhaseEdge, PhaseSpan } from '../state/phases.js';
import { Tally } from './tally.js';

/** One occurrence of a phase, which several ranks may share. */
export interface Occurrence {
  /** Its place among all occurrences, by when they began. */
  order: number;
  name: string;
  startMs: number;
  tallies: Map<number, Tally>;
  /** Every process that has entered it, and how many are still inside. */
  entered: Set<Maybe>;
  inside: number;
}

/** Gathers processes' phases into occurrences, each from the first rank that enters until the last one leaves. */
export class PhaseOccurrences {
  readonly #open = new Set<Occurrence>();
  readonly #bySpan = new Map<PhaseSpan, Occurrence>();
  #begun = 0;

  /** Adds a card's latest stretch to every phase that it fell in. */
  extend(device: number, stretch: Tally): void {
    for (const { tallies } of this.#open) {
      const tally = tallies.get(device) ?? new Tally();
      tally.extend(stretch);
      tallies.set(device, tally);
    }
  }

  /** Returns the occurrences that the edge ends. */
  cross({ ended, begun }: PhaseEdge): Occurrence[] {
    const over = ended.flatMap((span) => this.#leave(span));
    if (begun) this.#enter(begun);
    return over;
  }

  #enter(span: PhaseSpan): void {
    const { name, pid, startMs } = span;
    const occurrence = [...this.#open].find((open) => open.name === name && !open.entered.has(pid)) ?? {
      order: this.#begun++,
      name,
      startMs,
      tallies: new Map<number, Tally>(),
      entered: new Set<Maybe>(),
      inside: 0,
    };
    occurrence.entered.add(pid);
    occurrence.inside++;
    this.#open.add(occurrence);
    this.#bySpan.set(span, occurrence);
  }

  #leave(span: PhaseSpan): Occurrence[] {
    const occurrence = this.#bySpan.get(span);
    this.#bySpan.delete(span);
    if (!occurrence || --occurrence.inside > 0) return [];
    this.#open.delete(occurrence);
    return [occurrence];
  }
}
