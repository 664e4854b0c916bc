import { GIB } from '../../model/units.js';
import type { Floor, FloorPoint } from './floor.js';
import { isAtWork } from './settling.js';

/** Two steps make no pattern. This many do, if they are as large as a model or its context, and work lies between them. */
export const FEWEST_STEPS = 3;
const LARGE_STEP_BYTES = 1.25 * GIB;
/** Sizes within this ratio of each other are the same thing again. */
const ALIKE_RATIO = 1.25;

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
}

interface Stretch {
  from: FloorPoint;
  to: FloorPoint;
  /** The point before `from`, or `from` itself at the start. */
  base: FloorPoint;
  /** The furthest that it strays from a straight line, as a share of its rise. */
  bend: number;
  /** How far it lies above that line on average: positive while it slows. */
  bulge: number;
  /** As many equal steps as would be as smooth: a few large ones among many small count as few. */
  steps: number;
  /** Steps of much the same size, at much the same interval. */
  even: boolean;
  mostGapMs: number;
  /** The least blur of its troughs. */
  blurBytes: number;
  sawtooth: boolean;
  /** Its peaks have risen with its troughs, so the troughs' rise is not due to sampling. */
  peaksRose: boolean;
}

/** How far a ramp has risen, leaving out any jumps along the way. */
export function grownBytesOf({ bytesPerMs, fromMs, toMs }: Ramp): number {
  return bytesPerMs * (toMs - fromMs);
}

/** The last trough that memory has risen from again, or -1. Points after it may be a tooth still to fall. */
export function lastTrough(floor: Floor, limits: RampLimits): number {
  let index = floor.length - 2;
  while (index >= 0 && !isTrough(floor.at(index), limits)) index--;
  return index;
}

function isTrough(point: FloorPoint, limits: RampLimits): boolean {
  return point.peakBytes - point.bytes >= limits.leastBytes / 2;
}

/** The steady rise that the floor is on now, if there is one that neither warm-up nor a cache explains. */
export function findRamp(floor: Floor, nowMs: number, limits: RampLimits): Ramp | null {
  if (floor.length < FEWEST_STEPS) return null;
  for (const last of [lastTrough(floor, limits), floor.length - 1]) {
    const straight = straightestStretch(floor, last, nowMs, limits);
    const stretch =
      straight && hasOnset(floor, straight, limits)
        ? straight
        : (sustainedStretch(floor, last, nowMs, limits) ?? lateStretch(floor, last, nowMs, limits));
    if (stretch && !isAliasing(stretch, limits)) return rampOf(stretch);
  }
  return null;
}

/** Whether the rise may be aliasing: sampling that drifts against a sawtooth catches each trough a little higher. */
function isAliasing({ from, to, sawtooth, blurBytes }: Stretch, limits: RampLimits): boolean {
  return sawtooth && to.bytes - from.bytes < Math.min(1.1 * blurBytes, 8 * limits.leastBytes);
}

function rampOf({ from, to, steps, mostGapMs, sawtooth }: Stretch): Ramp {
  const riseBytes = to.bytes - from.bytes;
  return {
    fromMs: from.timeMs,
    fromBytes: from.bytes,
    toMs: to.timeMs,
    toBytes: to.bytes,
    bytesPerMs: riseBytes / (to.timeMs - from.timeMs),
    stepBytes: riseBytes / steps,
    pauseMs: mostGapMs,
    sawtooth,
  };
}

/** Whether a stretch is long, large and recent enough to be judged at all. */
function qualifies(from: FloorPoint, to: FloorPoint, nowMs: number, limits: RampLimits): boolean {
  const spanMs = to.timeMs - from.timeMs;
  return (
    spanMs >= limits.leastMs && to.bytes - from.bytes >= limits.leastBytes && nowMs - to.timeMs <= spanMs / 3
  );
}

