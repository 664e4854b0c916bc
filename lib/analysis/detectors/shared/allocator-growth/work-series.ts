import { bottomsOf, isGivenBack, isLikeTurn } from '../../../series/cycle.js';
import { History, type Point } from '../../../series/history.js';
import { findRise, LEAST_ADDED_COUNT, type Rise, type RiseLimits } from '../../../series/rise.js';
import { type Climb, findLeftObjects, findUnsettled, FINE_PARTS } from '../../../series/unsettled.js';

/** What an allocator said at one moment. A figure that it did not give is NaN. */
export interface Reading extends Point {
  timeMs: number;
  /** The part of `position` in which the job is known to have worked. */
  worked: number;
  /** The same as `size`, unless that is a count. */
  bytes: number;
  /** Steps, or a tag's calls. */
  steps: number;
  failures: number;
  peakBytes: number;
  peakInputBytes: number;
  /** How many it has worked out, where those are its steps and their size is not known. */
  gradients: number;
  parameterBytes: number;
  gradientBytes: number;
  optimizerBytes: number;
}

export type Growth = Climb<Reading>;

/** Why memory grew without being a leak, or `accumulates` where nothing else explains it. */
export type GrowthKind = 'accumulates' | 'few-objects' | 'with-peak' | 'explained';

/** Growth is over once the job has done this share as much work again without it: more than its longest pause. */
const STOPPED_SHARE = 1 / 4;
/** Well over half, which is what the second of two like turns takes up. */
export const MOST_SHARE = 0.6;
/** One release may only have interrupted a leak. It takes two to show a cycle. */
const LEAST_RELEASES = 2;
/** For inputs of unknown size. Growing a tensor by a copy lifts the peak by twice as much, and longer inputs by more. */
const COPY_PEAK_FACTOR = 3;
/** A cause explains growth if it accounts for this share of it. */
const EXPLAINED_SHARE = 3 / 4;

export function kindOf({ from, to, lastLow = to, addedCount }: Growth & { lastLow?: Reading }): GrowthKind {
  const grown = (field: keyof Reading, until = to): number => until[field] - from[field] || 0;
  // State that comes with new parameters is another model's.
  const stateBytes =
    grown('parameterBytes') > 0 ? 0 : grown('optimizerBytes', lastLow) + grown('gradientBytes', lastLow);
  // From low to low, since the last reading also has what its step handed on.
  if (stateBytes > 0 && stateBytes >= EXPLAINED_SHARE * grown('bytes', lastLow)) return 'explained';
  if (!(addedCount < LEAST_ADDED_COUNT)) return 'accumulates';
  // What one step hands to the next grows with its inputs. That never clears it: a tensor may be growing beside them, or be them.
  const mayBeInputs =
    from.peakInputBytes > 0 && to.peakInputBytes > 0 && grown('steps') > 0
      ? grown('peakInputBytes') > 0
      : grown('peakBytes') > COPY_PEAK_FACTOR * grown('bytes');
  if (mayBeInputs) return 'with-peak';
  // A model's key-value cache grows like this, but none outlives a step of training.
  const isTraining = to.gradientBytes > 0 || to.optimizerBytes > 0 || grown('gradients') > 0;
  return isTraining ? 'accumulates' : 'few-objects';
}

/** An evaluation, in which the steps stand still, may well keep a little of each batch until it ends. */
function isStepping({ from, to }: Growth): boolean {
  return to.steps !== from.steps;
}

/** Whether so many objects were added, or one at every other step, that they cannot be a few results. */
function addsMany(growth: Growth): boolean {
  const { from, to, addedCount } = growth;
  const leastCount = Math.min(FINE_PARTS, (to.position - from.position) / 2);
  return isStepping(growth) && addedCount > LEAST_ADDED_COUNT && addedCount >= leastCount;
}

