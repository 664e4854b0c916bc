import type { Maybe } from '../../../model/metrics.js';
import type { Series } from '../page-data.js';
import type { View } from './view.js';

/** The points from `first` up to, but not including, `end`. */
export type Slice = [first: number, end: number];

export interface SliceSummary {
  low: number;
  mean: number;
  high: number;
}

// The cursor reads this share of the view to either side, so that a spike one pixel wide can be pointed at.
const CURSOR_REACH = 1 / 500;

/** The first point at or after a time. */
export function indexAt(timeMs: readonly number[], wantedMs: number): number {
  let [first, end] = [0, timeMs.length];
  while (first < end) {
    const middle = (first + end) >> 1;
    if ((timeMs[middle] ?? Infinity) < wantedMs) first = middle + 1;
    else end = middle;
  }
  return first;
}

/** Null when nothing is known there. The mean is weighted by time. */
export function summarise(
  series: Series,
  timeMs: readonly number[],
  [first, end]: Slice,
): SliceSummary | null {
  let [low, high, weighted, totalMs] = [Infinity, -Infinity, 0, 0];
  for (let at = first; at < end; at++) {
    const value = series.high[at] ?? null;
    if (value === null) continue;
    const nextMs = series.high[at + 1] == null ? undefined : timeMs[at + 1];
    const lastsMs = nextMs === undefined ? 1e-6 : nextMs - (timeMs[at] ?? 0);
    high = Math.max(high, value);
    low = Math.min(low, series.low?.[at] ?? value);
    weighted += (series.mean?.[at] ?? value) * lastsMs;
    totalMs += lastsMs;
  }
  return high < low ? null : { low, high, mean: weighted / totalMs };
}

export function highest(values: readonly Maybe[] | undefined): number {
  return values?.reduce<number>((most, value) => Math.max(most, value ?? 0), 0) ?? 0;
}

export function visibleSlice({ data, fromMs, toMs }: View): Slice {
  return [indexAt(data.timeMs, fromMs), indexAt(data.timeMs, toMs + 1e-3)];
}

/** The points under the cursor, else the nearest. None in a gap of `series`, or past the run's end. */
export function sliceAt(view: View, cursorMs: number, series: Series): Slice {
  const { timeMs } = view.data;
  const reachMs = view.spanMs * CURSOR_REACH;
  const [first, end] = [indexAt(timeMs, cursorMs - reachMs), indexAt(timeMs, cursorMs + reachMs)];
  if (first < end || series.high[first - 1] == null || series.high[first] == null) return [first, end];
  const isNearerBefore = cursorMs - (timeMs[first - 1] ?? 0) < (timeMs[first] ?? 0) - cursorMs;
  return isNearerBefore ? [first - 1, first] : [first, first + 1];
}

/** Splits the visible points, and one beyond each edge, into at most about `count` bins of equal time. */
export function binsOf(view: View, count: number): Slice[] {
  const { timeMs } = view.data;
  const [first, end] = visibleSlice(view);
  const binMs = view.spanMs / count;
  const bins: Slice[] = [];
  let number = NaN;
  for (let at = Math.max(0, first - 1); at < Math.min(timeMs.length, end + 1); at++) {
    const previous = number;
    number = Math.floor((timeMs[at] ?? 0) / binMs);
    const bin = number === previous ? bins.at(-1) : undefined;
    if (bin) bin[1]++;
    else bins.push([at, at + 1]);
  }
  return bins;
}
