import type { ComputeImbalanceEvidence } from '../../../model/compute-evidence.js';
import { WORKING_PERCENT, type Worker } from './work.js';

/** A rank that waits inside NCCL spins at about full utilisation, and under this share of its power limit. */
export const SPINNING_PERCENT = 90;
const SPINNING_POWER_SHARE = 0.55;
/** A job whose busiest card is below this is short of work everywhere, which is starvation's business. */
const BUSY_PERCENT = 50;
/** Cards within this share of the whole spread of each other are level. */
const TIE_SHARE = 0.15;

/** The card that stands out from the rest of its job in one window. */
export interface OddOne {
  worker: Worker;
  pattern: ComputeImbalanceEvidence['pattern'];
  /** Whether it stands out by utilisation, which is noisy, rather than by power or clock. */
  byUtilization: boolean;
}

interface Spread {
  lowest: Worker;
  highest: Worker;
  low: number;
  high: number;
  /** The upper and the lower median: each is the majority's side of a gap to the lowest or the highest. */
  upperMiddle: number;
  lowerMiddle: number;
}

function spreadOf(workers: Worker[], valueOf: (worker: Worker) => number): Spread | undefined {
  if (workers.some((worker) => Number.isNaN(valueOf(worker)))) return undefined;
  const sorted = workers.toSorted((a, b) => valueOf(a) - valueOf(b));
  const [lowest, highest] = [sorted[0], sorted.at(-1)];
  const [lower, upper] = [sorted[(sorted.length - 1) >> 1], sorted[sorted.length >> 1]];
  if (!lowest || !highest || !lower || !upper) return undefined;
  const [low, high] = [valueOf(lowest), valueOf(highest)];
  // Of two cards that stand out alike, always name the first, or noise would hand the lead back and forth.
  const firstNear = (value: number): Worker | undefined =>
    workers.find((worker) => Math.abs(valueOf(worker) - value) <= TIE_SHARE * (high - low));
  return {
    lowest: firstNear(low) ?? lowest,
    highest: firstNear(high) ?? highest,
    low,
    high,
    upperMiddle: valueOf(upper),
    lowerMiddle: valueOf(lower),
  };
}

/** Its power as a share of its limit; NaN when either is unknown. */
function powerShare({ window, limitWatts }: Worker): number {
  return window.watts.value / limitWatts;
}

/**
 * Real work raises power nearly in step with utilisation, and spinning hardly at all. The square root of the
 * ratio lies between the two.
 */
function drawsTooLittle({ window: busy }: Worker, { window: slack }: Worker): boolean {
  const ratio = busy.utilization.value / slack.utilization.value;
  return (
    slack.utilization.value >= WORKING_PERCENT && busy.watts.value < slack.watts.value * Math.sqrt(ratio)
  );
}

/** Finds the card that a job's others wait for. `gapPercent` is how far it must lie from them. */
export function oddOneOf(workers: Worker[], gapPercent: number): OddOne | undefined {
  const utilization = spreadOf(workers, ({ window }) => window.utilization.value);
  if (!utilization || utilization.high < BUSY_PERCENT) return undefined;
  const sameModel = workers.every(({ card }) => card.info.name === workers[0]?.card.info.name);
  const power =
    spreadOf(workers, powerShare) ??
    (sameModel ? spreadOf(workers, ({ window }) => window.watts.value) : undefined);
  const clock = sameModel ? spreadOf(workers, ({ window }) => window.clockMhz.value) : undefined;
  const apart = 1 - gapPercent / 100;

  const isSlowed = clock && clock.low < apart * clock.upperMiddle;
  if (isSlowed && clock.lowest.window.utilization.value >= Math.max(utilization.high - 5, BUSY_PERCENT)) {
    return { worker: clock.lowest, pattern: 'slowed', byUtilization: false };
  }

  if (utilization.upperMiddle - utilization.low >= gapPercent) {
    const others = workers.filter((worker) => worker !== utilization.lowest);
    const spinning = utilization.upperMiddle >= SPINNING_PERCENT;
    const atLowPower = others.filter(
      (other) =>
        powerShare(other) < SPINNING_POWER_SHARE || (sameModel && drawsTooLittle(other, utilization.lowest)),
    );
    if (spinning && 2 * atLowPower.length > others.length) {
      return { worker: utilization.lowest, pattern: 'late', byUtilization: true };
    }
  }
  // A card that holds a context and does nothing is not sharing the work at all.
  if (utilization.low < WORKING_PERCENT) {
    const working = workers.filter(({ window }) => window.utilization.value >= WORKING_PERCENT);
    return working.length > 1 ? oddOneOf(working, gapPercent) : undefined;
  }
  if (utilization.high - utilization.lowerMiddle >= gapPercent) {
    return { worker: utilization.highest, pattern: 'overloaded', byUtilization: true };
  }
  if (utilization.upperMiddle - utilization.low >= gapPercent) {
    return { worker: utilization.lowest, pattern: 'underused', byUtilization: true };
  }
  if (power && utilization.low >= SPINNING_PERCENT && power.lowerMiddle < apart * power.high) {
    return { worker: power.highest, pattern: 'overloaded', byUtilization: false };
  }
  return undefined;
}
