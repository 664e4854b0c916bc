import type { Mark } from '../model/batch.js';
import type { Maybe } from '../model/metrics.js';
import type { Span } from './span-rows.js';

/** The time that one process spent in a phase, in Unix ms. */
export interface PhaseSpan extends Span {
  name: string;
  pid: Maybe;
}

// With more open than this, the oldest is closed: its closing mark was probably lost.
const MOST_OPEN = 256;

/** Pairs phase marks into spans. A report will not do for a timeline: it merges phases once they are many. */
export class PhaseSpans {
  readonly #open = new Map<string, Mark>();

  /** The spans that these marks end. */
  push(marks: readonly Mark[]): PhaseSpan[] {
    return marks.flatMap((mark) => {
      if (mark.kind !== 'phase') return [];
      const key = `${mark.pid ?? ''} ${mark.value === null ? '' : Math.abs(mark.value)}`;
      const ended = this.#close(key, mark.timeMs);
      if (mark.value === null ? mark.name !== '' : mark.value > 0) this.#open.set(key, mark);
      const [oldest = key] = this.#open.keys();
      return this.#open.size > MOST_OPEN ? [...ended, ...this.#close(oldest, mark.timeMs)] : ended;
    });
  }

  /** The spans that no mark has ended. */
  finish(endMs: number): PhaseSpan[] {
    return [...this.#open.keys()].flatMap((key) => this.#close(key, endMs));
  }

  #close(key: string, timeMs: number): PhaseSpan[] {
    const mark = this.#open.get(key);
    this.#open.delete(key);
    return mark
      ? [{ name: mark.name, pid: mark.pid, start: mark.timeMs, end: Math.max(mark.timeMs, timeMs) }]
      : [];
  }
}
