import { isDesktop } from '../../model/desktop.js';
import type { Usage } from '../../model/report.js';
import { KIB, MIB } from '../../model/units.js';
import { MemorySpan } from '../series/memory-span.js';
import { LEAST_CONTEXT_BYTES } from '../state/holder.js';
import type { Job } from '../state/job.js';
import type { CardProcess } from '../state/process.js';
import type { Tally } from './tally.js';

/** A card holds a little for each context that the driver lists under no process. */
export const OVERHEAD_BYTES = 32 * MIB;
/** As `IsSameSize` in native/sampler/process_list.h. */
const SAME_SIZE_BYTES = 256 * KIB;

/** A card's list as it was when it was read. Whose each process is may be learnt from a later list of that moment. */
export interface Holdings {
  timeMs: number;
  /** Null when it could not be read. */
  list: readonly CardProcess[] | null;
  heldBytes: readonly number[];
  /** NaN when unknown. */
  unlistedBytes: number;
}

export type JobUsage = Pick<Usage, 'subject' | 'subjectBasis'>;

export const UNKNOWN_JOB_USAGE: JobUsage = { subject: null, subjectBasis: 'unknown' };

/**
 * The job's own memory on one card. Lists give it, but they are rare and an edge may get none. While the job has
 * the card to itself, it is also the card's memory less a constant, and so is known at the rate of that.
 */
export class JobMemory {
  readonly #job: Job;
  /** The edges to come that got no list, and the last that has passed. */
  readonly #skippedMs: number[] = [];
  #lastSkippedMs = -Infinity;
  #lastListMs = -Infinity;
  #outdatedAtStart = false;
  /** The job's memory on the last list, and what the card held then. */
  #jobBytes = NaN;
  #cardBytes = NaN;
  /** What the driver and the desktop hold: beside the job, on the last list, and the range of that. */
  #restBytes = NaN;
  #lastRestBytes = NaN;
  #leastRestBytes = Infinity;
  #mostRestBytes = -Infinity;
  #mostUnlistedBytes = 0;
  #hadJob = false;
  #hadOthers = false;
  /** The last two lists after which it could be inferred. A newcomer has memory a moment before it is listed. */
  #aloneMs: [earlier: number, last: number] = [-Infinity, -Infinity];

  constructor(job: Job) {
    this.#job = job;
  }

  /** Notes an edge ahead at which the card's list was out of date. */
  expectSkip(timeMs: number): void {
    this.#skippedMs.push(timeMs);
  }

