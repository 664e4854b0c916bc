import type { MeasuredMemory, MemoryPressureEvidence } from '../../../model/memory-evidence.js';
import { toMaybe } from '../../../model/metrics.js';
import { type Note, note } from '../../../model/note.js';
import * as words from '../../../wording/memory-pressure.js';
import type { Card } from '../../state/card.js';
import { type Holder, LEAST_CONTEXT_BYTES, pidsOf } from '../../state/holder.js';
import type { RunState } from '../../state/run-state.js';
import { frameDetector, MEMORY_METRICS } from '../frame-detector.js';
import { BuiltInRun } from '../shared/built-in-run.js';
import { morePatient } from '../shared/card-findings.js';
import { measuredMemory } from '../shared/measured-memory.js';
import { MemoryGrowth } from '../shared/memory-growth.js';
import { POOL_SHARE } from '../shared/memory-series.js';
import { needing } from '../shared/needs.js';
import { questionNotes } from '../shared/open-questions.js';
import { LIVE_FULL_SHARE, measuredCause } from './measured-cause.js';
import { NEW_HIGH_SHARE, RiseShape } from './rise-shape.js';
import { countedSpillBytes, LEAST_SPILL_BYTES, SpillSigns } from './spill.js';

/** A full card must fall by this share of itself to count as eased. */
const EASED_SHARE = 0.05;
/** A card is shared when several processes each hold this much of it. */
const LARGE_SHARE = 0.1;
/** It is also shared when others hold this much, which is more than a desktop does. */
const CROWDING_SHARE = 0.25;
/** A card that comes back to the top this often does so as part of its work. */
const SPIKE_RETURNS = 2;
/** A full card comes and goes with each step, so it must stay eased for this many times `memoryClearMs`. */
const EASED_FACTOR = 2;
/** One that fills again within this many such waits had only paused, as between two epochs. */
const PAUSED_WAITS = 20;

type PressureCause = MemoryPressureEvidence['cause'];

/** Risks that only the readings' shape suggests: an allocator's cache fills a card too, and gives way when it must. */
const FROM_SHAPE: readonly PressureCause[] = ['grew', 'spikes', 'spill'];

function isAtRisk(cause: PressureCause): boolean {
  return !['pool', 'cache', 'churn', 'brief', 'unknown'].includes(cause);
}

/** A stretch of time for which a card is nearly full. */
class FullPeriod {
  readonly startMs: number;
  readonly capacityBytes: number;
  lastFullMs = NaN;
  peakBytes = 0;
  freeBytes = Infinity;
  /** How often it has come back up after easing. */
  returns = 0;
  eased = false;
  cause: PressureCause | null = null;
  largeHolders: readonly Holder[] = [];
  readonly spill = new SpillSigns();
  /** The most that has moved to system memory, and whether the card was seen with room before that. */
  spilledBytes = 0;
  sawSpillBegin = false;
  liveBytes = NaN;
  /** The latest that an agent said of the card's main holder. */
  measured: MeasuredMemory | null = null;
  othersBytes = NaN;
  /** Since when it has been full without a break, and whether that ever lasted as long as a pool would. */
  steadySinceMs: number;
  lasted = false;
  /** From outside, its growth was not cleared of a leak. */
  mayLeak = false;

  constructor(startMs: number, capacityBytes: number) {
    this.startMs = this.steadySinceMs = startMs;
    this.capacityBytes = capacityBytes;
  }
}

class CardPressure {
  readonly rise = new RiseShape();
  period: FullPeriod | null = null;
  /** Grows while full periods follow each other closely. */
  patience = 1;
  endedMs = -Infinity;
  /** It has been full and busy on Windows, with nothing read that could show a spill. */
  maySpill = false;
  /** What was in system memory when the card last had room, and so is there on purpose. */
  pinnedBytes = NaN;
}

/** Whether a process needs room on a card: it is large, or it came to work beside the largest and got what was left. */
function needsRoom({ desktop, bytes, process, card }: Holder): boolean {
  if (desktop || bytes >= LARGE_SHARE * card.capacityBytes) return !desktop;
  const main = card.mainProcess;
  if (!process || !main || !(bytes >= LEAST_CONTEXT_BYTES)) return false;
  return process.preexisting ? process.name === main.name : process.firstSeenMs >= main.firstSeenMs;
}

