import { type AllocationRecord, MOST_TAGS } from '../../../../model/allocations.js';
import { allocatorKind } from '../../../../wording/sites.js';
import { Floor } from '../../../series/floor.js';
import { LEAST_ADDED_COUNT, type RiseLimits } from '../../../series/rise.js';
import { type Allocator, type AllocatorReading, holderOf } from '../../../state/allocators.js';
import { type Holder, WORKING_PERCENT } from '../../../state/holder.js';
import type { RunState } from '../../../state/run-state.js';
import { DEFAULT_THRESHOLDS, type Thresholds } from '../../thresholds.js';
import { SILENT_MS } from '../measured-memory.js';
import { exitMsOf } from '../open-growth.js';
import { SiteGrowth } from './site-growth.js';
import { readingOf, UsageSeries } from './usage-series.js';
import { WorkSeries } from './work-series.js';

/** An allocator's count is exact, so it needs this share of the growth that the driver's figure does. */
const EXACT_SHARE = 1 / 12;
/** A small model's or a route's memory can leak by less: growth by this share of what was there matters too. */
const NOTABLE_SHARE = 0.1;

/** One way in which an allocator's memory could leak. */
export interface Subject {
  key: string;
  series: WorkSeries;
  by: 'tag' | 'step' | 'time';
  tag: string | null;
  /** It is what the process holds beyond its allocators' pools. */
  outside: boolean;
}

/** Takes in all that one allocator says. */
export class AllocatorWatch {
  readonly allocator: Allocator;
  readonly sites = new SiteGrowth();
  /** As of the latest reading: by the time that an exit is seen, the card is empty. */
  holder: Holder | undefined;
  freeBytes = NaN;
  usage: AllocatorReading | undefined;
  readonly live: UsageSeries;
  readonly outside: UsageSeries;

  readonly #run: RunState;
  readonly #thresholds: Thresholds;
  readonly #byteLimits: RiseLimits;
  readonly #tags = new Map<string, WorkSeries>();
  readonly #poolLows = new Floor();
  readonly #poolHighs = new Floor();
  #holderWhenHeard = { workMs: NaN, bytes: NaN };
  /** Its process has been seen to work or grow, later after its last word than an exit takes. */
  #wentOn = false;
  #countsOnly: boolean | undefined;

