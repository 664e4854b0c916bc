// Growth in an exact series that is no steady rise, but keeps the series from being called level.
import { median } from '../../model/median.js';
import type { History, Point, Stretch } from './history.js';
import { type Rise, riseIn, type RiseLimits, UNEVENNESS } from './rise.js';

export type Climb<P extends Point> = Pick<Rise<P>, 'from' | 'to' | 'addedCount'>;

/** A part of a series, by its size or by its number of objects. */
interface Range {
  position: number;
  low: number;
  high: number;
  readings: number;
}

/** This share of a series is taken for its warm-up, when asking whether the rest is level. */
const WARM_UP_SHARE = 0.1;
/** Enough parts to see the pause between rises that come a few times in a run. */
export const FINE_PARTS = 20;
/** Each window is this much of the one before, so that growth which starts late spans several parts of one. */
const WINDOW_SHARE = 1 / 4;
/** The start, and what two releases have left. */
const FEWEST_TROUGHS = 3;

function sizesOf({ fromPosition, low, high, readings }: Stretch<Point>): Range {
  return { position: fromPosition, low: low.size, high, readings };
}

function countsOf({ fromPosition, lowCount, highCount, readings }: Stretch<Point>): Range {
  return { position: fromPosition, low: lowCount, high: highCount, readings };
}

/**
 * The part after which the lows began to pass all earlier highs, if they did so often enough, and the last time no
 * longer ago than twice their longest pause; else -1.
 */
function recordsOnset(
  parts: Range[],
  earlierHigh: number,
  nowPosition: number,
  isEnough: (records: Range[]) => boolean,
): number {
  let high = earlierHigh;
  const records = parts.filter(({ low }, index) => {
    // The part in which it rose has readings from both sides, so the highs are those before that one.
    high = Math.max(high, parts[index - 2]?.high ?? -Infinity);
    return (
      index > 1 && low > (parts[index - 1]?.low ?? NaN) && parts.slice(index).every((part) => part.low > high)
    );
  });
  const pauses = records.slice(1).map(({ position }, index) => position - (records[index]?.position ?? NaN));
  const goesOn = nowPosition - (records.at(-1)?.position ?? NaN) <= 2 * Math.max(...pauses);
  return records[0] && goesOn && isEnough(records) ? parts.indexOf(records[0]) - 1 : -1;
}

/** How far the troughs of a cycle have risen, if each lies above the last by more than a reading can miss of it; else 0. */
function troughRise(parts: Range[]): number {
  const lowAt = (index: number): number => parts[index]?.low ?? Infinity;
  const troughs = parts.flatMap(({ low }, at) => (low < lowAt(at - 1) && low <= lowAt(at + 1) ? low : []));
  const missed = median(parts.map(({ low, high, readings }) => (high - low) / readings));
  const keepsRising = troughs.every((low, index) => low - (troughs[index - 1] ?? -Infinity) > missed);
  return keepsRising && troughs.length >= FEWEST_TROUGHS ? Math.max(...troughs) - Math.min(...troughs) : 0;
}

/** In a series with too few readings to cut into parts: its last two rises, if it ends with them, or its only one. */
function lastRises<P extends Point>({ stretches }: History<P>, limits: RiseLimits): Climb<P> | null {
  const [from, ...later] = stretches.slice(-3).map(({ low }) => low);
  const to = later.at(-1);
  if (!from || !to) return null;
  const leastStep = limits.leastRise(from.size) / later.length;
  const rises = later.every(({ size }, index) => size - (later[index - 1] ?? from).size >= leastStep);
  return rises ? { from, to, addedCount: to.count - from.count } : null;
}

/** Growth in the readings from a position on. In a late window, it must pass the `earlier` readings too. */
function climbFrom<P extends Point>(
  history: History<P>,
  limits: RiseLimits,
  { fromPosition, earlier }: { fromPosition: number; earlier?: Stretch<P> },
  isMany: (climb: Climb<P>) => boolean,
): Climb<P> | null {
  const to = history.latest;
  const coarse = history.parts(fromPosition, limits.parts);
  const fine = history.parts(fromPosition, FINE_PARTS);
  const [first, last] = [coarse[0], coarse.at(-1)];
  if (!to || !first || !last) return null;
  const onsetOf = (rangeOf: typeof sizesOf): Stretch<P> | undefined => {
    const before = earlier && rangeOf(earlier);
    const ranges = fine.map(rangeOf);
    const isEnough = ([one, two, three]: Range[]): boolean => {
      if (!one || !two) return false;
      if (three || !before || before.high === before.low) return true;
      // Scatter makes one jump look like two. In a count, which scatters little, the second is then far the smaller.
      return rangeOf === countsOf && two.low - one.low >= (one.low - before.high) / UNEVENNESS;
    };
    return fine[recordsOnset(ranges, before?.high ?? -Infinity, to.position, isEnough)];
  };
  const since = ({ low, lowCount }: Stretch<P>) => ({
    from: low,
    to,
    addedCount: (fine.at(-1) ?? last).lowCount - lowCount,
  });
  const hasGrown = (point: P): boolean => point.size - first.low.size >= limits.leastRise(first.low.size);
  if ((!earlier && riseIn(history, coarse, limits)) || (hasGrown(to) && onsetOf(sizesOf)))
    return since(first);
  const onset = to.count > first.lowCount ? onsetOf(countsOf) : undefined;
  if (onset && isMany(since(onset))) return since(onset);
  return onset && hasGrown(last.low) ? since(first) : null;
}

/**
 * Growth since a position that has not been seen to stop, however uneven, late or noisy. Sizes are far noisier than
 * the number of objects, so growth in that number counts at any size where `isMany` says so.
 */
export function findUnsettled<P extends Point>(
  history: History<P>,
  limits: RiseLimits,
  sincePosition: number,
  isMany: (climb: Climb<P>) => boolean,
  isWanted: (climb: Climb<P>) => boolean,
): Climb<P> | null {
  const { latest: to, stretches, startPosition } = history;
  if (!to) return null;
  const start = Math.max(sincePosition, startPosition);
  const wanted = (climb: Climb<P> | null) => (climb && isWanted(climb) ? climb : null);
  if (start === startPosition && stretches.length < limits.parts) return wanted(lastRises(history, limits));
  const warmPosition = start + WARM_UP_SHARE * (to.position - start);
  let climb = wanted(climbFrom(history, limits, { fromPosition: warmPosition }, isMany));
  // The last window has a part for each reading.
  const finestPosition = stretches.at(-FINE_PARTS)?.fromPosition ?? -Infinity;
  for (
    let fromPosition = warmPosition;
    !climb && fromPosition < finestPosition && finestPosition < to.position;
  ) {
    fromPosition = Math.min(finestPosition, to.position - WINDOW_SHARE * (to.position - fromPosition));
    const earlier = history.between(warmPosition, fromPosition);
    if (earlier && !(to.size > earlier.high || to.count > earlier.highCount)) break;
    if (earlier) climb = wanted(climbFrom(history, limits, { fromPosition, earlier }, isMany));
  }
  return climb;
}

/** The objects that a cycle's turns have left behind since a position. Their number shows it where sizes are too noisy. */
export function findLeftObjects<P extends Point>(
  history: History<P>,
  sincePosition: number,
): Climb<P> | null {
  const to = history.latest;
  if (!to || Number.isNaN(to.count)) return null;
  const whole = history.parts(sincePosition, FINE_PARTS);
  return whole[0] ? { from: whole[0].low, to, addedCount: troughRise(whole.map(countsOf)) } : null;
}