/** Of the straight stretches that end at a point, the one that best trades length against bend. */
function straightestStretch(floor: Floor, last: number, nowMs: number, limits: RampLimits): Stretch | null {
  let best: Stretch | null = null;
  let bestScore = -Infinity;
  for (let first = 0; first <= last + 1 - FEWEST_STEPS; first++) {
    if (!qualifies(floor.at(first), floor.at(last), nowMs, limits)) break;
    const lengthScore = Math.log(floor.at(last).timeMs - floor.at(first).timeMs);
    if (lengthScore <= bestScore) break;
    // Most stretches of a noisy floor fail on one point, which spares measuring them.
    const middle = floor.at((first + last) >> 1);
    if (Math.abs(strayOf(middle, floor.at(first), floor.at(last))) > mostBend(FEWEST_STEPS - 0.5)) continue;
    const stretch = measure(floor, first, last, limits);
    if (stretch.bend > mostBend(stretch.steps)) continue;
    if (stretch.steps < stepsNeeded(floor, stretch, limits)) continue;
    const score = lengthScore - 6 * stretch.bend;
    if (score > bestScore) [best, bestScore] = [stretch, score];
  }
  return best;
}

/** Random steps stray from their line by about one over the root of their number. */
function mostBend(steps: number): number {
  return 0.05 + 0.22 / Math.sqrt(steps);
}

/** How far a point lies above the line between two others, as a share of the rise between them. */
function strayOf(point: FloorPoint, from: FloorPoint, to: FloorPoint): number {
  const risen = (point.bytes - from.bytes) / (to.bytes - from.bytes);
  return risen - (point.timeMs - from.timeMs) / (to.timeMs - from.timeMs);
}

function stepsNeeded(
  floor: Floor,
  { from, to, base, even, peaksRose, steps }: Stretch,
  limits: RampLimits,
): number {
  // Readings that miss most troughs leave few and uneven steps.
  if (peaksRose) return limits.leastSteps - 0.5;
  const spanMs = to.timeMs - from.timeMs;
  const halfway = (from.bytes + to.bytes) / 2;
  // Memory that has lately swung this high can string a few rises together by chance.
  const swings = [base, from].some(
    ({ peakBytes, fellMs }) => peakBytes > halfway && from.timeMs - fellMs < spanMs,
  );
  // So can a cache that has been growing in steps all along.
  const stairs = floor.stepsBetween(from.timeMs - 3 * spanMs, base.timeMs) > limits.leastSteps;
  // But a cache grows mostly at first, so one pace over nearly the whole series is no cache.
  const throughout = !swings && from.timeMs - floor.at(0).timeMs < spanMs / 3;
  if (
    even &&
    !swings &&
    (to.bytes - from.bytes) / steps > LARGE_STEP_BYTES &&
    isAtWork({ ms: spanMs, workMs: to.workMs - from.workMs })
  )
    return FEWEST_STEPS - 0.5;
  const factor = even && (throughout || !(swings || stairs)) ? 1 : throughout ? 1.6 : 2;
  return factor * limits.leastSteps - 0.5;
}

/**
 * Any smooth curve has a straight piece, so a leak must also have a clear start: before it the floor was level, or in
 * a warm-up that was short beside it or that ended in a sharp knee.
 */
function hasOnset(
  floor: Floor,
  { from, to, steps, bend, bulge, peaksRose }: Stretch,
  limits: RampLimits,
): boolean {
  const spanMs = to.timeMs - from.timeMs;
  const riseBytes = to.bytes - from.bytes;
  const stepBytes = riseBytes / steps;
  /** The pace between two times before the stretch, in its own lengths, as a multiple of its own pace. */
  const paceBefore = (far: number, near: number, mostStepBytes: number): number =>
    floor.riseBetween(from.timeMs - far * spanMs, from.timeMs - near * spanMs - 1, mostStepBytes) /
    (riseBytes * (far - near));

  if (paceBefore(1, 0, 1.5 * stepBytes) < 0.2) return bulge < (peaksRose ? 0.07 : 0.035);
  const lead = paceBefore(0.4, 0, Infinity);
  if (lead > 0.9 && bulge < 0.025 && paceBefore(1, 0.4, 1.5 * stepBytes) < 0.15) return true;
  return bend < 0.03 && steps >= 2 * limits.leastSteps && paceBefore(0.25, 0, Infinity) > 2.5;
}

