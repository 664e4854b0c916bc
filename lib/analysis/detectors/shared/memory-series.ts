import { ASSUMED_INTERVAL_MS } from '../../../model/note.js';
import type { Severity } from '../../../model/finding.js';
import type { LeakEvidence } from '../../../model/memory-evidence.js';
import { toMaybe } from '../../../model/metrics.js';
import { grownBytesOf, type Ramp } from '../../series/ramp.js';
import { Swings } from '../../series/swings.js';
import { Trend, type Turn } from '../../series/trend.js';
import type { Counter } from '../../state/counters.js';
import { Holder, LEAST_CONTEXT_BYTES, WORKING_PERCENT } from '../../state/holder.js';
import type { RunState } from '../../state/run-state.js';
import type { Thresholds } from '../thresholds.js';
import { exitMsOf, GrowthWatch } from './open-growth.js';

/** What is known of a leak. */
export interface Leak {
  key: string;
  severity: Severity;
  confidence: 'suspected' | 'confirmed';
  startMs: number;
  /** Unknown only for a counter that names no card, on a machine with several. */
  holder: Holder | undefined;
  devices: number[];
  pids: number[];
  evidence: LeakEvidence;
  /** The card is full. */
  full: boolean;
  /** The holder is known not to be the job. */
  stranger: boolean;
  /** It is too small to be why a card is full. */
  slight?: true;
}

/** `opened` also stands for a change in severity or confidence, or in whether it still grows. */
export type LeakChange =
  { type: 'opened' | 'grew' | 'withdrawn'; leak: Leak } | { type: 'ended'; leak: Leak; endMs: number };

/** The evidence that only an agent can give. */
export const NO_AGENT = { allocator: null, tag: null, bytesPerStep: null, grownCount: null, sites: [] };

/** A card's total is noisier than a process's memory, and a counter is exact. */
const LEAST_BYTES_SCALE = { process: 1, device: 3, counter: 1 / 12 };

/** JAX takes the least of the frameworks that take a pool up front: 75%. */
export const POOL_SHARE = 0.7;

/** Twice the steps that make a leak suspected are no longer a matter of chance. */
export function isMature(lengthMs: number, steps: number, thresholds: Thresholds): boolean {
  return lengthMs >= thresholds.leakConfirmMs && steps >= 2 * thresholds.leakMinSteps;
}

/** One series of memory that could leak: a process's, a card's or a counter's. */
export class MemorySeries {
  readonly trend: Trend;
  readonly growth: GrowthWatch;
  readonly swings: Swings;
  readonly basis: keyof typeof LEAST_BYTES_SCALE;
  readonly counter: Counter | undefined;
  /** For a counter, the holder that it speaks for, once that has been looked up. */
  holder: Holder | undefined;
  inLiveBytes: boolean | null = null;
  /** A card's rises that came with a new process, and are left out of its series. */
  discountedBytes = 0;
  /** Whether it ended in a leak. */
  leaked = false;

  readonly #key: string;
  readonly #run: RunState;
  readonly #thresholds: Thresholds;
  readonly #onChange: (change: LeakChange) => void;
  #leak: Leak | undefined;
  /** At the latest reading: by the time that an exit is seen, the card is empty. */
  #headroomBytes = NaN;
  /** What a card held before the job came, which is not the job's pool. */
  #beforeJobBytes = NaN;
  /** Since when it has held most of the card; NaN while it does not. */
  #poolSinceMs = NaN;
  #hadPool = false;

  constructor(
    key: string,
    source: Holder | Counter,
    run: RunState,
    thresholds: Thresholds,
    onChange: (change: LeakChange) => void,
  ) {
    this.#key = key;
    this.#run = run;
    this.#thresholds = thresholds;
    this.#onChange = onChange;
    if (source instanceof Holder) {
      this.holder = source;
      this.basis = source.process ? 'process' : 'device';
    } else {
      this.counter = source;
      this.basis = 'counter';
      this.inLiveBytes = true;
    }
    // Printed lines with no clock may be minutes apart, so only their number counts.
    const countsLines = run.valuesPrinted && run.intervalAssumed;
    this.trend = new Trend({
      leastMs: countsLines ? thresholds.leakMinSteps * ASSUMED_INTERVAL_MS : thresholds.leakSuspectMs,
      inStep: run.valuesPrinted,
      leastBytes: thresholds.leakMinBytes * LEAST_BYTES_SCALE[this.basis],
      leastSteps: thresholds.leakMinSteps,
      matureMs: thresholds.leakConfirmMs,
      withdrawFactor: thresholds.leakWithdrawFactor,
      exitMs: exitMsOf(thresholds),
    });
    this.swings = new Swings(this.trend.leastBytes);
    const startsEmpty = this.basis === 'device' && run.jobStart?.spawned === true;
    this.growth = new GrowthWatch(this.trend, thresholds, startsEmpty);
  }

