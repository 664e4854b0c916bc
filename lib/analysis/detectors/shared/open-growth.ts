import { outlasts, SETTLED_FACTOR, WORKED_ON_SHARE } from '../../series/settling.js';
import type { FloorPoint } from '../../series/floor.js';
import type { Trend } from '../../series/trend.js';
import { LEAST_CONTEXT_BYTES } from '../../state/holder.js';
import type { Thresholds } from '../thresholds.js';

/** Whatever a series takes in this first share of its life is its start-up. */
const START_UP_SHARE = 0.1;
/** A cache goes on taking small blocks long after it has settled. They come to less than this share of the least growth. */
const SLIGHT_SHARE = 0.5;
/** Enough that one of them is likely to fall clear of a pool's own steps. */
const LATE_TIMES = 16;
/** A job takes at most this share of `leakSuspectMs` between freeing its memory and exiting. */
const EXIT_SHARE = 0.25;

export function exitMsOf({ leakSuspectMs }: Thresholds): number {
  return EXIT_SHARE * leakSuspectMs;
}

/** Growth that had not stopped at some moment, but was too short or too uneven to be called a leak. */
export interface OpenGrowth {
  timeMs: number;
  sinceMs: number;
  /** Since `sinceMs`, and since the series began. */
  riseBytes: number;
  totalBytes: number;
  /** Since each of several times in its later half, which no start-up is part of. */
  late: { sinceMs: number; riseBytes: number }[];
}

/** A height from which a series fell, with the growth that was open there. */
interface Top {
  bytes: number;
  timeMs: number;
  growth: OpenGrowth | undefined;
  /** The holder's time at work from which it has worked on without that memory. */
  workedOnMs: number;
}

function isNearerStart(bytes: number, start: FloorPoint, top: Top): boolean {
  return bytes - start.bytes <= top.bytes - bytes;
}

/** Finds a floor's open growth, and keeps it when the memory is freed, as it is when a job is about to exit. */
export class GrowthWatch {
  /** The series starts before the job does. */
  readonly startsEmpty: boolean;
  /** The least growth that counts. */
  leastBytes: number;

  readonly #trend: Trend;
  readonly #thresholds: Thresholds;
  /** The top that it is falling from, and the last from which it fell half the way back to its start. */
  #falling: Top | undefined;
  #freed: Top | undefined;
  /** For how long a climb to that height is only the next turn of a cycle. */
  #cycleEndsMs = -Infinity;

  constructor(trend: Trend, thresholds: Thresholds, startsEmpty: boolean) {
    this.#trend = trend;
    this.#thresholds = thresholds;
    this.startsEmpty = startsEmpty;
    this.leastBytes = thresholds.leakMinBytes;
  }

  /** Call before the floor takes the reading. */
  add(timeMs: number, bytes: number, workMs: number): void {
    const { floor } = this.#trend;
    const { leastBytes } = this;
    const topBytes = floor.top.bytes;
    if (!(bytes < topBytes - leastBytes)) return;
    const exitMs = exitMsOf(this.#thresholds);
    const freed = this.#freed;
    const recordBytes = freed ? freed.bytes + leastBytes : -Infinity;
    const start = floor.at(0);
    let top = this.#falling;
    if (!top || top.bytes < topBytes || timeMs - top.timeMs > exitMs) {
      const growth = topBytes > recordBytes ? this.current(timeMs) : undefined;
      const workedOnMs = workMs + Math.max(exitMs, WORKED_ON_SHARE * (workMs - start.workMs));
      top = this.#falling = { bytes: topBytes, timeMs, growth, workedOnMs };
    }
    if (!isNearerStart(bytes, start, top)) return;
    this.#falling = undefined;
    if (!freed || top.bytes > recordBytes) this.#freed = top;
    else if (!isNearerStart(top.bytes, start, freed)) {
      this.#cycleEndsMs = timeMs + (timeMs - freed.timeMs) / SETTLED_FACTOR;
      this.#freed = { ...freed, timeMs, growth: undefined };
    }
  }

  /** Its growth, if the floor has taken several steps since its start-up, and has not settled. */
  current(nowMs: number): OpenGrowth | undefined {
    const { floor, workMs } = this.#trend;
    const freed = this.#freed;
    const { leastBytes } = this;
    const isCycle = freed && nowMs < this.#cycleEndsMs && floor.top.bytes <= freed.bytes + leastBytes;
    const endMs = isCycle ? freed.timeMs : nowMs;
    const start = this.#start();
    const last = this.#lastRise(floor.indexAt(endMs));
    const grown = { ms: last.timeMs - start.timeMs, workMs: last.workMs - start.workMs };
    if (outlasts({ ms: endMs - last.timeMs, workMs: workMs - last.workMs }, grown, SETTLED_FACTOR))
      return undefined;
    const sinceMs = start.timeMs + START_UP_SHARE * grown.ms;
    // No one step counts for more than the least growth, so it takes two.
    if (floor.riseBetween(sinceMs, endMs, leastBytes) < (1 + SLIGHT_SHARE) * leastBytes) return undefined;
    const totalBytes = floor.top.bytes - floor.at(0).bytes;
    const late = Array.from({ length: LATE_TIMES }, (_, index) => {
      const lateMs = start.timeMs + (grown.ms * (1 + index / LATE_TIMES)) / 2;
      return { sinceMs: lateMs, riseBytes: floor.riseBetween(lateMs, endMs) };
    });
    return { timeMs: nowMs, sinceMs, riseBytes: floor.riseBetween(sinceMs, endMs), totalBytes, late };
  }

  /** The growth that was open when the memory was freed, unless the holder has worked on since. */
  beforeFreeing(): OpenGrowth | undefined {
    const freed = this.#freed;
    return freed && this.#trend.workMs < freed.workedOnMs ? freed.growth : undefined;
  }

  /** The next climb is another process's. */
  forget(): void {
    this.#freed = this.#falling = undefined;
  }

  /** When the floor came to within a slight rise of a point. */
  #lastRise(index: number): FloorPoint {
    const { floor } = this.#trend;
    const leastBytes = floor.at(index).bytes - SLIGHT_SHARE * this.leastBytes;
    let first = index;
    while (first > 0 && floor.at(first - 1).bytes > leastBytes) first--;
    return floor.at(first);
  }

  #start(): FloorPoint {
    const { floor } = this.#trend;
    const first = floor.at(0);
    for (let index = 1; this.startsEmpty && index < floor.length; index++) {
      if (floor.at(index).bytes > first.bytes + LEAST_CONTEXT_BYTES) return floor.at(index);
    }
    return first;
  }
}
