import { GIB } from '../../model/units.js';
import type { Floor } from './floor.js';
import { isAtWork } from './settling.js';
import { EVEN_RATIO, isTrough, measure, strayOf, type Stretch } from './stretch.js';

/** Two steps make no pattern. This many do, if they are as large as a model or its context, and work lies between them. */
export const FEWEST_STEPS = 3;
const LARGE_STEP_BYTES = 1.25 * GIB;
/** Sizes within this ratio of each other are the same thing again. */
const ALIKE_RATIO = 1.25;
/** Steps that could line up by chance must be this many times as many, and ones that need not line up, this many. */
const CHANCE_FACTOR = 2;
const SUSTAINED_FACTOR = 3;
/** A warm-up, a pause or a rise is minor beside a stretch while it is under this share of it. */
const MINOR_SHARE = 1 / 3;
/** A straight stretch may stray from its line by the first share of its rise, and the second over the root of its steps. */
const LEAST_BEND = 0.05;
const RANDOM_BEND = 0.22;
/** Each hundredth of bend costs a stretch this many hundredths of its length, when the straightest is chosen. */
const BEND_COST = 6;
/** A stretch that bulges by this much is slowing. A cache that grows as the root of time gives 0.037 over its later part. */
const SLOWING_BULGE = 0.025;
/** Beside a stretch's own pace, a floor is quiet under the first multiple, and in another phase over the second. */
const QUIET_PACE = 0.15;
const KNEE_PACE = 2.5;
/** Sampling that drifts against a sawtooth is blamed for a rise of its troughs up to this many times the least leak. */
const MOST_DRIFT_FACTOR = 8;
/** Readings can miss this share of a tooth, so peaks say nothing of a smaller rise. */
const MISSED_TOOTH_SHARE = 0.25;

export function isAlike(a: number, b: number): boolean {
  return Math.max(a, b) <= ALIKE_RATIO * Math.min(a, b);
}

/** A stretch over which a floor rose at a steady rate. */
export interface Ramp {
  fromMs: number;
  fromBytes: number;
  toMs: number;
  toBytes: number;
  bytesPerMs: number;
  /** The size of a typical step. */
  stepBytes: number;
  /** The longest wait for one. */
  pauseMs: number;
  /** The floor is made of the troughs of a sawtooth. */
  sawtooth: boolean;
}

export interface RampLimits {
  leastMs: number;
  leastBytes: number;
  leastSteps: number;
  /** From this age on, growth need not be straight as long as it is not slowing. */
  matureMs: number;
  /** The readings are taken at the same points of each cycle, so they cannot drift against a sawtooth. */
  inStep?: boolean;
}

/** How far a ramp has risen, leaving out any jumps along the way. */
export function grownBytesOf({ bytesPerMs, fromMs, toMs }: Ramp): number {
  return bytesPerMs * (toMs - fromMs);
}

/** The last trough that memory has risen from again, or -1. Points after it may be a tooth still to fall. */
export function lastTrough(floor: Floor, { leastBytes }: RampLimits): number {
  for (let after = floor.length - 1; after > 0; after--)
    if (isTrough(floor.at(after - 1), leastBytes)) return after - 1;
  return -1;
}

/** The steady rise that the floor is on now, if there is one that neither warm-up nor a cache explains. */
export function findRamp(floor: Floor, nowMs: number, limits: RampLimits): Ramp | null {
  for (const last of [lastTrough(floor, limits), floor.length - 1]) {
    const stretch = bestStretch(floor, last, nowMs, limits);
    if (!stretch) continue;
    const { from, to, spanMs, riseBytes, steps, mostGapMs, troughs, blurBytes } = stretch;
    const sawtooth = troughs >= FEWEST_STEPS;
    const mayDrift = sawtooth && !limits.inStep;
    if (mayDrift && riseBytes < Math.min(ALIKE_RATIO * blurBytes, MOST_DRIFT_FACTOR * limits.leastBytes))
      continue;
    return {
      fromMs: from.timeMs,
      fromBytes: from.bytes,
      toMs: to.timeMs,
      toBytes: to.bytes,
      bytesPerMs: riseBytes / spanMs,
      stepBytes: riseBytes / steps,
      pauseMs: mostGapMs,
      sawtooth,
    };
  }
  return null;
}

/**
 * Of the straight stretches that end at a point, the one that best trades length against bend, if it has a clear start.
 * Failing that, the longest that has gone on too long, without slowing, to need one.
 */
