import type { ProcessSample } from '../../model/device.js';
import type { Maybe } from '../../model/metrics.js';

/** Start times are worked out from clock ticks, so two reads of one process can differ a little. */
const START_TOLERANCE_MS = 1500;

/** Whether two start times can be those of one process. With a PID, that is a process's identity. */
export function sameStart(a: Maybe, b: Maybe): boolean {
  return a === null || b === null || Math.abs(a - b) <= START_TOLERANCE_MS;
}

/** One process on one card, as last listed. The object lasts while it stays listed: a reused PID gets another. */
export class CardProcess {
  readonly pid: number;
  startMs: Maybe = null;
  name: string | null = null;
  parentPid: Maybe = null;
  /** The parent when first known; it differs from `parentPid` once the process has outlived it. */
  firstParentPid: Maybe = null;
  readonly firstSeenMs: number;
  /** It was in the card's first list, so its start was not seen. */
  readonly preexisting: boolean;
  inJob = false;
  /** It is known not to be the job's. With no job, or with PIDs that cannot be trusted, it is neither. */
  stranger = false;
  /** It was gone before the system could say whose it was, so it is neither. */
  unidentified = false;
  /** The allocators that an agent has reported in it. */
  readonly allocators: string[] = [];
  /** These are NaN when unknown. */
  memoryBytes = NaN;
  spilledBytes = NaN;
  utilizationPercent = NaN;
  cpuPercent = NaN;

  /** @internal */
  constructor(pid: number, firstSeenMs: number, preexisting: boolean) {
    this.pid = pid;
    this.firstSeenMs = firstSeenMs;
    this.preexisting = preexisting;
  }

  /** @internal */
  is({ pid, startMs }: ProcessSample): boolean {
    return pid === this.pid && sameStart(this.startMs, startMs);
  }

  /** @internal */
  update(sample: ProcessSample): void {
    this.startMs ??= sample.startMs;
    this.name = sample.name ?? this.name;
    this.parentPid = sample.parentPid ?? this.parentPid;
    this.firstParentPid ??= sample.parentPid;
    this.memoryBytes = sample.memoryBytes ?? NaN;
    this.spilledBytes = sample.spilledBytes ?? NaN;
    this.utilizationPercent = sample.utilizationPercent ?? NaN;
    this.cpuPercent = sample.cpuPercent ?? NaN;
  }
}

/** The process of each sample, given those of the list before, which is null for a card's first. */
export function matchProcesses(
  before: readonly CardProcess[] | null,
  list: readonly ProcessSample[],
  timeMs: number,
): readonly CardProcess[] {
  // The usual case allocates nothing.
  if (before?.length === list.length && list.every((sample, place) => before[place]?.is(sample))) {
    list.forEach((sample, place) => before[place]?.update(sample));
    return before;
  }
  const earlier = new Map(before?.map((process) => [process.pid, process]));
  const listed = new Map<number, CardProcess>();
  for (const sample of list) {
    const twin = listed.get(sample.pid);
    const known = twin ?? earlier.get(sample.pid);
    const process = known?.is(sample) ? known : new CardProcess(sample.pid, timeMs, before === null);
    // A process with several contexts can be listed once for each.
    const otherBytes = process === twin ? twin.memoryBytes : 0;
    process.update(sample);
    process.memoryBytes += otherBytes;
    listed.set(sample.pid, process);
  }
  return [...listed.values()];
}
