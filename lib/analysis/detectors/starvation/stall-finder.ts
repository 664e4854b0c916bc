import { MIB } from '../../../model/units.js';
import { Mean } from '../../series/mean.js';
import type { CardLoad } from '../../state/card-load.js';
import {
  FULL_EFFORT_PERCENT,
  LEAST_CONTEXT_BYTES,
  STALL_SHARE,
  WORKING_PERCENT,
} from '../../state/holder.js';
import type { Thresholds } from '../thresholds.js';
import { LoadTotals } from './load-totals.js';

/** A stall ends at this share of the recent bursts. */
const BURST_SHARE = 0.3;
/** With samples far apart, this many idle ones in a row can still be chance. */
const LONGEST_STALL_READINGS = 20;
/** The driver refreshes utilisation at least this often. */
const SLOWEST_REFRESH_MS = 1000;
/** A full burst that adds less memory than this is a step with a leak or a growing cache, not loading. */
export const STEP_GROWTH_BYTES = 512 * MIB;

/** A burst of work and the stall after it. */
export class Cycle {
  startMs = NaN;
  stallStartMs = NaN;
  periodMs = 0;
  idleMs = 0;
  readings = 0;
  peakPercent = 0;
  peakCpuPercent = NaN;
  /** The high-water mark of memory before it began. */
  startBytes = NaN;
  /** The shortest time seen between two changes of utilisation, which estimates how often the driver refreshes it. */
  refreshMs = SLOWEST_REFRESH_MS;
  readonly stallCpu = new Mean();
  /** The card's totals as the stall began. */
  readonly beforeStall = new LoadTotals();

  restart(timeMs: number, highestBytes: number): void {
    this.startMs = timeMs;
    this.startBytes = highestBytes;
    this.periodMs = this.idleMs = this.readings = this.peakPercent = 0;
    this.stallStartMs = this.peakCpuPercent = NaN;
    this.stallCpu.fade(0);
  }
}

/** Whether memory has risen enough to mean that the job is still loading. */
export function isLoading(fromBytes: number, toBytes: number): boolean {
  return toBytes - fromBytes > LEAST_CONTEXT_BYTES;
}

/** Cuts a card's utilisation into cycles. */
export class StallFinder {
  readonly totals = new LoadTotals();
  readonly #thresholds: Thresholds;
  readonly #listener: { add(cycle: Cycle): void; reset(): void };
  readonly #cycle = new Cycle();
  #stalled = true;
  #previousPeakPercent = 0;
  #previousGrew = false;
  #highestBytes = NaN;
  #lowestBytes = Infinity;
  #latestPercent = NaN;
  #changedMs = NaN;

  /** The listener gets each cycle as the next begins, and is reset when the card goes idle or its job leaves. */
  constructor(thresholds: Thresholds, listener: { add(cycle: Cycle): void; reset(): void }) {
    this.#thresholds = thresholds;
    this.#listener = listener;
  }

  add(load: CardLoad): void {
    this.#cut(load);
    this.totals.add(load, this.#stalled);
  }

  #cut({ timeMs, spanMs, percent, latestPercent, cpuPercent, bytes }: CardLoad): void {
    const cycle = this.#cycle;
    const { burstPercent, longestStallMs } = this.#thresholds;
    if (spanMs < cycle.refreshMs && latestPercent !== this.#latestPercent) {
      if (timeMs - this.#changedMs < cycle.refreshMs) cycle.refreshMs = timeMs - this.#changedMs;
      // The first reading is no change: when it took its value is unknown.
      if (!Number.isNaN(this.#latestPercent)) this.#changedMs = timeMs;
      this.#latestPercent = latestPercent;
    }
    if (bytes < this.#lowestBytes) this.#lowestBytes = bytes;
    const released = bytes < this.#lowestBytes + LEAST_CONTEXT_BYTES && bytes < this.#highestBytes / 2;
    if (released || cycle.idleMs > Math.max(longestStallMs, LONGEST_STALL_READINGS * spanMs)) this.reset();

    // The lower of two peaks, so that one spike does not hide the smaller bursts after it.
    const levelPercent = Math.min(cycle.peakPercent, this.#previousPeakPercent);
    if (this.#stalled && percent >= Math.max(burstPercent, BURST_SHARE * levelPercent)) {
      // Memory can rise just before the burst that fills it, so the cycle after a rise is loading too.
      const isStep =
        cycle.peakPercent >= FULL_EFFORT_PERCENT && this.#highestBytes - cycle.startBytes < STEP_GROWTH_BYTES;
      const grew = !isStep && isLoading(cycle.startBytes, this.#highestBytes);
      if (cycle.readings > 0 && !grew && !this.#previousGrew) this.#listener.add(cycle);
      this.#previousGrew = grew;
      this.#previousPeakPercent = cycle.peakPercent;
      cycle.restart(timeMs, this.#highestBytes);
      this.#stalled = false;
    }
    if (Number.isNaN(cycle.startMs)) return;

    if (bytes > (this.#highestBytes || 0)) this.#highestBytes = bytes;
    if (percent > cycle.peakPercent) cycle.peakPercent = percent;
    if (cpuPercent >= (cycle.peakCpuPercent || 0)) cycle.peakCpuPercent = cpuPercent;
    cycle.readings++;
    cycle.periodMs += spanMs;
    if (!this.#stalled) {
      if (percent > Math.max(WORKING_PERCENT, STALL_SHARE * cycle.peakPercent)) return;
      this.#stalled = true;
      cycle.stallStartMs = timeMs;
      cycle.beforeStall.copy(this.totals);
      this.totals.stalls++;
    }
    cycle.idleMs += spanMs;
    cycle.stallCpu.add(cpuPercent, spanMs);
  }

  /** Drops the cycle in progress, which a gap has cut. */
  interrupt(): void {
    this.#cycle.restart(NaN, NaN);
    this.#stalled = true;
  }

  reset(): void {
    this.interrupt();
    this.#highestBytes = NaN;
    this.#listener.reset();
  }
}
