import type { ComputeImbalanceEvidence } from '../../../model/compute-evidence.js';
import { ACTIVE_PERCENT, type CardWork } from './card-work.js';

/** A rank that waits inside NCCL spins at about full utilisation, and under this share of its power limit. */
export const SPINNING_PERCENT = 90;
const SPINNING_POWER_SHARE = 0.55;
/** A job whose busiest card is below this is short of work everywhere, which the starvation detector reports. */
const BUSY_PERCENT = 50;
/** Cards within this share of the whole spread of each other are level. */
const TIE_SHARE = 0.15;

/** The card that stands out from the rest of its job in one window. */
export interface Straggler {
  member: CardWork;
  pattern: ComputeImbalanceEvidence['pattern'];
  /** Whether it stands out by utilisation, which is noisy, rather than by power or clock. */
  byUtilization: boolean;
}

interface Spread {
  lowest: CardWork;
  highest: CardWork;
  low: number;
  high: number;
  /** The upper and the lower median: each is the majority's side of a gap to the lowest or the highest. */
  upperMiddle: number;
  lowerMiddle: number;
}

function spreadOf(members: CardWork[], valueOf: (member: CardWork) => number): Spread | undefined {
  if (members.some((member) => Number.isNaN(valueOf(member)))) return undefined;
  const sorted = members.toSorted((a, b) => valueOf(a) - valueOf(b));
  const [lowest, highest] = [sorted[0], sorted.at(-1)];
  const [lower, upper] = [sorted[(sorted.length - 1) >> 1], sorted[sorted.length >> 1]];
  if (!lowest || !highest || !lower || !upper) return undefined;
  const [low, high] = [valueOf(lowest), valueOf(highest)];
  // Of two cards that stand out alike, always name the first, or noise would alternate between them.
  const firstNear = (value: number): CardWork | undefined =>
    members.find((member) => Math.abs(valueOf(member) - value) <= TIE_SHARE * (high - low));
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
function powerShare({ window, limitWatts }: CardWork): number {
  return window.watts.value / limitWatts;
}

/**
 * Real work raises power nearly in step with utilisation, and spinning hardly at all. The square root of the
 * ratio lies between the two.
 */
function drawsTooLittle(busy: CardWork, slack: CardWork): boolean {
  const expectedWatts = slack.window.watts.value * Math.sqrt(busy.percent / slack.percent);
  return slack.percent >= ACTIVE_PERCENT && busy.window.watts.value < expectedWatts;
}

/** Finds the card that a job's others wait for. `gapPercent` is how far it must lie from them. */
export function findStraggler(members: CardWork[], gapPercent: number): Straggler | undefined {
  const utilization = spreadOf(members, ({ percent }) => percent);
  if (!utilization || utilization.high < BUSY_PERCENT) return undefined;
  const sameModel = members.every(({ card }) => card.info.name === members[0]?.card.info.name);
  const clock = sameModel ? spreadOf(members, ({ window }) => window.clockMhz.value) : undefined;
  const apart = 1 - gapPercent / 100;

  const isSlowed = clock && clock.low < apart * clock.upperMiddle;
  if (isSlowed && clock.lowest.percent >= Math.max(utilization.high - 5, BUSY_PERCENT)) {
    return { member: clock.lowest, pattern: 'slowed', byUtilization: false };
  }

  if (utilization.upperMiddle - utilization.low >= gapPercent) {
    const others = members.filter((member) => member !== utilization.lowest);
    const spinning = utilization.upperMiddle >= SPINNING_PERCENT;
    const atLowPower = others.filter(
      (other) =>
        powerShare(other) < SPINNING_POWER_SHARE || (sameModel && drawsTooLittle(other, utilization.lowest)),
    );
    if (spinning && 2 * atLowPower.length > others.length) {
      return { member: utilization.lowest, pattern: 'late', byUtilization: true };
    }
  }
  // A card that holds a context and does nothing is not sharing the work at all.
  if (utilization.low < ACTIVE_PERCENT) {
    const working = members.filter(({ percent }) => percent >= ACTIVE_PERCENT);
    return working.length > 1 ? findStraggler(working, gapPercent) : undefined;
  }
  if (utilization.high - utilization.lowerMiddle >= gapPercent) {
    return { member: utilization.highest, pattern: 'overloaded', byUtilization: true };
  }
  if (utilization.upperMiddle - utilization.low >= gapPercent) {
    return { member: utilization.lowest, pattern: 'underused', byUtilization: true };
  }
  if (utilization.low < SPINNING_PERCENT) return undefined;
  const power =
    spreadOf(members, powerShare) ??
    (sameModel ? spreadOf(members, ({ window }) => window.watts.value) : undefined);
  if (!power || !(power.lowerMiddle < apart * power.high)) return undefined;
  return { member: power.highest, pattern: 'overloaded', byUtilization: false };
}