/** One series of an allocator's, laid out by the work done, and followed from the first sign of a rise until that is over. */
export class WorkSeries {
  readonly history = new History<Reading>();
  /** The rise that it is on. It outlasts a pause or a clean-up, until enough work has been done without it. */
  rise: Rise<Reading> | undefined;
  /** Growth that is no such rise, but has not been seen to stop. */
  open: Growth | undefined;
  /** A rise that stopped only when the job did, which settles nothing. */
  paused: Growth | undefined;
  /** A rise that is too small to count by its size, but shows in every one of many parts. */
  slight: Rise<Reading> | undefined;
  /** No new rise is looked for before this position. */
  sincePosition = -Infinity;

  readonly #limits: RiseLimits;
  readonly #idleFactor: number;
  /** The highest rise that was given back. One like it is the next turn of a cycle. */
  #cycle: Growth | undefined;
  #judged: Reading | undefined;

  /** A rise is dropped once the job has been idle `idleFactor` times as long as it lasted. */
  constructor(limits: RiseLimits, idleFactor: number) {
    this.#limits = limits;
    this.#idleFactor = idleFactor;
  }

  /** Places a reading by its steps. One with no new step is a call of a model between two, as in an evaluation. */
  addStep(reading: Reading): void {
    const last = this.history.latest;
    const position = last ? last.position + Math.max(1, reading.steps - last.steps || 0) : 0;
    this.history.add({ ...reading, position, worked: position });
  }