/** The longest stretch of many steps that grows in every quarter and is not slowing, however uneven. */
function sustainedStretch(floor: Floor, last: number, nowMs: number, limits: RampLimits): Stretch | null {
  const to = floor.at(last < 0 ? 0 : last);
  for (let first = 0; first <= last - 3 * limits.leastSteps; first++) {
    const from = floor.at(first);
    const quarterMs = (to.timeMs - from.timeMs) / 4;
    if (4 * quarterMs < limits.matureMs || !qualifies(from, to, nowMs, limits)) break;
    const shares = [0, 1, 2, 3].map((quarter) => {
      const startMs = from.timeMs + quarter * quarterMs;
      return floor.riseBetween(startMs, startMs + quarterMs) / (to.bytes - from.bytes);
    });
    const [early = 0, second = 0] = shares;
    if (Math.min(...shares) < 0.12 || early + second > 0.52) continue;
    const stretch = measure(floor, first, last, limits);
    if (stretch.steps < 3 * limits.leastSteps || stretch.mostGapMs > quarterMs) continue;
    const earlierBytes = floor.riseBetween(from.timeMs - 4 * quarterMs, from.timeMs - 1.6 * quarterMs);
    return earlierBytes < (to.bytes - from.bytes) / 3 ? stretch : null;
  }
  return null;
}

/** The later part of the series, if it is very straight. This finds a leak behind a warm-up that fades with no knee. */
function lateStretch(floor: Floor, last: number, nowMs: number, limits: RampLimits): Stretch | null {
  if (last < 0) return null;
  const to = floor.at(last);
  const firstMs = floor.at(0).timeMs;
  const first = floor.indexAt(firstMs + 0.4 * (to.timeMs - firstMs));
  const from = floor.at(first);
  if (to.timeMs - from.timeMs < limits.matureMs || !qualifies(from, to, nowMs, limits)) return null;
  const stretch = measure(floor, first, last, limits);
  // Over this part, a cache that grows as the root of time bulges by 0.037.
  return stretch.steps >= 3 * limits.leastSteps && stretch.bend < 0.05 && stretch.bulge < 0.02
    ? stretch
    : null;
}

function measure(floor: Floor, first: number, last: number, limits: RampLimits): Stretch {
  const from = floor.at(first);
  const to = floor.at(last);
  const base = floor.at(Math.max(0, first - 1));
  const riseBytes = to.bytes - from.bytes;
  let bend = 0;
  let bulge = 0;
  let squares = 0;
  let troughs = 0;
  let earlyPeakBytes = from.peakBytes;
  let latePeakBytes = 0;
  let blurBytes = Infinity;
  let leastGapMs = Infinity;
  let mostGapMs = 0;
  let leastStep = Infinity;
  let mostStep = 0;
  for (let index = first + 1; index <= last; index++) {
    const point = floor.at(index);
    const before = floor.at(index - 1);
    const step = (point.bytes - before.bytes) / point.steps;
    const gapMs = (point.timeMs - before.timeMs) / point.steps;
    const stray = strayOf(point, from, to);
    bend = Math.max(bend, Math.abs(stray));
    bulge += (stray * (point.bytes - before.bytes)) / riseBytes;
    squares += step * step * point.steps;
    if (isTrough(point, limits)) {
      troughs++;
      blurBytes = Math.min(blurBytes, point.blurBytes);
    }
    if (index === first + 1 || point.timeMs < (from.timeMs + to.timeMs) / 2) {
      earlyPeakBytes = Math.max(earlyPeakBytes, point.peakBytes);
    } else latePeakBytes = Math.max(latePeakBytes, point.peakBytes);
    leastGapMs = Math.min(leastGapMs, gapMs);
    mostGapMs = Math.max(mostGapMs, gapMs);
    leastStep = Math.min(leastStep, step);
    mostStep = Math.max(mostStep, step);
  }
  // The rise to the first point has no interval to time, but is one more step if it is like the others.
  const firstStep = from.bytes - base.bytes;
  const opening = firstStep > leastStep / 1.5 && firstStep < mostStep * 1.5 ? 1 : 0;
  return {
    from,
    to,
    base,
    bend,
    bulge,
    steps: (riseBytes * riseBytes) / squares + opening,
    even: mostGapMs <= 1.6 * leastGapMs && mostStep <= 1.6 * leastStep,
    mostGapMs,
    blurBytes,
    sawtooth: troughs >= 3,
    peaksRose:
      troughs >= 3 &&
      latePeakBytes - earlyPeakBytes > 0.35 * riseBytes &&
      riseBytes > Math.max(6 * limits.leastBytes, (earlyPeakBytes - from.bytes) / 4),
  };
}
