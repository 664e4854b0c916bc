import { JitterFilter } from '../../series/jitter.js';
import type { Ramp } from '../../series/ramp.js';
import type { Allocator } from '../../state/allocators.js';
import type { Card } from '../../state/card.js';
import type { Counter } from '../../state/counters.js';
import type { Holder } from '../../state/holder.js';
import type { RunState } from '../../state/run-state.js';
import type { Thresholds } from '../thresholds.js';
import { AllocatorGrowth } from './allocator-growth/allocator-growth.js';
import { CounterSeries } from './counter-series.js';
import { type Leak, type LeakChange, MemorySeries } from './memory-series.js';
import { ProcessPiles } from './process-piles.js';

/** A leak that has ended can still be why the job ran out of memory. */
const MOST_ENDED_LEAKS = 64;

/** A desktop's jitter stays under this share of the least leak. */
const JITTER_SHARE = 0.75;
/** One series explains another's rise if it rose by this share of it, and is level beside it under half of that. */
export const EXPLAINING_SHARE = 0.5;
export const LEVEL_SHARE = EXPLAINING_SHARE / 2;
/** With live memory level, a cache is likelier than a leak until the steps are this many times the fewest. */
const UNEXPLAINED_STEPS_FACTOR = 3;

/** A card as a whole, with what it takes to leave a newcomer's memory out of its series. */
interface CardSeries {
  series: MemorySeries;
  holders: readonly Holder[];
  lastBytes: number;
  jitter: JitterFilter;
}

/** Follows the floor of every holder's memory and of every `liveBytes` counter, and says which keep rising. */
export class MemoryGrowth {
  static readonly #byRun = new WeakMap<RunState, MemoryGrowth>();

  /** What became of leaks in this frame, or at the end of the data. */
  readonly changes: LeakChange[] = [];
  /** The series of the holders and counters that ended in this frame. */
  readonly ended: MemorySeries[] = [];
  /** What agents' figures show. Its leaks are among these. */
  readonly allocators: AllocatorGrowth;
  /** The leaks that last, by key. */
  readonly open = new Map<string, Leak>();
  /** By card: growth that no listed process accounts for, though the list seems whole. */
  readonly unlistedBytes = new Map<Card, number>();
  readonly counters: CounterSeries;
  readonly piles: ProcessPiles;

  readonly #run: RunState;
  readonly #thresholds: Thresholds;
  readonly #cards: CardSeries[] = [];
  readonly #holders = new Map<Holder, MemorySeries>();
  readonly #endedLeaks: Leak[] = [];
  #frameNumber = -1;
  #finished = false;