  /** Whether it holds most of its card, or did for long enough to have worked there. */
  get isPool(): boolean {
    return this.#hadPool || !Number.isNaN(this.#poolSinceMs);
  }

  /** Takes a reading, and says whether it is time to judge the series. */
  add(bytes: number, workMs: number): boolean {
    const { timeMs } = this.#run;
    if (Number.isNaN(this.trend.fallenSinceMs)) this.growth.add(timeMs, bytes, workMs);
    this.#headroomBytes = this.#readHeadroom();
    this.swings.add(timeMs, bytes);
    this.#watchPool(timeMs, bytes + this.discountedBytes);
    return this.trend.add(timeMs, bytes, workMs);
  }

  open(ramp: Ramp): void {
    this.trend.begin(ramp);
    this.#measure(ramp, 'rising');
  }

  follow(ramp: Ramp): void {
    const turn = this.trend.follow(ramp);
    if (turn === 'none') return;
    if (turn === 'freed' || turn === 'given-back') {
      // One long request looks like a young leak that is freed, so that is left undecided.
      const stands = turn === 'freed' && ramp.toMs - ramp.fromMs >= this.#thresholds.leakConfirmMs;
      if (stands) this.#measure(ramp, turn);
      if (this.#fellByExit(ramp)) this.end(ramp, 'over', this.trend.fallenSinceMs);
      else if (!stands) this.end(ramp, 'given-back');
    } else if (turn === 'loaded' || (turn === 'levelled' && !this.#leak?.full)) this.end(ramp, 'levelled');
    else this.#measure(this.trend.ramp ?? ramp, turn);
  }

  /** Its process has gone: a leak is over, and stays in the report. */
  leave(): void {
    if (this.trend.ramp && Number.isNaN(this.trend.fallenSinceMs)) this.follow(this.trend.ramp);
    if (this.trend.ramp) this.end(this.trend.ramp, 'over');
  }

  end(ramp: Ramp, outcome: Parameters<Trend['end']>[1], endMs = this.#run.timeMs): void {
    const leak = this.#leak;
    this.trend.end(ramp, outcome);
    this.#leak = undefined;
    this.leaked = outcome === 'over';
    if (leak) this.#onChange(this.leaked ? { type: 'ended', leak, endMs } : { type: 'withdrawn', leak });
  }

  #watchPool(timeMs: number, bytes: number): void {
    if (Number.isNaN(this.#beforeJobBytes)) this.#beforeJobBytes = this.growth.startsEmpty ? bytes : 0;
    const capacityBytes = this.holder?.card.capacityBytes ?? NaN;
    if (!(bytes - this.#beforeJobBytes >= POOL_SHARE * capacityBytes)) this.#poolSinceMs = NaN;
    else if (Number.isNaN(this.#poolSinceMs)) this.#poolSinceMs = timeMs;
    this.#hadPool ||= timeMs - this.#poolSinceMs >= this.#thresholds.cachedLevelMs;
  }

  /** Whether a card's fall was an exit. With no list, that shows as a fall to below the ramp's start, or to idleness. */
  #fellByExit(ramp: Ramp): boolean {
    if (this.basis !== 'device' || !this.holder) return false;
    const { fallenBytes: bytes, fallenSinceMs } = this.trend;
    const { utilizationPercent, workMs, card } = this.holder;
    if (card.exitMs >= fallenSinceMs - exitMsOf(this.#thresholds)) return true;
    if (card.holders.length > 0 && !card.attributed) return false;
    if (bytes < LEAST_CONTEXT_BYTES) return true;
    if (utilizationPercent >= WORKING_PERCENT) return bytes < ramp.fromBytes / 2 - ramp.stepBytes;
    if (bytes < ramp.fromBytes - 2 * ramp.stepBytes - LEAST_CONTEXT_BYTES) return true;
    return this.#leak?.full === true || (utilizationPercent < WORKING_PERCENT && workMs > 0);
  }

  /** Brings the leak up to date. While it grows, its severity and confidence only ever rise. */
  #measure(ramp: Ramp, turn: Turn): void {
    const thresholds = this.#thresholds;
    const { holder, counter } = this;
    const before = this.#leak;
    const card = holder?.card;
    const spareShare = 1 - thresholds.pressurePercent / 100;
    // Memory taken in a jump after the ramp does not count towards the leak filling the card.
    const leftBytes =
      this.#headroomBytes + (ramp.sawtooth ? 0 : Math.max(0, this.trend.floor.top.bytes - ramp.toBytes));
    const full =
      before?.full === true ||
      leftBytes < Math.max(spareShare * (card?.capacityBytes ?? NaN), ramp.stepBytes);
    const ended = turn === 'freed' ? turn : 'stopped';
    const evidence: LeakEvidence =
      before && turn !== 'rising' ? { ...before.evidence, secondsToOom: null, ended } : this.#evidence(ramp);
    // The job works on with room left and no growth, so this was more likely a buffer that has filled.
    const doubtful = turn === 'settled' && !full;
    const mature =
      isMature(ramp.toMs - ramp.fromMs, evidence.steps, thresholds) && !this.#run.intervalAssumed;
    const confirmed = !doubtful && (before?.confidence === 'confirmed' || mature);
    const isNear = confirmed && (evidence.secondsToOom ?? Infinity) * 1000 < thresholds.leakCriticalMs;
    const critical = full || isNear || (turn === 'rising' && before?.severity === 'critical');
    const device = card?.index ?? counter?.device ?? null;
    const pid = holder?.process?.pid ?? counter?.pid ?? this.#onlyPid();
    const leak: Leak = (this.#leak = {
      key: this.#key,
      severity: critical ? 'critical' : doubtful ? 'info' : 'warning',
      confidence: confirmed ? 'confirmed' : 'suspected',
      startMs: ramp.fromMs,
      holder,
      devices: device === null ? [] : [device],
      pids: pid === null ? [] : [pid],
      evidence,
      full,
      stranger: !counter && holder?.process?.stranger === true,
    });
    const isNews =
      leak.severity !== before?.severity ||
      leak.confidence !== before.confidence ||
      evidence.ended !== before.evidence.ended;
    this.#onChange({ type: isNews ? 'opened' : 'grew', leak });
  }

  /** The only process on a card is the one that grows, even where its memory is not given. */
  #onlyPid(): number | null {
    const listed = this.holder?.card.processes;
    return listed?.length === 1 && !this.#run.job.pidsHidden ? (listed[0]?.pid ?? null) : null;
  }

  /** What is free on the card, and for a counter also what is unused in its pool. */
  #readHeadroom(): number {
    const { holder, counter } = this;
    if (!holder) return NaN;
    const poolBytes = holder.process ? holder.bytes : holder.card.usedBytes;
    const liveBytes = counter && (this.#run.counters.bytesOf(holder, 'liveBytes') || counter.low);
    return holder.card.freeBytes + (liveBytes === undefined ? 0 : Math.max(0, poolBytes - liveBytes));
  }

  #evidence(ramp: Ramp): LeakEvidence {
    const { floor } = this.trend;
    const { intervalAssumed } = this.#run;
    // A sawtooth runs out of memory at a peak, not at the floor.
    const latest = floor.at(floor.indexAt(ramp.toMs));
    const toothBytes = ramp.sawtooth ? Math.max(0, latest.peakBytes - floor.top.bytes) : 0;
    const secondsToOom = Math.max(0, this.#headroomBytes - toothBytes) / ramp.bytesPerMs / 1000;
    const unexplained =
      this.basis === 'device' ? (this.holder?.card.listedBytes ?? 0) + this.discountedBytes : 0;
    return {
      bytesPerSecond: ramp.bytesPerMs * 1000,
      secondsToOom: intervalAssumed ? null : toMaybe(secondsToOom),
      onsetBytes: ramp.fromBytes + unexplained,
      latestMs: ramp.toMs,
      basis: this.basis,
      grownBytes: Math.round(grownBytesOf(ramp)),
      steps: floor.stepsBetween(ramp.fromMs, ramp.toMs),
      inLiveBytes: this.inLiveBytes,
      intervalAssumed,
      ...NO_AGENT,
    };
  }
}
