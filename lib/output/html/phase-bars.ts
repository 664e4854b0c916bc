import type { PhaseSpan } from '../../analysis/state/phases.js';
import type { Span } from '../span-rows.js';

type Bar = Span & { name: string };

const MOST_BARS = 3000;

/** The phases to draw, in bounded memory: ranks that share one make one bar, and the longest bars are kept. */
export class PhaseBars {
  /** How many bars were too short to keep. */
  omitted = 0;
  #bars: Bar[] = [];

  add(spans: readonly PhaseSpan[]): void {
    for (const { name, startMs, endMs } of spans) this.#bars.push({ name, start: startMs, end: endMs });
    if (this.#bars.length > 2 * MOST_BARS) this.#prune();
  }

  finish(): Bar[] {
    this.#prune();
    return this.#bars;
  }

  #prune(): void {
    const latestByName = new Map<string, Bar>();
    const merged = this.#bars
      .sort((a, b) => a.start - b.start)
      .filter((bar) => {
        const latest = latestByName.get(bar.name);
        const joins = latest !== undefined && bar.start < latest.end;
        if (joins) latest.end = Math.max(latest.end, bar.end);
        else latestByName.set(bar.name, bar);
        return !joins;
      });
    this.#bars = merged.sort((a, b) => b.end - b.start - (a.end - a.start)).slice(0, MOST_BARS);
    this.omitted += merged.length - this.#bars.length;
  }
}
