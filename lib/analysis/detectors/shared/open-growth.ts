import type { Floor } from '../../series/floor.js';
import { LEAST_CONTEXT_BYTES } from '../../state/holder.js';
import type { Thresholds } from '../thresholds.js';

/** Growth that had not stopped at some moment, but was too short or too uneven to be called a leak. */
export interface OpenGrowth {
  timeMs: number;
  sinceMs: number;
  /** Since `sinceMs`, and since the series began. */
  riseBytes: number;
  totalBytes: number;
}

/** A height from which a series fell, with the growth that was open there. */
interface Top {
  bytes: number;
  timeMs: number;
  growth: OpenGrowth | undefined;
}

/** Finds a floor's open growth, and keeps it when the memory is freed, as it is when a job is about to exit. */
export class GrowthWatch {
  readonly #floor: Floor;
  readonly #thresholds: Thresholds;
  /** The series starts before the job does. */
  readonly #startsEmpty: boolean;
  /** The top that it is falling from, and the last from which it fell half the way back to its start. */
  #falling: Top | undefined;
  #freed: Top | undefined;
  /** For how long a climb to that height is only the next turn of a cycle. */
  #cycleEndsMs = -Infinity;

  constructor(floor: Floor, thresholds: Thresholds, startsEmpty: boolean) {
    this.#floor = floor;
    this.#thresholds = thresholds;
    this.#startsEmpty = startsEmpty;
  }

  /** Call before the floor takes the reading. */
  add(timeMs: number, bytes: number): void {
    const { leakMinBytes, leakSuspectMs } = this.#thresholds;
    const topBytes = this.#floor.top.bytes;
    if (!(bytes < topBytes - leakMinBytes)) return;
    const freed = this.#freed;
    const recordBytes = freed ? freed.bytes + leakMinBytes : -Infinity;
    let top = this.#falling;
    if (!top || top.bytes < topBytes || timeMs - top.timeMs > leakSuspectMs / 8) {
      const growth = topBytes > recordBytes ? this.current(timeMs) : undefined;
      top = this.#falling = { bytes: topBytes, timeMs, growth };
    }
    const startBytes = this.#floor.at(0).bytes;
    if (bytes > (startBytes + top.bytes) / 2) return;
    this.#falling = undefined;
    if (!freed || top.bytes > recordBytes) this.#freed = top;
    else if (top.bytes > (startBytes + freed.bytes) / 2) {
      this.#cycleEndsMs = timeMs + 2 * (timeMs - freed.timeMs);
      this.#freed = { bytes: freed.bytes, timeMs, growth: undefined };
    }
  }

  /** Its growth, if the floor has taken several steps and was still taking them in the last third of its life. */
  current(nowMs: number): OpenGrowth | undefined {
    const floor = this.#floor;
    const freed = this.#freed;
    const { leakMinBytes } = this.#thresholds;
    const totalBytes = floor.top.bytes - floor.at(0).bytes;
    if (totalBytes < 2 * leakMinBytes) return undefined;
    const isCycle = freed && nowMs < this.#cycleEndsMs && floor.top.bytes <= freed.bytes + leakMinBytes;
    const timeMs = isCycle ? freed.timeMs : nowMs;
    const lifeMs = timeMs - this.#startMs();
    const sinceMs = timeMs - 0.9 * lifeMs;
    const isOpen =
      floor.stepsBetween(sinceMs, timeMs) >= 2 &&
      floor.riseBetween(timeMs - lifeMs / 3, timeMs) > 0 &&
      floor.riseBetween(sinceMs, timeMs, leakMinBytes) >= 2 * leakMinBytes;
    if (!isOpen) return undefined;
    return { timeMs: nowMs, sinceMs, riseBytes: floor.riseBetween(sinceMs, timeMs), totalBytes };
  }

  /** The growth that was open when the memory was freed, if that was a moment ago. */
  beforeFreeing(nowMs: number): OpenGrowth | undefined {
    const freed = this.#freed;
    return freed && nowMs - freed.timeMs <= this.#thresholds.leakSuspectMs / 4 ? freed.growth : undefined;
  }

  /** The next climb is another process's. */
  forget(): void {
    this.#freed = this.#falling = undefined;
  }

  #startMs(): number {
    const floor = this.#floor;
    const { bytes, timeMs } = floor.at(0);
    for (let index = 1; this.#startsEmpty && index < floor.length; index++) {
      if (floor.at(index).bytes > bytes + LEAST_CONTEXT_BYTES) return floor.at(index).timeMs;
    }
    return timeMs;
  }
}
