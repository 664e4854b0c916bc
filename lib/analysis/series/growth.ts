/** How a series of readings, one for each iteration, behaves. */
export interface Growth {
  /** `unclear` is growth that may be either a leak or a cache that is still filling. */
  shape: 'rising' | 'level' | 'unclear';
  bytesPerIteration: number;
  uncertaintyBytesPerIteration: number;
}

/** Fewer iterations than this cannot tell a line from a cache's first steps. */
export const FEWEST_ITERATIONS = 4;
/** One step gives a slope of up to 1.5 times its uncertainty, and n even steps about n times. */
const CLEAR_SLOPE = 2.5;
const FEWEST_RISES = 3;
/** Growth has stopped once the readings have been level for this many of its longest pauses. */
const LEVEL_PAUSES = 3;
/** This share of the readings at each extreme is left out of the spread, so that one stray cannot hide a line. */
const STRAY_SHARE = 0.05;
/** A fall of under this share of the largest is jitter, and no second release. */
const MINOR_FALL_SHARE = 0.25;

function quantile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.round(share * (values.length - 1))] ?? NaN;
}

// The errors of a staircase are far from independent, so a standard error would claim too much.
function fit(readings: readonly number[]): Omit<Growth, 'shape'> {
  const count = readings.length;
  const [first = 0] = readings;
  const moment = readings.reduce((sum, bytes, at) => sum + (at - (count - 1) / 2) * (bytes - first), 0);
  const slope = moment / ((count * (count * count - 1)) / 12);
  const residuals = readings.map((bytes, at) => bytes - first - slope * at);
  const spread = quantile(residuals, 1 - STRAY_SHARE) - quantile(residuals, STRAY_SHARE);
  return { bytesPerIteration: slope, uncertaintyBytesPerIteration: spread / (count - 1) };
}

/** At each iteration, the memory that is never given back afterwards. */
function floorOf(readings: readonly number[]): number[] {
  let least = Infinity;
  return readings
    .toReversed()
    .map((bytes) => (least = Math.min(least, bytes)))
    .reverse();
}

/** The iterations at which a series goes up. */
function risesOf(series: readonly number[]): number[] {
  return series.flatMap((bytes, at) => (bytes > (series[at - 1] ?? Infinity) ? at : []));
}

function longestPause(rises: readonly number[]): number {
  return rises.reduce((longest, at, place) => Math.max(longest, at - (rises[place - 1] ?? 0)), 0);
}

/** A clear slope that neither fades, as a cache's does, nor has stopped. */
function keepsRising(readings: readonly number[]): boolean {
  const last = readings.length - 1;
  const { bytesPerIteration, uncertaintyBytesPerIteration } = fit(readings);
  const floor = floorOf(readings);
  const rises = risesOf(floor);
  if (last < FEWEST_ITERATIONS || rises.length < FEWEST_RISES) return false;
  const [start = 0, middle = 0, end = 0] = [floor[0], floor[last >> 1], floor[last]];
  return (
    bytesPerIteration > CLEAR_SLOPE * uncertaintyBytesPerIteration &&
    end - middle >= (middle - start) / 2 &&
    last - (rises.at(-1) ?? 0) <= 2 * longestPause(rises)
  );
}

function isLevel(readings: readonly number[]): boolean {
  const last = readings.length - 1;
  const floor = floorOf(readings);
  if (readings.every((bytes, at) => bytes === floor[at])) {
    const rises = risesOf(readings);
    return last - (rises.at(-1) ?? 0) >= Math.max(last / 2, LEVEL_PAUSES * longestPause(rises));
  }
  // Memory comes and goes, as under a garbage collector: late on, it must come back to where it was early on.
  const comesBack = (part: readonly number[]) => {
    const third = Math.ceil(part.length / 3);
    const { bytesPerIteration, uncertaintyBytesPerIteration } = fit(part);
    const isBack = quantile(part.slice(-third), 0) <= quantile(part.slice(0, third), 0.5);
    return isBack && bytesPerIteration <= uncertaintyBytesPerIteration;
  };
  const secondHalf = readings.slice(last >> 1);
  return (
    comesBack(readings) ||
    (comesBack(secondHalf) && quantile(secondHalf, 0) < quantile(readings.slice(0, last >> 1), 1))
  );
}

/** Whether the readings had one large fall, and climb again since or have yet to show that they do not. */
function climbsAcrossRelease(readings: readonly number[], toleranceBytes: number): boolean {
  const falls = readings.map((bytes, at) => (readings[at - 1] ?? bytes) - bytes);
  const mostBytes = quantile(falls, 1);
  const [release, another] = falls.flatMap((bytes, at) => (bytes > MINOR_FALL_SHARE * mostBytes ? at : []));
  if (release === undefined || another !== undefined) return false;
  const shapeOf = (part: number[]) => judgeStretch(part, toleranceBytes).shape;
  const after = shapeOf(readings.slice(release));
  return after === 'rising' || (after === 'unclear' && shapeOf(readings.slice(0, release)) === 'rising');
}

function judgeStretch(readings: readonly number[], toleranceBytes: number): Growth {
  const whole = fit(readings);
  if (readings.length <= FEWEST_ITERATIONS) return { shape: 'unclear', ...whole };
  const half = (readings.length - 1) >> 1;
  const secondHalf = readings.slice(half);
  // A leak may start late, or hide behind a long warm-up, so the second half is judged alone too. It must end above
  // all of the first half: otherwise its rise may only be garbage that has yet to be collected.
  const endsHigher = quantile(secondHalf.slice(half >> 1), 0) > quantile(readings.slice(0, half + 1), 1);
  const rising = keepsRising(readings)
    ? whole
    : endsHigher && keepsRising(secondHalf)
      ? fit(secondHalf)
      : null;
  const line = rising ?? whole;
  const tolerated =
    toleranceBytes > 0 && line.bytesPerIteration + line.uncertaintyBytesPerIteration <= toleranceBytes;
  if (tolerated) return { shape: 'level', ...line };
  if (rising) return { shape: rising.bytesPerIteration > toleranceBytes ? 'rising' : 'unclear', ...rising };
  return isLevel(readings) ? { shape: 'level', ...fit(secondHalf) } : { shape: 'unclear', ...whole };
}

/** Judges at least two readings. Growth of up to `toleranceBytes` an iteration counts as level. */
export function judgeGrowth(readings: readonly number[], toleranceBytes: number): Growth {
  const growth = judgeStretch(readings, toleranceBytes);
  // One release may only have interrupted a leak. It takes two to show a cycle.
  const isOpen = growth.shape === 'level' && climbsAcrossRelease(readings, toleranceBytes);
  return isOpen ? { ...growth, shape: 'unclear' } : growth;
}
