import { sumOfKnown } from '../../../model/totals.js';
import { Floor } from '../../series/floor.js';
import type { Counter } from '../../state/counters.js';
import type { Holder } from '../../state/holder.js';
import type { RunState } from '../../state/run-state.js';
import type { MemorySeries } from './memory-series.js';

/** Where several senders share a counter, each sends at least once within this long and this many values. */
const TURN_MS = 1000;
const TURN_VALUES = 4;

/**
 * A `liveBytes` counter's lows and highs. They part when two allocators or workers send under one name, and a
 * leak in the larger of them shows only in the highs.
 */
interface LiveSeries {
  lows: MemorySeries;
  highs: MemorySeries;
  turn: { startMs: number; samplesBefore: number; highBytes: number };
}

/** Whoever judges the series. */
interface SeriesJudge {
  create(key: string, counter: Counter): MemorySeries;
  observe(series: MemorySeries, bytes: number, workMs: number): void;
  end(series: MemorySeries): void;
}

/** Follows the `liveBytes` counters that a job sends by hand, and the floor of every `reservedBytes`. */
export class CounterSeries {
  readonly #run: RunState;
  readonly #judge: SeriesJudge;
  readonly #live = new Map<Counter, LiveSeries>();
  readonly #reserved = new WeakMap<Counter, Floor>();

  constructor(run: RunState, judge: SeriesJudge) {
    this.#run = run;
    this.#judge = judge;
  }

  get all(): MemorySeries[] {
    return [...this.#live.values()].flatMap(({ lows, highs }) => [lows, highs]);
  }

  /** The lows of the counter that a series is of, if it is of one. */
  lowsOf({ counter }: MemorySeries): MemorySeries | undefined {
    return counter && this.#live.get(counter)?.lows;
  }

  /** How far the floor of a holder's allocators rose since a time; NaN unless they have reported since `heardSinceMs`. */
  riseOf(holder: Holder, name: 'liveBytes' | 'reservedBytes', fromMs: number, heardSinceMs = fromMs): number {
    const { counters, timeMs } = this.#run;
    const rises = counters.of(holder, name).flatMap((counter) => {
      if (counter.timeMs < heardSinceMs) return [];
      const live = this.#live.get(counter);
      const floors = live ? [live.lows.trend.floor, live.highs.trend.floor] : [this.#reserved.get(counter)];
      return Math.max(...floors.map((floor) => floor?.riseBetween(fromMs, timeMs) ?? 0));
    });
    return sumOfKnown(rises) ?? NaN;
  }

  /** Call once in each frame. */
  advance(): void {
    const { counters, timeMs } = this.#run;
    if (counters.fresh.size + counters.ended.size === 0) return;
    for (const counter of counters.fresh) {
      if (counter.name !== 'reservedBytes') continue;
      const floor = this.#reserved.get(counter) ?? new Floor();
      this.#reserved.set(counter, floor);
      floor.add(timeMs, counter.low, 0);
    }
    for (const counter of counters.fresh)
      if (counter.name === 'liveBytes' && !counter.ended && !counter.fromAgent) this.#readLive(counter);
    for (const counter of counters.ended) this.#end(counter);
  }

  /** A holder takes its counters' series with it. */
  endWith(holder: Holder): void {
    for (const [counter, { lows }] of this.#live) if (lows.holder === holder) this.#end(counter);
  }

  #end(counter: Counter): void {
    const live = this.#live.get(counter);
    for (const series of live ? [live.lows, live.highs] : []) this.#judge.end(series);
    this.#live.delete(counter);
  }

  #readLive(counter: Counter): void {
    const { timeMs } = this.#run;
    const live = this.#live.get(counter) ?? {
      lows: this.#judge.create(counter.key, counter),
      highs: this.#judge.create(`${counter.key}/highs`, counter),
      turn: { startMs: timeMs, samplesBefore: 0, highBytes: -Infinity },
    };
    this.#live.set(counter, live);
    const { lows, highs, turn } = live;
    if (!lows.trend.ramp && !highs.trend.ramp) lows.holder = highs.holder = this.#holderOf(counter);
    // A job that sends counters is working, so all of its time counts as work.
    this.#judge.observe(lows, counter.low, timeMs);

    // A counter that names its allocator has one sender.
    if (counter.allocator !== null) return;
    turn.highBytes = Math.max(turn.highBytes, counter.high);
    if (timeMs - turn.startMs < TURN_MS || counter.samples - turn.samplesBefore < TURN_VALUES) return;
    this.#judge.observe(highs, turn.highBytes, timeMs);
    live.turn = { startMs: timeMs, samplesBefore: counter.samples, highBytes: -Infinity };
  }

  /** The largest holder that a counter speaks for. */
  #holderOf(counter: Counter): Holder | undefined {
    const { cards, counters } = this.#run;
    const weight = ({ process, bytes, card }: Holder): number => (process ? bytes : card.usedBytes) || 0;
    return cards
      .filter(({ index }) => counter.device === null || index === counter.device)
      .map((card) => card.holders.find(({ process }) => process?.pid === counter.pid) ?? card.mainHolder)
      .filter((holder) => counters.of(holder, counter.name).includes(counter))
      .sort((a, b) => Number(b.inJob) - Number(a.inJob) || weight(b) - weight(a))[0];
  }
}