  constructor(allocator: Allocator, run: RunState, thresholds: Thresholds) {
    const { leakMinBytes, leakMinSteps: parts, leakWithdrawFactor } = thresholds;
    this.allocator = allocator;
    this.#run = run;
    this.#thresholds = thresholds;
    const leastBytes = (bytes: number) =>
      Math.max(1, Math.min(EXACT_SHARE * leakMinBytes, NOTABLE_SHARE * bytes));
    // Whoever raises the least growth has said that a small leak is no concern.
    const countsSlight = leakMinBytes <= DEFAULT_THRESHOLDS.leakMinBytes;
    this.#byteLimits = { parts, leastRise: leastBytes, countsSlight };
    const leastRise = (size: number) => (this.#countsOnly ? LEAST_ADDED_COUNT : leastBytes(size));
    this.live = new UsageSeries({ parts, leastRise, countsSlight }, leakWithdrawFactor);
    this.outside = new UsageSeries({ parts, leastRise: () => leakMinBytes }, leakWithdrawFactor);
  }

  /** It cannot size its objects, so their number is judged. */
  get countsOnly(): boolean {
    return this.#countsOnly === true;
  }

  /** Whether its process has gone on working, or growing, without a word from it. One that is exiting does neither. */
  get isLeftBehind(): boolean {
    const { holder, usage } = this;
    if (!holder || !usage || this.#run.timeMs - usage.timeMs < SILENT_MS) return false;
    const { workMs, bytes } = this.#holderWhenHeard;
    return holder.workMs - workMs >= SILENT_MS || holder.bytes - bytes >= this.#thresholds.leakMinBytes;
  }

  /** Whether its process has gone on without it: its agent's last word was a failure, or the run shows as much. */
  get isCutShort(): boolean {
    const { holder, usage } = this;
    const { pid, name } = this.allocator;
    const { allocators, jobEnd, timeMs } = this.#run;
    if (this.#wentOn || (!holder && this.#lastsWithJob && this.#isSilentAt(jobEnd?.endMs ?? timeMs)))
      return true;
    return [...allocators.agents.values()].some(
      (agent) =>
        agent.problem !== null &&
        agent.pid === pid &&
        agent.allocator === name &&
        agent.timeMs >= (usage?.timeMs ?? NaN),
    );
  }

  /** The most particular first. */
  get subjects(): Subject[] {
    const { key } = this.allocator;
    const subjects = [...this.#tags].map(([tag, series]): Subject => ({
      key: `${key}/tag/${tag}`,
      series,
      by: 'tag',
      tag,
      outside: false,
    }));
    for (const outside of [false, true]) {
      const { byStep, byTime } = outside ? this.outside : this.live;
      const common = { key: `${key}/${outside ? 'outside' : 'live'}`, tag: null, outside };
      subjects.push({ ...common, series: byStep, by: 'step' }, { ...common, series: byTime, by: 'time' });
    }
    return subjects;
  }

  /** Call once in each frame. */
  advance(): void {
    const { holder, allocator } = this;
    if (!holder || this.#wentOn || !this.#isSilentAt(this.#run.timeMs)) return;
    const isThere = holder.card.processes?.some(({ pid }) => pid === allocator.pid) ?? this.#lastsWithJob;
    const hasGrown = holder.bytes - this.#holderWhenHeard.bytes >= this.#thresholds.leakMinBytes;
    this.#wentOn = isThere && (holder.utilizationPercent >= WORKING_PERCENT || hasGrown || this.isLeftBehind);
  }

  add(record: AllocationRecord): void {
    if (record.kind === 'usage') this.#addUsage(record);
    // What is live at a peak is mostly the step's own.
    else if (record.kind === 'sites' && record.moment !== 'peak')
      this.sites.add(record, (name) => this.usage?.tags.find(({ tag }) => tag === name)?.calls ?? NaN);
  }

  /** How far its pool has risen since a time, whether or not it has been emptied since. */
  poolRiseSince(fromMs: number): number {
    const floors = [this.#poolLows, this.#poolHighs];
    return Math.max(...floors.map((floor) => floor.riseBetween(fromMs, this.#run.timeMs)));
  }

  /** Returns whether any of its series is on a rise. */
  judge(): boolean {
    const { live, outside } = this;
    const all = [...this.#tags.values(), live.byStep, live.byTime, outside.byStep, outside.byTime];
    for (const series of all) series.judge();
    return all.some(({ rise }) => rise !== undefined);
  }

  /** It is in the main thread of the job's own process. With no list, any other may simply have exited. */
  get #lastsWithJob(): boolean {
    const { pid, name } = this.allocator;
    return pid === this.#run.job.mainPid && allocatorKind(name) === name;
  }

  #isSilentAt(timeMs: number): boolean {
    return timeMs - (this.usage?.timeMs ?? NaN) > exitMsOf(this.#thresholds);
  }

  #addUsage(usage: AllocatorReading): void {
    const { allocator } = this;
    const { liveBytes, liveCount, reservedBytes, atBoundary } = usage;
    const card = allocator.device === null ? undefined : this.#run.card(allocator.device);
    const holder = card && holderOf(allocator, card);
    if (holder?.process || !this.holder?.process) this.holder = holder;
    // The driver may not yet have shown what the pool last took.
    const bytes = Math.max(this.holder?.bytes ?? NaN, allocator.poolBytes + (allocator.outsideBytes || 0));
    this.#holderWhenHeard = { workMs: this.holder?.workMs ?? NaN, bytes };
    this.freeBytes = card?.freeBytes ?? NaN;
    this.usage = usage;
    this.#wentOn = false;
    if (usage.holders) this.sites.recount(usage.holders);
    if (liveBytes === null && liveCount === null) return;
    this.#countsOnly ??= liveBytes === null;

    const { poolBytes } = allocator;
    this.#poolLows.add(usage.timeMs, poolBytes, 0);
    if (!(poolBytes <= this.#poolHighs.top.bytes)) this.#poolHighs.add(usage.timeMs, poolBytes, 0);
    const count = liveCount ?? NaN;
    const isBusy = (holder?.utilizationPercent ?? NaN) >= WORKING_PERCENT;
    // Where the objects have no size, their process's memory gives the rate.
    const reading = this.#countsOnly
      ? readingOf(usage, holder?.process ? holder.bytes : NaN, count, count)
      : readingOf(usage, liveBytes ?? NaN, count);
    if (reading.size >= 0) this.live.add(reading, atBoundary, isBusy);
    if (!this.#countsOnly) this.#addTags(usage);
    if (reservedBytes !== null && allocator.outsideBytes >= 0 && holder && this.#speaksFor(holder)) {
      const outside = {
        ...readingOf(usage, allocator.outsideBytes, NaN),
        optimizerBytes: NaN,
        gradientBytes: NaN,
      };
      this.outside.add(outside, atBoundary, isBusy);
    }
  }

  /** A process's allocators share what lies outside them, so one follows it. Any with no pool may be what is there. */
  #speaksFor(holder: Holder): boolean {
    const siblings = this.#run.allocators.of(holder);
    return siblings.every(({ name, usage }) => name >= this.allocator.name && usage?.reservedBytes !== null);
  }

  #addTags(usage: AllocatorReading): void {
    for (const { tag, calls, liveBytes } of usage.tags) {
      const series =
        this.#tags.get(tag) ?? new WorkSeries(this.#byteLimits, this.#thresholds.leakWithdrawFactor);
      if (calls === (series.history.latest?.steps ?? 0)) continue;
      series.addStep({ ...readingOf(usage, liveBytes, NaN), steps: calls });
      this.#tags.delete(tag);
      this.#tags.set(tag, series);
    }
    // Tags that an agent no longer sends make room, but a leak is not forgotten.
    for (const [tag, { rise }] of this.#tags) {
      if (this.#tags.size <= 2 * MOST_TAGS) break;
      if (!rise || this.#tags.size > 3 * MOST_TAGS) this.#tags.delete(tag);
    }
  }
}
