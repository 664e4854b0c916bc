import { Means } from '../../series/mean.js';
import { OPEN_SHARE } from '../shared/card-findings.js';
import { CHANCE_DENSITY, EvenPeriods } from './even-periods.js';
import { LoadTotals } from './load-totals.js';
import type { Cycle } from './stall-finder.js';

/** The typical period is the median of this many. */
const RECENT_PERIODS = 7;
/** The figures follow about the last 32 cycles. */
const MEMORY_SHARE = 0.97;
/** A cycle counts for no more than this many typical ones, so that one long cycle does not outweigh the rest. */
const LONGEST_WEIGHT = 4;
/** The evidence, as a log likelihood ratio, that makes a few cycles periodic. */
const PERIODIC_EVIDENCE = 4.5;
/** The longer a card is watched, the likelier a regular run is by chance: it takes this much more for each log of its cycles. */
const WATCHED_COST = 1.5;
/** This many like periods in a row are worth giving a figure for, whatever came before them. */
const EVEN_CYCLES = 6;

/** A loop's period misses the typical one by about this share, with a long tail. */
const LOOP_JITTER_SHARE = 0.05;
/** The share of a loop's periods that are something else, such as a checkpoint. */
const STRAY_SHARE = 0.1;
/** The error of a period that is counted in whole readings. */
const ROUNDING_READINGS = 0.4;
/** Each end of a cycle is read up to a reading late, so periods differ by this many readings with no jitter at all. */
const BLUR_READINGS = 1.5;
/** What has been shown is kept while the evidence is above this share of what it took. */
const KEPT_SHARE = 0.25;

/**
 * How much likelier a period is from a steady loop, with Cauchy errors, than from requests that arrive at random. Periods are counted in
 * readings, because with coarse sampling equal periods are common by chance.
 */
function evidenceOfLoop(period: number, typical: number): number {
  const scale = Math.max(ROUNDING_READINGS, LOOP_JITTER_SHARE * typical);
  const loop = scale / (Math.PI * (scale * scale + (period - typical) ** 2));
  return Math.log(STRAY_SHARE + ((1 - STRAY_SHARE) * loop * typical) / CHANCE_DENSITY);
}

/** The figures of an unbroken run of cycles, and whether they are periodic. */
export class CycleStats extends Means {
  cycles = 0;
  sinceMs = NaN;
  /** The card's totals at that time. */
  readonly before = new LoadTotals();
  readonly idleShare = this.mean();
  readonly stallCpu = this.mean();
  readonly peakPercent = this.mean();
  readonly peakCpuPercent = this.mean();
  /** Of every cycle, and of those near the typical one. */
  readonly meanPeriodMs = this.mean();
  readonly steadyPeriodMs = this.mean();
  readonly readingMs = this.mean();
  readonly #periodsMs = new Float64Array(RECENT_PERIODS);
  readonly #evenPeriods = new EvenPeriods();
  #evidence = 0;
  #cyclesEver = 0;
  /** Whether they are too regular for random requests. */
  periodic = false;

  /** Whether they have a period, though perhaps too few have been seen to rule out chance. */
  get even(): boolean {
    return this.periodic || this.#evenPeriods.cycles >= Math.max(2, Math.min(this.cycles - 1, EVEN_CYCLES));
  }

  add(cycle: Cycle): void {
    const { periodMs } = cycle;
    const readingMs = periodMs / cycle.readings;
    const resolutionMs = Math.max(readingMs, cycle.refreshMs);
    // Each end of a cycle is blurred by the driver's refresh, and again by reading it at other times.
    const slackMs =
      resolutionMs +
      readingMs * (resolutionMs > BLUR_READINGS * readingMs ? 2 * BLUR_READINGS : BLUR_READINGS / 2);
    this.#evenPeriods.add(periodMs, resolutionMs, slackMs);
    const typicalMs = this.#typicalMs();
    this.#periodsMs[this.cycles++ % RECENT_PERIODS] = periodMs;
    this.#cyclesEver++;
    // The first may hold all the healthy work before the trouble, so only its period is used.
    if (this.cycles === 1 || periodMs > LONGEST_WEIGHT ** 2 * typicalMs) {
      this.sinceMs = cycle.stallStartMs;
      this.before.copy(cycle.beforeStall);
    }
    if (this.cycles === 1) return;

    const needed = PERIODIC_EVIDENCE + WATCHED_COST * Math.log(this.#cyclesEver);
    const evidence = evidenceOfLoop(periodMs / resolutionMs, typicalMs / resolutionMs);
    this.#evidence = Math.min(
      needed / OPEN_SHARE,
      Math.max(0, this.#evidence + evidence, this.#evenPeriods.evidence),
    );
    this.periodic = this.#evidence >= (this.periodic ? KEPT_SHARE * needed : needed);

    const weightMs = Math.min(periodMs, LONGEST_WEIGHT * typicalMs);
    this.fade(MEMORY_SHARE);
    this.idleShare.add(cycle.idleMs / periodMs, weightMs);
    this.stallCpu.add(cycle.stallCpu.value, Math.min(cycle.idleMs, weightMs));
    this.peakPercent.add(cycle.peakPercent, 1);
    this.peakCpuPercent.add(cycle.peakCpuPercent, 1);
    this.meanPeriodMs.add(weightMs, 1);
    this.readingMs.add(readingMs, 1);
    const reachMs = Math.max(slackMs, typicalMs / LONGEST_WEIGHT);
    // A mean of an old period and a new one would be neither.
    if (Math.abs(this.steadyPeriodMs.value - typicalMs) > reachMs) this.steadyPeriodMs.fade(0);
    if (Math.abs(periodMs - typicalMs) <= reachMs || this.steadyPeriodMs.weight === 0)
      this.steadyPeriodMs.add(periodMs, 1);
  }

  reset(): void {
    if (this.cycles === 0) return;
    this.cycles = this.#evenPeriods.cycles = this.#evidence = 0;
    this.periodic = false;
    this.fade(0);
  }

  /** The lower median, found by counting: there are too few to be worth sorting. */
  #typicalMs(): number {
    const periodsMs = this.#periodsMs;
    const count = Math.min(this.cycles, RECENT_PERIODS);
    let medianMs = Infinity;
    for (let place = 0; place < count; place++) {
      const candidateMs = periodsMs[place] ?? NaN;
      if (candidateMs >= medianMs) continue;
      let atMost = 0;
      for (let other = 0; other < count; other++) if ((periodsMs[other] ?? NaN) <= candidateMs) atMost++;
      if (2 * atMost >= count) medianMs = candidateMs;
    }
    return medianMs;
  }
}
