// Growth in an exact series, such as an allocator's live bytes. What a step leaves behind for the next to free only
// ever lifts a reading, so growth is judged by the lows.
import { median } from '../../model/median.js';
import type { History, Point, Stretch } from './history.js';

export interface RiseLimits {
  /** Into how many parts a window is cut. Each must lie above the one before. */
  parts: number;
  /** The least growth that matters, from a given size. */
  leastRise(fromSize: number): number;
  /** Whether less than that matters too, where it recurs often enough. */
  countsSlight?: boolean;
}

/** Steady growth that lasts up to the latest reading. */
export interface Rise<P extends Point> {
  /** The lows of its first and last parts, and the reading with which it last rose. */
  from: P;
  lastLow: P;
  to: P;
  /** For each unit of work, lone jumps apart. */
  rate: number;
  /** How many more objects there are at the end; NaN when unknown. */
  addedCount: number;
}

/** One more object may only be the step's own. */
export const LEAST_ADDED_COUNT = 2;

/** Each window is this much of the one before, so that an onset is found to within about a part. */
const WINDOW_SHARE = 0.8;
/** No part may rise by this many times less than is usual, nor the first by this many times more: that is start-up. */
export const UNEVENNESS = 4;
/** The rate leaves out the parts that are this many times faster or slower than is usual. */
const RATE_SPREAD = 1.5;
/** Noise climbs evenly now and then. A rise to no new height needs this many readings a part, or the few if its objects grow in number too. */
const MANY_READINGS = 16;
const FEW_READINGS = 3;

/** The rise in a window's parts, if their lows climb evenly and the last part still does. */
export function riseIn<P extends Point>(
  history: History<P>,
  parts: Stretch<P>[],
  limits: RiseLimits,
): Rise<P> | null {
  const [first, last] = [parts[0], parts[limits.parts - 1]];
  if (!first || !last || last.low.size - first.low.size < limits.leastRise(first.low.size)) return null;
  const legs = parts.slice(1).map(({ low }, index) => {
    const before = (parts[index] ?? first).low;
    return { size: low.size - before.size, work: low.position - before.position };
  });
  const usualSize = median(legs.map(({ size }) => size));
  const isEven = ({ size }: { size: number }, index: number): boolean =>
    size > 0 && size >= usualSize / UNEVENNESS && (index > 0 || size <= usualSize * UNEVENNESS);
  if (!legs.every(isEven) || usualSize * legs.length < limits.leastRise(first.low.size)) return null;
  const to = history.lastRise();
  const addedCount = last.lowCount - first.lowCount;
  // The number of objects is far less noisy than their size, so it shows sooner that a rise has stopped.
  const hasStopped = addedCount >= LEAST_ADDED_COUNT && last.highCount <= last.lowCount;
  if (!to || to.position < last.fromPosition || hasStopped) return null;

  const usualRate = median(legs.map(({ size, work }) => size / work));
  let [grown, worked] = [0, 0];
  for (const { size, work } of legs) {
    if (Math.abs(Math.log(size / work / usualRate)) > Math.log(RATE_SPREAD)) continue;
    grown += size;
    worked += work;
  }
  return { from: first.low, lastLow: last.low, to, rate: grown / worked, addedCount };
}

/** Whether a rise is more than the scatter of its readings could make. */
function standsOut<P extends Point>(
  history: History<P>,
  parts: Stretch<P>[],
  { from, lastLow, rate }: Rise<P>,
): boolean {
  const scatter = median(parts.map(({ sum, readings, low }) => sum / readings - low.size));
  if (rate * (lastLow.position - from.position) <= scatter) return false;
  const addsObjects = parts.every(({ lowCount }, index) => lowCount > (parts[index - 1]?.lowCount ?? -1));
  const readings = median(parts.map((part) => part.readings));
  return (
    readings >= (addsObjects ? FEW_READINGS : MANY_READINGS) ||
    lastLow.size > history.highBefore(from.position)
  );
}

/** The longest rise that begins at or after a position, and stands out from the noise. */
export function findRise<P extends Point>(
  history: History<P>,
  limits: RiseLimits,
  sincePosition: number,
  isWanted: (rise: Rise<P>) => boolean,
): Rise<P> | null {
  const { latest } = history;
  if (!latest) return null;
  let length = latest.position - Math.max(sincePosition, history.startPosition);
  // A rise has a point of the floor in each part. Noise has few, so most windows need no closer look.
  const ages = history.floorPositions().map((position) => latest.position - position);
  for (; length > 0 && length >= (ages[limits.parts - 1] ?? Infinity); length *= WINDOW_SHARE) {
    const beforeLastPart = ages.filter((age) => age <= length && age > length / limits.parts).length;
    // One part is spared, since a window begins only at a reading.
    if (beforeLastPart < limits.parts - 2) continue;
    const parts = history.parts(latest.position - length, limits.parts);
    const rise = riseIn(history, parts, limits);
    if (rise && standsOut(history, parts, rise) && isWanted(rise)) return rise;
  }
  return null;
}