/** What is not the job's on a card that it uses; NaN when unknown. */
function othersBytesOn(card: Card, run: RunState): number {
  if (!card.attributed || run.job.pidsHidden) return card.beforeJobBytes;
  let bytes = 0;
  for (const holder of card.holders) if (!holder.inJob) bytes += holder.bytes;
  return bytes;
}

class PressureRun extends BuiltInRun<'memory-pressure'> {
  readonly lacks = needing('memory');
  readonly #states: CardPressure[] = [];
  readonly #growth = MemoryGrowth.of(this.run, this.thresholds);

  frame(run: RunState): void {
    this.#growth.advance();
    if (run.frame.rows > 0) for (const card of run.cards) this.#observe(card);
  }

  finish(): void {
    for (const card of this.run.cards) this.#report(card, this.#states[card.slot]?.period);
  }

  undecided(): Note[] {
    const unsized = this.run.cards.filter(
      (card) => card.readCount('memoryUsedBytes') > 0 && !this.#states[card.slot],
    );
    const devices = unsized.map(({ index }) => index);
    return [
      ...(devices.length > 0 ? [note('memory-pressure', words.sizeUnknown(devices), devices)] : []),
      ...questionNotes('memory-pressure', this.run.cards, ({ slot }) =>
        this.#states[slot]?.maySpill ? words.maySpill : undefined,
      ),
    ];
  }

  #observe(card: Card): void {
    const nowMs = this.run.timeMs;
    const { capacityBytes } = card;
    // A card with no memory of its own is as full as the system is.
    const isSystem = card.info.unifiedMemory === 'system';
    const usedBytes = isSystem ? capacityBytes - card.freeBytes : card.usedBytes;
    const peakBytes = isSystem
      ? capacityBytes - card.memoryFreeBytes.min
      : Math.max(card.memoryUsedBytes.max, card.peakMemoryBytes.max || 0);
    if (!(peakBytes >= 0 && capacityBytes > 0)) return;
    const state = (this.#states[card.slot] ??= new CardPressure());
    state.rise.advance(nowMs, peakBytes, capacityBytes);

    const { pressurePercent, memoryClearMs, cachedLevelMs } = this.thresholds;
    // The driver's own share is neither used nor free, so the headroom can be gone before use reaches the limit.
    const freeBytes = Math.max(
      0,
      Math.min(capacityBytes - peakBytes, card.freeBytes - (peakBytes - usedBytes)),
    );
    const usableBytes = Math.min(capacityBytes, peakBytes + freeBytes);
    const fullShare = pressurePercent / 100;
    const waitMs = EASED_FACTOR * memoryClearMs * state.patience;
    if (!state.period) {
      if (peakBytes < fullShare * usableBytes) {
        state.pinnedBytes = countedSpillBytes(card);
        return;
      }
      state.patience = nowMs - state.endedMs < PAUSED_WAITS * waitMs ? morePatient(state.patience) : 1;
      state.period = new FullPeriod(nowMs, capacityBytes);
    }
    const { period } = state;
    const easedBytes = (fullShare - EASED_SHARE) * usableBytes;
    if (peakBytes >= (period.eased ? fullShare * usableBytes : easedBytes)) {
      if (period.eased) {
        period.returns++;
        period.steadySinceMs = nowMs;
      }
      period.lasted ||= nowMs - period.steadySinceMs >= cachedLevelMs;
      period.spill.add(card, this.run.frame.spanMs, cachedLevelMs);
      period.spilledBytes = Math.max(period.spilledBytes, countedSpillBytes(card) - (state.pinnedBytes || 0));
      period.sawSpillBegin = state.pinnedBytes >= 0;
      state.maySpill ||= period.spill.unmeasured;
      if (card.hasJob) period.othersBytes = othersBytesOn(card, this.run);
      const higher = peakBytes > period.peakBytes + NEW_HIGH_SHARE * capacityBytes;
      period.lastFullMs = nowMs;
      period.peakBytes = Math.max(period.peakBytes, peakBytes);
      period.freeBytes = Math.min(period.freeBytes, freeBytes);
      period.eased = card.memoryUsedBytes.min < easedBytes && nowMs > period.startMs;
      this.#explain(card, state, period, higher);
    } else if (nowMs - period.lastFullMs < waitMs) {
      period.eased = true;
    } else {
      this.#report(card, period);
      this.context.close(card.rest.key, period.lastFullMs);
      state.period = null;
      state.endedMs = nowMs;
    }
  }