  private constructor(run: RunState, thresholds: Thresholds) {
    this.allocators = new AllocatorGrowth(run, thresholds, this.#onChange);
    this.#run = run;
    this.#thresholds = thresholds;
    this.counters = new CounterSeries(run, {
      create: (key, counter) => this.#newSeries(key, counter),
      observe: (series, bytes, workMs) => this.#observe(series, bytes, workMs),
      end: (series) => this.#end(series),
    });
    this.piles = new ProcessPiles(run, thresholds, this.#onChange);
  }

  /** A run's growth is worked out once, by whoever asks first, so no detector depends on another's being there. */
  static of(run: RunState, thresholds: Thresholds): MemoryGrowth {
    const growth = this.#byRun.get(run) ?? new MemoryGrowth(run, thresholds);
    this.#byRun.set(run, growth);
    return growth;
  }

  /** The leaks that last, and the latest of those that have ended. */
  get leaks(): Leak[] {
    return [...this.#endedLeaks, ...this.open.values()];
  }

  /** Whether the job says what is live, through an agent or a counter. Then no card need show it. */
  get seesInside(): boolean {
    const { allocators, counters } = this.#run;
    const isRead = ({ usage }: Allocator): boolean =>
      typeof (usage?.liveBytes ?? usage?.liveCount) === 'number';
    return allocators.all().some(isRead) || counters.all().some(({ name }) => name === 'liveBytes');
  }

  get series(): MemorySeries[] {
    return [...this.#holders.values(), ...this.counters.all];
  }

  /** The series of what no process on a card is known to hold. */
  ofCard({ slot }: Card): MemorySeries | undefined {
    return this.#cards[slot]?.series;
  }

  /** The series of a holder's memory, and of the counters that speak for it. */
  of(holder: Holder): MemorySeries[] {
    return [
      this.#holders.get(holder) ?? [],
      this.counters.all.filter((series) => series.holder === holder),
    ].flat();
  }

  isLeaking(holder: Holder | undefined): boolean {
    if (this.open.size === 0 || !holder) return false;
    for (const leak of this.open.values()) if (leak.holder === holder) return true;
    return false;
  }

  /** Takes in the current frame, unless it has already. */
  advance(): void {
    const run = this.#run;
    if (run.frame.number === this.#frameNumber) return;
    this.#frameNumber = run.frame.number;
    this.#clear();
    this.allocators.advance();
    for (const holder of run.exited) this.#leave(holder);
    this.counters.advance();
    for (const card of run.cards) {
      for (const holder of card.holders) {
        if (holder.bytes >= 0) this.#observe(this.#seriesOf(holder), holder.bytes, holder.effortMs);
      }
      this.piles.observe(card);
      if (card.rest.bytes >= 0) this.#observeCard(card);
    }
  }

  /** Takes in the readings since each series was last judged. */
  finish(): void {
    if (this.#finished) return;
    this.#finished = true;
    this.#clear();
    this.allocators.finish();
    for (const series of this.series) this.#judge(series);
  }

  #clear(): void {
    if (this.changes.length > 0) this.changes.length = 0;
    if (this.ended.length > 0) this.ended.length = 0;
  }

  readonly #onChange = (change: LeakChange): void => {
    const { type, leak } = change;
    this.changes.push(change);
    if (type === 'opened' || type === 'grew') this.open.set(leak.key, leak);
    else this.open.delete(leak.key);
    if (type === 'ended' && !leak.slight && this.#endedLeaks.push(leak) > MOST_ENDED_LEAKS)
      this.#endedLeaks.shift();
  };

  #newSeries(key: string, source: Holder | Counter): MemorySeries {
    return new MemorySeries(key, source, this.#run, this.#thresholds, this.#onChange);
  }

  #seriesOf(holder: Holder): MemorySeries {
    let series = this.#holders.get(holder);
    if (!series) this.#holders.set(holder, (series = this.#newSeries(holder.key, holder)));
    return series;
  }

  #end(series: MemorySeries): void {
    series.leave();
    this.ended.push(series);
  }

  #leave(holder: Holder): void {
    const series = this.#holders.get(holder);
    if (series) this.#end(series);
    this.#holders.delete(holder);
    this.counters.endWith(holder);
  }

  #observeCard(card: Card): void {
    const { rest, holders } = card;
    const state = (this.#cards[card.slot] ??= {
      series: this.#seriesOf(rest),
      holders,
      lastBytes: rest.bytes,
      jitter: new JitterFilter(JITTER_SHARE * this.#thresholds.leakMinBytes),
    });
    const { series } = state;
    if (holders !== state.holders && !card.attributed) {
      // Windows lists processes without their memory: a rise that comes with a newcomer is the newcomer's.
      const before = new Set(state.holders);
      const arrived = holders.some((holder) => !before.has(holder));
      if (arrived) series.discountedBytes += Math.max(0, card.usedBytes - state.lastBytes);
    }
    // A newcomer's memory stays left out until the card falls so far that it must have been freed.
    if (series.discountedBytes > 0 && !series.trend.ramp) {
      const aboveStartBytes = rest.bytes - series.trend.floor.at(0).bytes;
      series.discountedBytes = Math.max(0, Math.min(series.discountedBytes, aboveStartBytes));
    }
    if (state.jitter.jitters) series.growth.leastBytes = series.trend.leastBytes;
    state.holders = holders;
    state.lastBytes = rest.bytes;
    this.#observe(series, state.jitter.pass(rest.bytes - series.discountedBytes), rest.effortMs);
  }

  #observe(series: MemorySeries, bytes: number, workMs: number): void {
    if (series.add(bytes, workMs)) this.#judge(series);
  }

  #judge(series: MemorySeries): void {
    const { trend } = series;
    if (this.allocators.hasLeakOf(series)) {
      if (trend.ramp) series.end(trend.ramp, 'levelled');
      return;
    }
    if (trend.ramp) {
      series.follow(trend.ramp);
      return;
    }
    // A leak that overtakes a level sender moves from the counter's lows to its highs.
    const lows = this.counters.lowsOf(series);
    const earlier = lows?.trend.ramp;
    const ramp = !earlier && this.isLeaking(series.holder) ? null : trend.search(this.#run.timeMs);
    if (!ramp || !this.#isLeak(series, ramp)) return;
    if (earlier && ramp.toMs - earlier.toMs < this.#thresholds.leakSuspectMs) return;
    if (earlier) lows.end(earlier, 'levelled');
    series.open(ramp);
  }

  /** Weighs a ramp against the process list and the job's own counters. */
  #isLeak(series: MemorySeries, { fromMs, toMs, fromBytes, toBytes }: Ramp): boolean {
    const { holder, counter } = series;
    const riseBytes = toBytes - fromBytes;
    const lows = this.counters.lowsOf(series);
    // If the lows rise too, their series reports the leak.
    if (lows && lows !== series) return lows.trend.floor.riseBetween(fromMs, toMs) < LEVEL_SHARE * riseBytes;
    if (counter || !holder) return true;
    if (this.allocators.accountedBytes(holder, fromMs) >= EXPLAINING_SHARE * riseBytes) return false;
    const { card } = holder;
    if (!holder.process) {
      if (card.holders.some((other) => this.isLeaking(other))) return false;
      if (card.attributed && card.listedBytes > 0 && !this.#run.job.pidsHidden) {
        this.unlistedBytes.set(card, riseBytes);
        return false;
      }
    }

    const liveRiseBytes = this.counters.riseOf(holder, 'liveBytes', fromMs, (fromMs + toMs) / 2);
    series.inLiveBytes = Number.isNaN(liveRiseBytes) ? null : liveRiseBytes > LEVEL_SHARE * riseBytes;
    if (series.inLiveBytes !== false) return true;
    const reservedRiseBytes = this.counters.riseOf(holder, 'reservedBytes', fromMs, -Infinity);
    if (reservedRiseBytes >= 0) return reservedRiseBytes < EXPLAINING_SHARE * riseBytes;
    return (
      series.trend.floor.stepsBetween(fromMs, toMs) >=
      UNEXPLAINED_STEPS_FACTOR * this.#thresholds.leakMinSteps
    );
  }
}