  /** Returns whether the list is of its time: one that begins a stream past the budget is older. */
  addList(stretch: Tally, holdings: Holdings): boolean {
    const { timeMs, list, heldBytes, unlistedBytes } = holdings;
    let listedBytes = list ? 0 : NaN;
    let jobBytes = listedBytes;
    let jobListed = false;
    for (let place = 0; place < heldBytes.length; place++) {
      const bytes = heldBytes[place] ?? NaN;
      const process = list?.[place];
      listedBytes += bytes;
      if (process?.inJob) {
        jobBytes += bytes;
        jobListed = true;
      } else this.#hadOthers ||= !isDesktop(process?.name ?? null);
    }
    this.#jobBytes = jobBytes;
    this.#cardBytes = listedBytes + unlistedBytes;
    this.#hadJob ||= jobListed;
    if (this.#cardBytes >= 0) this.#addRest(this.#cardBytes - jobBytes, unlistedBytes, jobListed);
    if (this.#isInferable) this.#aloneMs = [this.#aloneMs[1], timeMs];

    this.#reach(timeMs);
    const isCurrent = timeMs > this.#lastSkippedMs;
    this.#outdatedAtStart ||= !isCurrent;
    this.#lastListMs = timeMs;
    if (isCurrent) stretch.jobMemory.add(jobBytes);
    stretch.listedMemory.add(listedBytes);
    if (list) stretch.readLists++;
    else stretch.failedLists++;
    if (jobListed && Number.isNaN(jobBytes)) stretch.listsWithoutJobMemory++;
    else if (jobListed) stretch.listsWithJobMemory++;
    return isCurrent;
  }

  /** Ends a stretch at an edge. */
  cut(ended: Tally, edgeMs: number): void {
    this.#reach(edgeMs);
    ended.outdatedAtStart = this.#outdatedAtStart;
    if (this.#lastSkippedMs >= this.#lastListMs && this.#lastListMs > -Infinity) {
      // The card's memory may since have come back to what the list explains.
      ended.outdatedAtEnd = !(Math.abs(ended.memory.endBytes - this.#cardBytes) < SAME_SIZE_BYTES);
      if (ended.outdatedAtEnd) ended.jobMemory.endBytes = NaN;
      else ended.jobMemory.add(this.#jobBytes);
    }
    this.#outdatedAtStart = ended.outdatedAtEnd;
  }

  /** The job's figures over a stretch that has just ended. `listed` is what its lists alone give. */
  usage({ memory, jobMemory, outdatedAtStart, outdatedAtEnd }: Tally, listed: Usage['subject']): JobUsage {
    const isOutdated = outdatedAtStart === true || outdatedAtEnd;
    if (!this.#isInferable || Number.isNaN(memory.peakBytes))
      return isOutdated ? UNKNOWN_JOB_USAGE : { subject: listed };
    const inferred = (cardBytes: number) => Math.max(0, cardBytes - this.#restBytes);
    const missedBytes = inferred(memory.peakBytes) - jobMemory.peakBytes;
    const missedPeak = missedBytes >= this.#restRangeBytes + SAME_SIZE_BYTES;
    if (!isOutdated && !(missedPeak && listed)) return { subject: listed };
    const span = new MemorySpan(outdatedAtStart ? inferred(memory.baselineBytes) : jobMemory.baselineBytes);
    span.raisePeak(jobMemory.peakBytes);
    span.raisePeak(inferred(memory.peakBytes));
    span.endBytes = outdatedAtEnd ? inferred(memory.endBytes) : jobMemory.endBytes;
    return { subject: span.usage(), subjectBasis: 'inferred' };
  }

  /** Whether the lists that followed bore out what was inferred up to a time. Ask once the run has ended. */
  boreOut(timeMs: number): boolean {
    return this.#isInferable || timeMs <= this.#aloneMs[0];
  }

  get #restRangeBytes(): number {
    return Math.max(this.#mostRestBytes, this.#lastRestBytes) - this.#leastRestBytes;
  }

  get #isInferable(): boolean {
    const { pidsForeign, pidsHidden } = this.#job;
    // Another container's process is not listed, but its context would show.
    const mayHideOthers = pidsForeign || (pidsHidden && this.#mostUnlistedBytes >= LEAST_CONTEXT_BYTES);
    const isSized = this.#hadJob && this.#jobBytes >= 0;
    return isSized && !this.#hadOthers && !mayHideOthers && this.#restRangeBytes <= OVERHEAD_BYTES;
  }

  // Memory is held a moment before its process is listed and after, so a passing rise without the job is let be.
  #addRest(restBytes: number, unlistedBytes: number, jobListed: boolean): void {
    if (jobListed || Number.isNaN(this.#restBytes)) {
      this.#restBytes = restBytes;
      this.#mostRestBytes = Math.max(this.#mostRestBytes, restBytes);
      this.#mostUnlistedBytes = Math.max(this.#mostUnlistedBytes, unlistedBytes);
    }
    this.#lastRestBytes = restBytes;
    this.#leastRestBytes = Math.min(this.#leastRestBytes, restBytes);
  }

  #reach(timeMs: number): void {
    const skippedMs = this.#skippedMs;
    while ((skippedMs[0] ?? Infinity) <= timeMs) this.#lastSkippedMs = skippedMs.shift() ?? NaN;
  }
}