  #explain(card: Card, { rise }: CardPressure, period: FullPeriod, higher: boolean): void {
    const { capacityBytes } = period;
    let large = 0;
    for (const holder of card.holders) if (needsRoom(holder)) large++;
    const measured = (period.measured = measuredMemory(this.run, card.mainHolder) ?? period.measured);
    const liveBytes = measured?.peakLiveBytes ?? this.run.counters.bytesOf(card.mainHolder, 'liveBytes');
    if (!(liveBytes <= period.liveBytes) && liveBytes >= 0) period.liveBytes = liveBytes;

    let cause: PressureCause = rise.cause(capacityBytes);
    if (cause === 'pool' && !period.lasted) cause = 'brief';
    if (large > 1 || period.othersBytes >= CROWDING_SHARE * capacityBytes) cause = 'shared';
    else if (measured && this.#hasLeak(card, period)) cause = 'leak';
    else if (measured?.peakReservedBytes)
      cause = measuredCause(measured, capacityBytes, period.returns >= SPIKE_RETURNS ? 'spikes' : cause);
    else if (period.liveBytes >= LIVE_FULL_SHARE * capacityBytes) cause = 'live-bytes';
    else if (period.returns >= SPIKE_RETURNS) cause = 'spikes';
    else if (period.liveBytes < POOL_SHARE * capacityBytes) cause = 'pool';
    // A risk that was seen stands, so that the severity cannot flap.
    const mayChange = cause === 'shared' || (measured !== null && isAtRisk(cause));
    if (period.cause && isAtRisk(period.cause) && !mayChange) cause = period.cause;
    if (period.spill.shown || period.spilledBytes >= LEAST_SPILL_BYTES || period.cause === 'spill')
      cause = 'spill';

    if (cause === period.cause && !higher && large <= period.largeHolders.length) return;
    period.cause = cause;
    period.largeHolders = card.holders.filter(needsRoom);
    this.#report(card, period);
  }

  /** A leak that ends with its process still explains the last moments of a full card. */
  #hasLeak(card: Card, { startMs }: FullPeriod): boolean {
    const sinceMs = startMs - this.thresholds.leakSuspectMs;
    return this.#growth.leaks.some(
      ({ holder, evidence }) => holder?.card === card && evidence.latestMs >= sinceMs,
    );
  }

  #report(card: Card, period?: FullPeriod | null): void {
    if (!period?.cause) return;
    const { index, rest } = card;
    const grows = this.#growth.of(card.mainHolder).some(({ growth }) => growth.current(this.run.timeMs));
    period.mayLeak ||= !period.measured && (grows || this.#hasLeak(card, period));
    const { cause, startMs, peakBytes, capacityBytes, freeBytes, largeHolders } = period;
    const evidence = {
      cause,
      peakBytes,
      capacityBytes,
      peakPercent: Math.min(100, (100 * peakBytes) / capacityBytes),
      freeBytes,
      liveBytes: toMaybe(period.liveBytes),
      retries: period.measured?.retries ?? null,
      othersBytes: toMaybe(period.othersBytes),
      ...(period.spilledBytes >= LEAST_SPILL_BYTES && { spilledBytes: period.spilledBytes }),
    };
    const { job, jobStart, jobEnd } = this.run;
    const facts = {
      mayLeak: period.mayLeak,
      ranOut: !!jobEnd?.oom && !isAtRisk(cause) && (job.devices.size === 0 || job.devices.has(index)),
      mayHaveFailed: !jobStart,
    };
    this.context.report(rest.key, {
      severity: isAtRisk(cause) ? 'warning' : 'info',
      confidence:
        FROM_SHAPE.includes(cause) &&
        (cause === 'spill' || !period.measured) &&
        !(evidence.spilledBytes && period.sawSpillBegin)
          ? 'suspected'
          : 'confirmed',
      devices: [index],
      pids: pidsOf(largeHolders),
      startMs,
      evidence,
      ...words.finding(evidence, index, largeHolders, facts),
    });
  }
}

/** A card that is nearly full: at risk, or taken by a pool on purpose. */
export const memoryPressure = frameDetector({
  code: 'memory-pressure',
  scope: 'card',
  metrics: [...MEMORY_METRICS, 'peakMemoryBytes', 'memoryBusyPercent', 'powerWatts', 'powerLimitWatts'],
  start: (context) => new PressureRun(context),
});
