import type { Mark } from '../../model/batch.js';
import type { Maybe } from '../../model/metrics.js';
import type { Holder } from './holder.js';

/** Ranks come and go over a long run; the counter that has been silent longest makes room. */
export const MOST_COUNTERS = 1024;

/** A value of the job's own, from one process, card and allocator where the job said which. */
export interface Counter {
  readonly key: string;
  readonly name: string;
  readonly device: Maybe;
  readonly pid: Maybe;
  readonly allocator: string | null;
  /** It repeats an allocator's readings, which `RunState.allocators` has whole. */
  readonly fromAgent: boolean;
  /** Over the whole run. */
  readonly first: number;
  last: number;
  min: number;
  max: number;
  samples: number;
  /** The least and the most in the latest frame that had a value. */
  low: number;
  high: number;
  timeMs: number;
  /** Its process has left the card. */
  ended: boolean;
}

/** The job's counters. `liveBytes` and `reservedBytes` are the level of memory below a process: its allocators. */
export class Counters {
  /** Those that were given a value in this frame, and those that ended or were dropped in it. */
  readonly fresh = new Set<Counter>();
  readonly ended = new Set<Counter>();
  /** Whether any were dropped to stay within the limit. */
  overflowed = false;

  readonly #byKey = new Map<string, Counter>();
  /** Those that had not ended before this frame, until any changes. A long run has mostly ended ones. */
  #current: Counter[] | undefined;

  all(): Counter[] {
    return [...this.#byKey.values()];
  }

  /** The counters of one name that describe a holder. One that names no process is the card's main holder's. */
  of(holder: Holder, name: string): Counter[] {
    if (this.#byKey.size === 0) return [];
    const { card, process } = holder;
    this.#current ??= this.all().filter((counter) => !counter.ended || this.ended.has(counter));
    const named = this.#current.filter((counter) => counter.name === name);
    const here = named.filter(({ device }) => device === null || device === card.index);
    const isMain = card.mainHolder === holder;
    const own = here.filter(({ pid }) => (pid === null ? isMain : pid === process?.pid));
    if (own.length > 0 || !isMain) return own;
    // The process that counts may be listed without its memory, under another PID, or not at all.
    return !process || (process.inJob && named.length === 1) ? here : [];
  }

  /** What a holder's allocators hold together; NaN without such a counter. */
  bytesOf(holder: Holder, name: 'liveBytes' | 'reservedBytes'): number {
    const counters = this.of(holder, name);
    return counters.length > 0 ? counters.reduce((sum, { low }) => sum + low, 0) : NaN;
  }

  /** @internal */
  add(
    { name, value, device, pid, allocator = null, timeMs }: Omit<Mark, 'kind'>,
    fromAgent = false,
  ): Counter | undefined {
    if (value === null || !Number.isFinite(value)) return undefined;
    const key = `counter/${device ?? ''}/${pid ?? ''}/${allocator ?? ''}/${name}`;
    const counter = this.#byKey.get(key) ?? {
      ...{ key, name, device, pid, allocator, fromAgent, timeMs, samples: 0, ended: false },
      ...{ first: value, last: value, min: value, max: value, low: value, high: value },
    };
    const again = this.fresh.has(counter);
    counter.low = again ? Math.min(counter.low, value) : value;
    counter.high = again ? Math.max(counter.high, value) : value;
    counter.min = Math.min(counter.min, value);
    counter.max = Math.max(counter.max, value);
    counter.last = value;
    counter.timeMs = timeMs;
    counter.ended = false;
    counter.samples++;
    this.#current = undefined;
    if (again) return counter;
    this.fresh.add(counter);
    this.#byKey.delete(key);
    this.#byKey.set(key, counter);
    const [stalest] = this.#byKey.size > MOST_COUNTERS ? this.#byKey.values() : [];
    if (stalest) {
      this.#byKey.delete(stalest.key);
      this.ended.add(stalest);
      this.overflowed = true;
    }
    return counter;
  }

  /** @internal */
  endWith({ process, card }: Holder): void {
    for (const counter of this.#byKey.values()) {
      if (counter.pid !== process?.pid || (counter.device ?? card.index) !== card.index) continue;
      counter.ended = true;
      this.ended.add(counter);
      this.#current = undefined;
    }
  }

  /** @internal */
  nextFrame(): void {
    if (this.fresh.size > 0) this.fresh.clear();
    if (this.ended.size === 0) return;
    this.ended.clear();
    this.#current = undefined;
  }
}
