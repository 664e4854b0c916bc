import type { AllocatorQuestion } from '../../../../wording/allocator-leak.js';
import type { Rise } from '../../../series/rise.js';
import type { Thresholds } from '../../thresholds.js';
import type { Leak, LeakChange } from '../memory-series.js';
import type { AllocatorWatch, Subject } from './allocator-watch.js';
import { leakOf } from './leak-of.js';
import { type Growth, kindOf, MOST_SHARE, type Reading } from './work-series.js';

/** How the data stands when an allocator is judged. */
export type Moment = 'running' | 'ended' | 'ran-out';

/** A young rise that lasts to the end is a leak if it took up this share of the steps. */
const STAGE_SHARE = 0.25;

/** Under this many times the fewest steps, it may as well be a few batches whose results are gathered. */
const FEW_STEPS_FACTOR = 4;

/** So few steps vouch for a forecast of at most this many times their own length. */
const FORECAST_FACTOR = 10;

const grownOf = ({ from, to }: Growth): number => to.size - from.size;

/** Decides which of one allocator's rises are leaks, and keeps their findings up to date. */
export class AllocatorLeaks {
  readonly watch: AllocatorWatch;
  readonly open = new Map<string, Leak>();
  /** When it is next worth judging. */
  dueMs = -Infinity;

  readonly #thresholds: Thresholds;
  readonly #onChange: (change: LeakChange) => void;
  #hasSlight = false;

  constructor(watch: AllocatorWatch, thresholds: Thresholds, onChange: (change: LeakChange) => void) {
    this.watch = watch;
    this.#thresholds = thresholds;
    this.#onChange = onChange;
  }

  judge(moment: Moment): void {
    const { watch, open } = this;
    if (!watch.judge() && open.size === 0) return;
    const leaks = new Map<string, Leak>();
    let taggedBytes = 0;
    for (const subject of watch.subjects) {
      const { key, series, by, outside } = subject;
      const { rise } = series;
      if (!rise || leaks.has(key)) continue;
      // One leak is one finding, under its tag if it has one.
      if (by !== 'tag' && !outside && taggedBytes >= grownOf(rise) / 2) continue;
      const before = open.get(key);
      const leak = leakOf(watch, subject, rise, {
        before,
        ranOut: moment === 'ran-out',
        thresholds: this.#thresholds,
      });
      const isLeak = before !== undefined || this.#isLeak(subject, rise, leak, moment);
      if (isLeak) leaks.set(key, leak);
      if (by === 'tag' && (isLeak || moment === 'running')) taggedBytes += grownOf(rise);
    }

    for (const [key, leak] of open) {
      if (!leaks.has(key) && open.delete(key)) this.#onChange({ type: 'withdrawn', leak });
    }
    for (const [key, leak] of leaks) {
      const before = open.get(key);
      open.set(key, leak);
      this.#onChange({ type: before && !isNews(before, leak) ? 'grew' : 'opened', leak });
    }
  }

  /** A leak that is too small to explain anything else waits for the end of the data, and raises no alarm. */
  reportSlight(endMs: number): void {
    if (this.open.size > 0) return;
    for (const subject of this.watch.subjects) {
      const { slight } = subject.series;
      if (!slight) continue;
      const leak = leakOf(this.watch, subject, slight, {
        before: undefined,
        ranOut: false,
        thresholds: this.#thresholds,
      });
      if (!this.#isLeak(subject, slight, leak, 'ended')) continue;
      this.#hasSlight = true;
      this.#onChange({ type: 'ended', leak: { ...leak, severity: 'info', slight: true }, endMs });
      return;
    }
  }

  /** Its process has gone: a leak is over, and stays in the report. */
  end(endMs: number): void {
    for (const leak of this.open.values()) this.#onChange({ type: 'ended', leak, endMs });
  }

  /** Only where nothing was found: one leak says enough of an allocator. */
  question(): AllocatorQuestion | undefined {
    if (this.open.size > 0 || this.#hasSlight) return undefined;
    const [first, second] = this.watch.live.byTime.history.stretches;
    if (first && first.high > 0 && !second) return { kind: 'once', tag: null, grownBytes: 0, addedCount: 0 };
    for (const { series, tag, outside } of this.watch.subjects) {
      const { rise, open, paused } = series;
      const growth = open ?? paused ?? (rise && this.#hasLasted(rise) ? rise : undefined);
      if (!growth) continue;
      const kind = kindOf(growth);
      const shape =
        kind === 'few-objects' || kind === 'with-peak' ? kind : growth === open ? 'growing' : 'paused';
      const grownBytes = growth.to.bytes - growth.from.bytes || 0;
      const [site] = outside ? [] : this.watch.sites.between(growth.from.timeMs, growth.to.timeMs, tag);
      return { kind: outside ? 'outside' : shape, tag, grownBytes, addedCount: growth.addedCount || 0, site };
    }
    return undefined;
  }

  #hasLasted({ from, to }: Growth): boolean {
    return to.timeMs - from.timeMs >= this.#thresholds.leakSuspectMs;
  }

  /** A young rise may be a buffer that is filling, so it is given time for as long as there is any. */
  #isLeak({ by, series }: Subject, rise: Rise<Reading>, leak: Leak, moment: Moment): boolean {
    const hasLasted = this.#hasLasted(rise);
    if (by !== 'time') {
      const { leakMinSteps, leakSuspectMs } = this.#thresholds;
      const isFew = by === 'step' && rise.to.position - rise.from.position < FEW_STEPS_FACTOR * leakMinSteps;
      const horizonMs = isFew ? FORECAST_FACTOR * (rise.to.timeMs - rise.from.timeMs) : Infinity;
      const fillsSoon = (leak.evidence.secondsToOom ?? Infinity) * 1000 < Math.min(leakSuspectMs, horizonMs);
      if (hasLasted || leak.full || (fillsSoon && series.isRecord(rise))) return true;
      if (isFew) return false;
      // Calls of a model that are no steps are an evaluation, which may well keep its results until it ends.
      return (
        moment !== 'running' && series.shareOf(rise) >= (leak.evidence.steps > 0 ? STAGE_SHARE : MOST_SHARE)
      );
    }
    // Before its first step, a pool is likelier to be taking in a model's weights, unless that is all that it ever did.
    const hasPool = typeof this.watch.usage?.reservedBytes === 'number';
    const mayBeLoading = hasPool && !(rise.to.steps > 0) && leak.confidence === 'suspected';
    const idleMs = (series.history.latest ?? rise.to).timeMs - rise.to.timeMs;
    return (
      hasLasted && (!mayBeLoading || (moment !== 'running' && idleMs < this.#thresholds.leakSuspectMs / 2))
    );
  }
}

/** Whether a listener would want to hear of it at once: its level has risen, or its line or holder has been found. */
function isNews(before: Leak, leak: Leak): boolean {
  const gist = ({ severity, confidence, evidence: { sites } }: Leak): string =>
    [severity, confidence, sites.length > 0, typeof sites[0]?.heldBy].join();
  return gist(before) !== gist(leak);
}
