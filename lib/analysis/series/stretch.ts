import type { Floor, FloorPoint } from './floor.js';

/** Steps are even while the largest, and the longest wait for one, are within this ratio of the least. */
export const EVEN_RATIO = 1.6;

/** The shape of a floor between two of its points. */
export interface Stretch {
  from: FloorPoint;
  to: FloorPoint;
  spanMs: number;
  riseBytes: number;
  /** The furthest that it strays from a straight line, as a share of its rise. */
  bend: number;
  /** How far it lies above that line on average: positive while it slows. */
  bulge: number;
  /** As many equal steps as would be as smooth: a few large ones among many small count as few. */
  steps: number;
  even: boolean;
  leastStepBytes: number;
  mostStepBytes: number;
  mostGapMs: number;
  /** How many of its points are troughs, and the least blur of those. */
  troughs: number;
  blurBytes: number;
  /** The highest reading in its first half, and how far that of its second half lies above. */
  earlyPeakBytes: number;
  peakRiseBytes: number;
}

/** How far a point lies above the line between two others, as a share of the rise between them. */
export function strayOf(point: FloorPoint, from: FloorPoint, to: FloorPoint): number {
  const risen = (point.bytes - from.bytes) / (to.bytes - from.bytes);
  return risen - (point.timeMs - from.timeMs) / (to.timeMs - from.timeMs);
}

/** Whether memory came down to a point by at least this much. */
export function isTrough(point: FloorPoint, leastBytes: number): boolean {
  return point.peakBytes - point.bytes >= leastBytes;
}

export function measure(floor: Floor, first: number, last: number, leastBytes: number): Stretch {
  const from = floor.at(first);
  const to = floor.at(last);
  const riseBytes = to.bytes - from.bytes;
  let [bend, bulge, squares, troughs, blurBytes] = [0, 0, 0, 0, Infinity];
  let [earlyPeakBytes, latePeakBytes] = [from.peakBytes, 0];
  let [leastGapMs, mostGapMs, leastStep, mostStep] = [Infinity, 0, Infinity, 0];
  for (let index = first + 1; index <= last; index++) {
    const point = floor.at(index);
    const before = floor.at(index - 1);
    const step = (point.bytes - before.bytes) / point.steps;
    const gapMs = (point.timeMs - before.timeMs) / point.steps;
    const stray = strayOf(point, from, to);
    bend = Math.max(bend, Math.abs(stray));
    bulge += (stray * (point.bytes - before.bytes)) / riseBytes;
    squares += step * step * point.steps;
    if (isTrough(point, leastBytes)) {
      troughs++;
      blurBytes = Math.min(blurBytes, point.blurBytes);
    }
    if (index === first + 1 || point.timeMs - from.timeMs < to.timeMs - point.timeMs) {
      earlyPeakBytes = Math.max(earlyPeakBytes, point.peakBytes);
    } else latePeakBytes = Math.max(latePeakBytes, point.peakBytes);
    leastGapMs = Math.min(leastGapMs, gapMs);
    mostGapMs = Math.max(mostGapMs, gapMs);
    leastStep = Math.min(leastStep, step);
    mostStep = Math.max(mostStep, step);
  }
  // The rise to the first point has no interval to time, but is one more step if it is like the others.
  const firstStep = from.bytes - floor.at(Math.max(0, first - 1)).bytes;
  const opening = EVEN_RATIO * firstStep > leastStep && firstStep < EVEN_RATIO * mostStep ? 1 : 0;
  return {
    from,
    to,
    spanMs: to.timeMs - from.timeMs,
    riseBytes,
    bend,
    bulge,
    steps: Math.round((riseBytes * riseBytes) / squares) + opening,
    even: mostGapMs <= EVEN_RATIO * leastGapMs && mostStep <= EVEN_RATIO * leastStep,
    leastStepBytes: leastStep,
    mostStepBytes: mostStep,
    mostGapMs,
    troughs,
    blurBytes,
    earlyPeakBytes,
    peakRiseBytes: latePeakBytes - earlyPeakBytes,
  };
}
