import type { AllocationRecord } from '../../../../model/allocations.js';
import { type Note, note } from '../../../../model/note.js';
import { sumOfKnown } from '../../../../model/totals.js';
import * as words from '../../../../wording/allocator-leak.js';
import { type Allocator, MOST_ALLOCATORS } from '../../../state/allocators.js';
import type { Counter } from '../../../state/counters.js';
import type { Holder } from '../../../state/holder.js';
import type { RunState } from '../../../state/run-state.js';
import type { Thresholds } from '../../thresholds.js';
import type { LeakChange } from '../memory-series.js';
import { AllocatorLeaks } from './allocator-leaks.js';
import { AllocatorWatch } from './allocator-watch.js';

/** A series is judged again after this share of its age, since an old one changes slowly. */
const JUDGE_SHARE = 0.01;
/** A few examples are enough to leave a gate undecided. */
const MOST_NOTES = 8;

interface OpenQuestion {
  note: Note;
  /** How much growth it is about; Infinity where that is unknown. */
  mostBytes: number;
}

/** Judges what agents say of their allocators, which outranks the shape of the driver's curve. */
export class AllocatorGrowth {
  readonly #run: RunState;
  readonly #thresholds: Thresholds;
  readonly #onChange: (change: LeakChange) => void;
  /** The one that has been silent longest comes first. */
  readonly #current = new Map<Allocator, AllocatorLeaks>();
  /** Those that made room for others. */
  readonly #replaced: AllocatorLeaks[] = [];
  /** Kept after an exit, which is when a holder's last question is asked. */
  readonly #byHolder = new WeakMap<Holder, Set<AllocatorLeaks>>();
  readonly #endedQuestions: OpenQuestion[] = [];

  constructor(run: RunState, thresholds: Thresholds, onChange: (change: LeakChange) => void) {
    this.#run = run;
    this.#thresholds = thresholds;
    this.#onChange = onChange;
    run.observe({ allocation: (allocator, record) => this.#add(allocator, record) });
  }

  /** Call once in each frame. */
  advance(): void {
    if (this.#current.size === 0) return;
    const { timeMs, exited } = this.#run;
    for (const leaks of this.#replaced.splice(0)) this.#end(leaks);
    for (const [allocator, leaks] of this.#current) {
      const { holder } = leaks.watch;
      leaks.watch.advance();
      if (allocator.ended || (holder?.process?.pid === allocator.pid && exited.includes(holder))) {
        this.#current.delete(allocator);
        this.#end(leaks);
      } else if (timeMs >= leaks.dueMs) {
        leaks.judge('running');
        const ageMs = timeMs - leaks.watch.live.byTime.history.startPosition || 0;
        leaks.dueMs = timeMs + Math.min(JUDGE_SHARE * ageMs, this.#thresholds.leakSuspectMs / 3);
      }
    }
  }

  finish(): void {
    for (const leaks of this.#current.values()) {
      leaks.judge(this.#run.jobEnd?.oom ? 'ran-out' : 'ended');
      leaks.reportSlight(this.#run.timeMs);
    }
  }

  /** What is left open, and why. With `leastBytes`, only what may have grown by that much. */
  notes(leastBytes = 0): Note[] {
    const current = [...this.#current.values()].flatMap((leaks) => this.#questionOn(leaks) ?? []);
    return [...this.#endedQuestions, ...current]
      .flatMap((question) => (question.mostBytes >= leastBytes ? question.note : []))
      .slice(0, MOST_NOTES);
  }

  /**
   * How much of a rise of a holder's memory since a time is accounted for here: that of its pools, or any amount where
   * what lies outside them is judged too. NaN where no agent speaks for it.
   */
  accountedBytes(holder: Holder, fromMs: number): number {
    const rises = this.#heardOn(holder).map(({ watch }) =>
      watch.outside.byTime.history.latest ? Infinity : watch.poolRiseSince(fromMs),
    );
    return sumOfKnown(rises) ?? NaN;
  }

  /** Whether all of a holder's allocators give the size of their pool. */
  knowsPools(holder: Holder): boolean {
    const heard = this.#heardOn(holder);
    return heard.length > 0 && heard.every(({ watch }) => typeof watch.usage?.reservedBytes === 'number');
  }

  /** Whether a leak that was found here is the one that a series shows: a holder's, or that of a counter sent by hand. */
  hasLeakOf({ holder, counter }: { holder: Holder | undefined; counter: Counter | undefined }): boolean {
    for (const { open, watch } of this.#current.values()) {
      if (open.size === 0) continue;
      const { pid, device } = watch.allocator;
      if (
        counter
          ? (counter.pid ?? pid) === pid && (counter.device ?? device) === device
          : holder === watch.holder
      )
        return true;
      // An allocator that cannot size its objects may not know their card either.
      if (watch.countsOnly && device === null && holder?.process?.pid === pid) return true;
    }
    return false;
  }

  /** Whether what is live in a holder is rising, or has not been seen to stop. */
  isGrowing(holder: Holder): boolean {
    return this.#heardOn(holder).some((leaks) => leaks.open.size > 0 || leaks.question() !== undefined);
  }

  #heardOn(holder: Holder): AllocatorLeaks[] {
    const all = this.#byHolder.get(holder);
    return all ? [...all].filter(({ watch }) => watch.holder === holder && !watch.isLeftBehind) : [];
  }

  #add(allocator: Allocator, record: AllocationRecord): void {
    const leaks =
      this.#current.get(allocator) ??
      new AllocatorLeaks(
        new AllocatorWatch(allocator, this.#run, this.#thresholds),
        this.#thresholds,
        this.#onChange,
      );
    this.#current.delete(allocator);
    this.#current.set(allocator, leaks);
    const [stalest] = this.#current.size > MOST_ALLOCATORS ? this.#current : [];
    if (stalest && this.#current.delete(stalest[0])) this.#replaced.push(stalest[1]);

    const { watch } = leaks;
    const before = watch.holder;
    watch.add(record);
    // It may bring the line that a finding still lacks.
    if (record.kind === 'sites') leaks.dueMs = -Infinity;
    if (watch.holder === before || !watch.holder) return;
    if (before) this.#byHolder.get(before)?.delete(leaks);
    const others = [...(this.#byHolder.get(watch.holder) ?? [])].filter((other) =>
      this.#current.has(other.watch.allocator),
    );
    this.#byHolder.set(watch.holder, new Set([...others, leaks]));
  }

  #end(leaks: AllocatorLeaks): void {
    leaks.judge('ended');
    leaks.end(this.#run.timeMs);
    leaks.reportSlight(this.#run.timeMs);
    const open = this.#questionOn(leaks);
    if (open && this.#endedQuestions.length < MOST_NOTES) this.#endedQuestions.push(open);
  }

  #questionOn(leaks: AllocatorLeaks): OpenQuestion | undefined {
    const { watch } = leaks;
    const { allocator, usage } = watch;
    const { pid, device } = allocator;
    const question = leaks.question();
    // A leak inside a pool shows in nothing else.
    const wentOn = usage && leaks.open.size === 0 && watch.isCutShort;
    const message = question
      ? words.undecided(allocator, question)
      : wentOn && words.fellSilent(allocator, this.#run.timeMs - usage.timeMs);
    if (!message) return undefined;
    return {
      note: note('leak', message, device === null ? [] : [device], pid === null ? [] : [pid]),
      mostBytes: question && !wentOn && !watch.countsOnly ? Math.max(0, question.grownBytes) : Infinity,
    };
  }
}
