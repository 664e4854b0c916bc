import type { RawIdentity } from './addon-types.js';

/** Every batch repeats the members, so those that were listed longest ago are let go. A `RunState` remembers them. */
const MOST_MEMBERS = 256;

/** Which listed processes belong to the job: its roots, their descendants, and any that carry its tag. */
export class Job {
  readonly #roots = new Set<number>();
  readonly #tag: string | undefined;
  /** Start times by PID, so that a stranger who takes a member's PID does not take its place. */
  readonly #members = new Map<number, number | null>();
  #changed = false;

  /** `tag` is the GPUSCOPE_EVENTS that the job was started with, which its orphans still carry. */
  constructor(tag: string | undefined) {
    this.#tag = tag;
  }

  addRoots(pids: readonly number[]): void {
    for (const pid of pids) this.#roots.add(pid);
    this.#changed = true;
  }

  readonly observe = ({ pid, startMs, ancestors, jobTag }: RawIdentity): void => {
    const knownStartMs = this.#members.get(pid);
    if (knownStartMs === startMs) {
      if (this.#members.size < MOST_MEMBERS) return;
      this.#members.delete(pid);
      this.#members.set(pid, startMs);
      return;
    }
    if (knownStartMs !== undefined && knownStartMs !== null && startMs !== null) {
      this.#members.delete(pid);
      this.#roots.delete(pid);
      this.#changed = true;
    }
    const isKin = (other: number) => this.#roots.has(other) || this.#members.has(other);
    if (!isKin(pid) && !ancestors.some(isKin) && jobTag !== this.#tag) return;
    this.#members.set(pid, startMs);
    this.#changed = true;
  };

  get isNamed(): boolean {
    return this.#roots.size + this.#members.size > 0 || this.#tag !== undefined;
  }

  get pids(): number[] {
    return [...new Set([...this.#roots, ...this.#members.keys()])];
  }

  /** Whether `pids` has changed since this was last asked. Call it once a batch has them. */
  takeChange(): boolean {
    for (const pid of this.#members.keys()) {
      if (this.#members.size <= MOST_MEMBERS) break;
      this.#members.delete(pid);
    }
    const changed = this.#changed;
    this.#changed = false;
    return changed;
  }
}
