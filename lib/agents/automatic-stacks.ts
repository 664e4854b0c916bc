/** Building a model and its optimiser's state gives fewer rises than this. */
const RISES_TO_START = 4;
/** The floor is the least that was live in so long, which leaves out work in progress. */
const FLOOR_EVERY_MS = 250;
const SHORTEST_ON_MS = 30_000;
/** A slow leak gets time to recur about as many times again as it took to be noticed, twice over. */
const ON_PER_RISING_MS = 2;
const LONGEST_ON_MS = 3_600_000;
/** Each time that stacks have been on, the wait for the next grows by this much. */
const REST_STEP_MS = 30_000;
const LONGEST_REST_MS = 600_000;
/** A stack takes some 40 µs, so this many add about a tenth to the job's CPU time. */
const MOST_STACKS_PER_CPU_SECOND = 2500;
/** A job that is mostly idle can have this many all the same, for 1% of a core. */
const FREE_STACKS_PER_SECOND = 250;

function processCpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** Decides when an allocator takes stacks by itself: for a bounded time, once its floor keeps rising. */
export class AutomaticStacks {
  /** Stacks are taken for one allocation in this many; 0 while they are off. */
  oneIn = 0;
  /** The floors that nothing has been lower than since, and when each was reached. */
  #floors: { bytes: number; timeMs: number }[] = [];
  #lowBytes = Infinity;
  #period = { startMs: NaN, cpuMs: NaN, allocations: 0 };
  #untilMs = -Infinity;
  #timesOn = 0;

  /** `lowBytes` is the least that was live since the call before, and `allocations` a running total. */
  update(nowMs: number, lowBytes: number, allocations: number): void {
    this.#lowBytes = Math.min(this.#lowBytes, lowBytes);
    const elapsedMs = nowMs - this.#period.startMs;
    if (elapsedMs < FLOOR_EVERY_MS) return;
    const cpuMs = processCpuMs();
    const affordable = Math.max(
      (FREE_STACKS_PER_SECOND * elapsedMs) / 1000,
      (MOST_STACKS_PER_CPU_SECOND * (cpuMs - this.#period.cpuMs)) / 1000,
    );
    const oneIn = Math.ceil((allocations - this.#period.allocations) / affordable) || 1;
    this.#addFloor(this.#lowBytes, nowMs);
    this.#lowBytes = Infinity;
    this.#period = { startMs: nowMs, cpuMs, allocations };
    if (nowMs < this.#untilMs) this.oneIn &&= oneIn;
    else if (this.oneIn > 0) this.#rest(nowMs);
    else if (this.#floors.length > RISES_TO_START) this.#start(nowMs, oneIn);
  }

  #addFloor(bytes: number, timeMs: number): void {
    const lower = this.#floors.filter((floor) => floor.bytes <= bytes);
    if (lower.at(-1)?.bytes !== bytes) lower.push({ bytes, timeMs });
    this.#floors = lower.slice(-RISES_TO_START - 1);
  }

  #start(nowMs: number, oneIn: number): void {
    const risingMs = nowMs - (this.#floors[1]?.timeMs ?? nowMs);
    this.#untilMs = nowMs + Math.min(Math.max(ON_PER_RISING_MS * risingMs, SHORTEST_ON_MS), LONGEST_ON_MS);
    this.oneIn = oneIn;
  }

  // The first time may only have been a warm-up, so a leak that follows it does not have to wait.
  #rest(nowMs: number): void {
    this.#untilMs = nowMs + Math.min(this.#timesOn++ * REST_STEP_MS, LONGEST_REST_MS);
    this.#floors = [];
    this.oneIn = 0;
  }
}