  judge(): void {
    const { history, rise, open } = this;
    const { latest } = history;
    if (!latest || latest === this.#judged) return;
    this.#judged = latest;
    // An epoch of inputs that are sorted by length is no rise, and the next, which sets no new peak, must not be one either.
    if (open && kindOf(open) === 'with-peak' && isGivenBack(open, latest.size)) this.#cycle ??= open;
    const since = Math.min(this.sincePosition, rise?.from.position ?? Infinity);
    let withPeak: Growth | undefined;
    const found = findRise(history, this.#limits, since, (growth) => {
      const kind = kindOf(growth);
      if (kind === 'with-peak') withPeak ??= growth;
      return kind === 'accumulates' || kind === 'few-objects';
    });
    // A short rise at the end of a long one is only its latest burst.
    const isReplaced =
      found &&
      rise &&
      (found.from.position <= (rise.from.position + rise.to.position) / 2 ||
        this.shareOf(found) > this.shareOf(rise));
    if (rise && (isReplaced || this.#isOver(rise, latest))) this.rise = undefined;
    if (found && kindOf(found) === 'accumulates' && !this.#isCycle(found)) this.rise ??= found;
    if (this.paused && this.#hasWorkedSince(this.paused, latest)) this.paused = undefined;
    this.slight = found ? undefined : this.#findSlight();
    this.#findOpen(latest, found ?? this.slight ?? withPeak ?? null);
  }

  /** How much of the series some growth takes up. */
  shareOf({ from, to }: Growth): number {
    const { latest = to, startPosition } = this.history;
    return (to.position - from.position) / (latest.position - startPosition);
  }

  /** Whether growth has passed everything before it, as the latest turn of a cycle would not. */
  isRecord({ from, to }: Growth): boolean {
    return to.size - this.history.highBefore(from.position) >= this.#limits.leastRise(from.size);
  }

  #findSlight(): Rise<Reading> | undefined {
    const { history } = this;
    if (!this.#limits.countsSlight) return undefined;
    const isWanted = (rise: Rise<Reading>): boolean =>
      isStepping(rise) &&
      kindOf(rise) === 'accumulates' &&
      (this.shareOf(rise) >= MOST_SHARE ||
        (rise.from.size + rise.to.size) / 2 > history.highBefore(rise.from.position));
    return (
      findRise(history, { parts: FINE_PARTS, leastRise: () => 1 }, this.sincePosition, isWanted) ?? undefined
    );
  }

  #findOpen(latest: Reading, found: Growth | null): void {
    const { open, history } = this;
    const isMany = (growth: Growth): boolean => this.#limits.countsSlight === true && addsMany(growth);
    const isNew = (growth: Growth): boolean =>
      this.isRecord(growth) || this.shareOf(growth) >= MOST_SHARE || addsMany(growth);
    const uneven = findUnsettled(history, this.#limits, this.sincePosition, isMany, isNew);
    const growth = uneven && kindOf(uneven) !== 'explained' ? uneven : found;
    // A job lets go of its memory a moment before it ends.
    const isJustFreed = open && latest.size < open.to.size && !this.#hasLastedSince(open, latest);
    const left = findLeftObjects(history, this.sincePosition);
    const isLeft = left && isMany(left) && kindOf(left) !== 'explained';
    const unsettled = this.#beyondCycle(growth) ?? (isLeft ? left : undefined);
    if (unsettled || !isJustFreed) this.open = unsettled;
  }

  /** Growth that no cycle accounts for, or else what each of a cycle's turns has left behind. */
  #beyondCycle(growth: Growth | null): Growth | undefined {
    if (!this.#cycle || (growth && !this.#isCycle(growth))) return growth ?? undefined;
    const bottoms = bottomsOf(this.history, this.#cycle);
    const [from, to] = [bottoms[0]?.low, bottoms.at(-1)?.low];
    if (!from || !to || bottoms.length <= LEAST_RELEASES) return growth ?? undefined;
    const keepsRising = bottoms.every(
      ({ low }, index) => low.size > (bottoms[index - 1]?.mostSize ?? -Infinity),
    );
    const left = { from, to, addedCount: to.count - from.count };
    const matters = to.size - from.size >= this.#limits.leastRise(from.size) && kindOf(left) !== 'explained';
    return keepsRising && matters ? left : undefined;
  }

  #isOver(rise: Rise<Reading>, latest: Reading): boolean {
    const { from, lastLow, to, rate } = rise;
    const length = to.position - from.position;
    const neededWork = STOPPED_SHARE * length;
    const low = this.history.lowSince(latest.position - neededWork / 2) ?? latest;
    const workBehind = low.position - lastLow.position - (low.size - lastLow.size) / rate;
    const hasFallen = low.size < lastLow.size - (rate * neededWork) / 2;
    const isCountLevel =
      rise.addedCount >= LEAST_ADDED_COUNT && this.#isCountLevel(latest.position - neededWork);
    if ((workBehind < neededWork && !isCountLevel) || (hasFallen && !this.#hasLastedSince(rise, latest)))
      return false;
    // A job that is refused memory cannot grow.
    if (latest.failures > lastLow.failures && !hasFallen) return false;
    const isIdle =
      latest.position - latest.worked > to.position - to.worked && !this.#hasWorkedSince(rise, latest);
    if (isIdle && latest.position - to.position < this.#idleFactor * length) return false;
    if (isIdle) this.paused = rise;
    const bottom = this.history.lowSince(to.position) ?? low;
    if (
      isGivenBack(rise, bottom.size) &&
      !(this.#cycle && this.#isCycle(rise) && this.#cycle.to.size > to.size)
    )
      this.#cycle = rise;
    return true;
  }

  #isCountLevel(sincePosition: number): boolean {
    const [since] = this.history.parts(sincePosition, 1);
    return since !== undefined && since.readings > 1 && since.highCount <= since.lowCount;
  }

  #hasLastedSince({ from, to }: Growth, latest: Reading): boolean {
    return latest.position - to.position >= STOPPED_SHARE * (to.position - from.position);
  }

  /** Between its allocations a job often reads as idle, so half of the time is enough. */
  #hasWorkedSince({ from, to }: Growth, latest: Reading): boolean {
    return latest.worked - to.worked >= (STOPPED_SHARE / 2) * (to.position - from.position);
  }

  #isCycle(growth: Growth): boolean {
    return this.#cycle !== undefined && isLikeTurn(this.#cycle, growth);
  }
}