function bestStretch(floor: Floor, last: number, nowMs: number, limits: RampLimits): Stretch | undefined {
  let [straightest, sustained]: (Stretch | undefined)[] = [];
  let bestScore = -Infinity;
  for (let first = 0; first <= last + 1 - FEWEST_STEPS; first++) {
    const [from, to] = [floor.at(first), floor.at(last)];
    const spanMs = to.timeMs - from.timeMs;
    const isRecent = nowMs - to.timeMs <= MINOR_SHARE * spanMs;
    if (spanMs < limits.leastMs || to.bytes - from.bytes < limits.leastBytes || !isRecent) break;
    if (Math.log(spanMs) <= bestScore && (sustained || spanMs < limits.matureMs)) break;
    // Most stretches of a noisy floor fail on one point, which spares measuring them.
    if (Math.abs(strayOf(floor.at((first + last) >> 1), from, to)) > mostBend(FEWEST_STEPS)) continue;
    const stretch = measure(floor, first, last, limits.leastBytes);
    if (!sustained && isSustained(floor, stretch, limits)) sustained = stretch;
    if (stretch.bend > mostBend(stretch.steps) || stretch.steps < stepsNeeded(floor, stretch, limits))
      continue;
    const score = Math.log(spanMs) - BEND_COST * stretch.bend;
    if (score > bestScore) [straightest, bestScore] = [stretch, score];
  }
  return straightest && hasOnset(floor, straightest, limits) ? straightest : sustained;
}

function mostBend(steps: number): number {
  return LEAST_BEND + RANDOM_BEND / Math.sqrt(steps);
}

/** Whether its peaks have risen with its troughs, by more than sampling would miss of a tooth. */
function peaksRose(
  { from, riseBytes, troughs, earlyPeakBytes, peakRiseBytes }: Stretch,
  leastBytes: number,
): boolean {
  const toothBytes = earlyPeakBytes - from.bytes;
  return (
    troughs >= FEWEST_STEPS &&
    peakRiseBytes > MINOR_SHARE * riseBytes &&
    riseBytes > Math.max(MISSED_TOOTH_SHARE * toothBytes, MOST_DRIFT_FACTOR * leastBytes)
  );
}

function stepsNeeded(floor: Floor, stretch: Stretch, { leastSteps, leastBytes }: RampLimits): number {
  const { from, to, spanMs, even, leastStepBytes, mostStepBytes } = stretch;
  // Readings that miss most troughs leave few and uneven steps.
  if (peaksRose(stretch, leastBytes)) return leastSteps;
  const base = floor.at(floor.indexAt(from.timeMs - 1));
  // Memory that has lately swung this high can string a few rises together by chance.
  const swings = [base, from].some(
    ({ peakBytes, fellMs }) => peakBytes - from.bytes > to.bytes - peakBytes && from.timeMs - fellMs < spanMs,
  );
  // So can a cache that has been growing in steps all along. But it grows mostly at first, so not at one pace throughout.
  const throughout = from.timeMs - floor.at(0).timeMs < MINOR_SHARE * spanMs;
  const stairs =
    !throughout && floor.stepsBetween(from.timeMs - spanMs / MINOR_SHARE, base.timeMs) >= leastSteps;
  if (swings || stairs || !even) return CHANCE_FACTOR * leastSteps;
  const works = isAtWork({ ms: spanMs, workMs: to.workMs - from.workMs });
  return works && leastStepBytes >= LARGE_STEP_BYTES && isAlike(leastStepBytes, mostStepBytes)
    ? FEWEST_STEPS
    : leastSteps;
}

/** Whether the floor was quiet before a stretch, a short warm-up apart. One large step does not count against that. */
function followsQuiet(floor: Floor, { from, spanMs, riseBytes, steps }: Stretch): boolean {
  const mostStepBytes = (EVEN_RATIO * riseBytes) / steps;
  const earlierBytes = floor.riseBetween(
    from.timeMs - spanMs,
    from.timeMs - MINOR_SHARE * spanMs,
    mostStepBytes,
  );
  return earlierBytes < QUIET_PACE * (1 - MINOR_SHARE) * riseBytes;
}

/** Any smooth curve has a straight piece, so a leak must also have a clear start: after quiet, or at a sharp knee. */
function hasOnset(floor: Floor, stretch: Stretch, { leastSteps }: RampLimits): boolean {
  const { from, spanMs, riseBytes, steps, bend, bulge } = stretch;
  if (bulge >= SLOWING_BULGE) return false;
  if (followsQuiet(floor, stretch)) return true;
  const leadBytes = floor.riseBetween(from.timeMs - MINOR_SHARE * spanMs, from.timeMs - 1);
  return (
    bend < SLOWING_BULGE &&
    steps >= CHANCE_FACTOR * leastSteps &&
    leadBytes > KNEE_PACE * MINOR_SHARE * riseBytes
  );
}

/** Whether a long stretch of many steps, however uneven, has neither slowed nor paused, and is no tail of a longer curve. */
function isSustained(floor: Floor, stretch: Stretch, { matureMs, leastSteps }: RampLimits): boolean {
  const { from, spanMs, steps, bulge, bend, mostGapMs } = stretch;
  if (spanMs < matureMs || steps < SUSTAINED_FACTOR * leastSteps || mostGapMs > MINOR_SHARE * spanMs)
    return false;
  if (bulge >= SLOWING_BULGE || bend > mostBend(FEWEST_STEPS)) return false;
  const isMostOfIt = from.timeMs - floor.at(0).timeMs < (1 - MINOR_SHARE) * spanMs;
  // Behind a warm-up that fades with no knee, only a very straight stretch tells.
  return followsQuiet(floor, stretch) || (isMostOfIt && bend < LEAST_BEND);
}
