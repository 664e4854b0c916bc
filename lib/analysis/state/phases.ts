import type { Mark } from '../../model/batch.js';
import type { Maybe } from '../../model/metrics.js';

/** Beyond this many phases at once, the oldest is ended: its closing mark was probably lost. */
export const MOST_OPEN_PHASES = 512;

/** One process's stay in a phase. */
export interface PhaseSpan {
  readonly name: string;
  readonly pid: Maybe;
  readonly startMs: number;
  /** NaN while it lasts. */
  endMs: number;
}

/** What one mark, or the end of the data, did to the open phases. */
export interface PhaseEdge {
  timeMs: number;
  ended: PhaseSpan[];
  begun: PhaseSpan | undefined;
}

/** Pairs phase marks into spans. */
export class Phases {
  /** Whether a phase was ended early to stay within the limit. */
  overflowed = false;
  readonly #open = new Map<string, PhaseSpan>();

  /** The oldest first. */
  get open(): PhaseSpan[] {
    return [...this.#open.values()];
  }

  /** @internal */
  add({ name, value, pid, timeMs }: Mark): PhaseEdge {
    const key = `${pid ?? ''} ${value === null ? '' : Math.abs(value)}`;
    const ended = this.#end(key, timeMs);
    const begins = value === null ? name !== '' : value > 0;
    const begun = begins ? { name, pid, startMs: timeMs, endMs: NaN } : undefined;
    if (begun) this.#open.set(key, begun);
    const [oldest] = this.#open.size > MOST_OPEN_PHASES ? this.#open.keys() : [];
    if (oldest !== undefined) {
      this.overflowed = true;
      ended.push(...this.#end(oldest, timeMs));
    }
    return { timeMs, ended, begun };
  }

  /** @internal */
  endAll(timeMs: number): PhaseEdge {
    return {
      timeMs,
      ended: [...this.#open.keys()].flatMap((key) => this.#end(key, timeMs)),
      begun: undefined,
    };
  }

  #end(key: string, timeMs: number): PhaseSpan[] {
    const span = this.#open.get(key);
    if (!span) return [];
    this.#open.delete(key);
    span.endMs = Math.max(span.startMs, timeMs);
    return [span];
  }
}
