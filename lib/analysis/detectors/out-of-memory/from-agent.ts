// What an agent measured inside a job that ran out of memory, which outranks guesses from the cards' readings.
import type { Site } from '../../../model/allocations.js';
import type { Note } from '../../../model/note.js';
import type { OomExplanation } from '../../../model/oom.js';
import { withRemainder } from '../../../model/sites.js';
import { allocatorKind } from '../../../wording/sites.js';
import type { Allocator, AllocatorReading } from '../../state/allocators.js';
import type { RunState } from '../../state/run-state.js';
import { explainStatement } from './from-message.js';

/** A job takes a moment to die, so a reading from this long before its last still speaks of the failure. */
const RECENT_MS = 10_000;
/** Growth from step to step by less than this share of the card did not fill it. */
const GROWN_SHARE = 0.05;

/** The readings of one allocator that bear on a failure. */
interface Course {
  firstBoundary?: AllocatorReading;
  lastBoundary?: AllocatorReading;
  /** The first reading after its latest failure. */
  failure?: AllocatorReading;
}

/** How live memory went before the failure. `first-step` is too early for a leak. */
export type LiveCourse = { kind: 'growing'; grownBytes: number | null } | { kind: 'level' | 'first-step' };

export class AgentHistory {
  readonly #run: RunState;
  readonly #courses = new WeakMap<Allocator, Course>();

  constructor(run: RunState) {
    this.#run = run;
    run.observe({ allocation: (allocator) => this.#add(allocator) });
  }

  #add(allocator: Allocator): void {
    const { usage } = allocator;
    if (!usage) return;
    const course = this.#courses.get(allocator) ?? {};
    this.#courses.set(allocator, course);
    if (usage.atBoundary) {
      course.firstBoundary ??= usage;
      course.lastBoundary = usage;
    }
    if ((usage.failures ?? 0) > (course.failure?.failures ?? 0)) course.failure = usage;
  }

  /** The allocator on a card that failed last, or else the largest that was heard lately. */
  failedOn(device: number): Allocator | undefined {
    const failedMs = (allocator: Allocator) => this.failureOf(allocator)?.timeMs ?? 0;
    const heard = this.#run.allocators
      .all()
      .filter((each) => each.device === device && each.usage?.liveBytes != null);
    const lastMs = Math.max(...heard.map(({ usage }) => usage?.timeMs ?? 0));
    return heard
      .filter(({ usage }) => (usage?.timeMs ?? 0) >= lastMs - RECENT_MS)
      .sort((a, b) => failedMs(b) - failedMs(a) || b.poolBytes - a.poolBytes)[0];
  }

  /** Its reading at a failure after which it did no more steps. */
  failureOf(allocator: Allocator): AllocatorReading | undefined {
    const { usage } = allocator;
    const { failure } = this.#courses.get(allocator) ?? {};
    const isLast = failure && usage?.steps === failure.steps && usage.timeMs - failure.timeMs <= RECENT_MS;
    return isLast ? failure : undefined;
  }

  /** Null where the readings cannot tell. `questions` are the leaks that are left open. */
  courseOf(allocator: Allocator, capacityBytes: number, questions: readonly Note[]): LiveCourse | null {
    const { first, usage, pid } = allocator;
    const { firstBoundary, lastBoundary } = this.#courses.get(allocator) ?? {};
    if (!first || !usage) return null;
    const grownBytes = (lastBoundary?.liveBytes ?? 0) - (firstBoundary?.liveBytes ?? 0);
    if (grownBytes >= capacityBytes * GROWN_SHARE) return { kind: 'growing', grownBytes };
    if (lastBoundary && usage.timeMs - lastBoundary.timeMs <= RECENT_MS) return { kind: 'level' };
    if (questions.some(({ pids }) => pid !== null && pids.includes(pid)))
      return { kind: 'growing', grownBytes: null };
    // An agent that has found a model would have found the boundary of its second step.
    if (!lastBoundary && usage.parameterBytes !== null) return { kind: 'first-step' };
    return (allocator.change('liveBytes') ?? Infinity) < capacityBytes * GROWN_SHARE
      ? { kind: 'level' }
      : null;
  }

  /** The error of a job that failed right after an allocator did, and printed it where it was not seen. */
  unprintedError(): OomExplanation | null {
    const { allocators, jobEnd, jobStart } = this.#run;
    if (!jobEnd?.exitCode || jobEnd.signal !== null) return null;
    for (const allocator of allocators.all()) {
      const failure = this.failureOf(allocator);
      if (!failure || jobEnd.endMs - failure.timeMs > RECENT_MS) continue;
      const { liveBytes: allocatedBytes, reservedBytes } = failure;
      const statement = { framework: allocatorKind(allocator.name), allocatedBytes, reservedBytes };
      return explainStatement(statement, jobStart?.batchSize ?? null);
    }
    return null;
  }

  /** What was live when an allocator failed, largest first; empty where it took no stacks. */
  sitesAtFailure(allocator: Allocator): Site[] {
    const list = allocator.sites.failure;
    if (!list?.sites.length || (allocator.usage?.timeMs ?? 0) - list.timeMs > RECENT_MS) return [];
    const sites = withRemainder(list, list.sites, list.liveBytes);
    // The remainder comes last, since it gives no place to look.
    return sites.sort(
      (a, b) => Number(a.frame === null) - Number(b.frame === null) || b.liveBytes - a.liveBytes,
    );
  }
}
