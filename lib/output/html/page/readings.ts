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

export function visibleSlice({ data, fromMs, toMs }: View, timeMs = data.timeMs): Slice {
  return [indexAt(timeMs, fromMs), indexAt(timeMs, toMs + 1e-3)];
}

export function nearestPoint(timeMs: readonly number[], wantedMs: number): number {
  const after = indexAt(timeMs, wantedMs);
  return wantedMs - (timeMs[after - 1] ?? -Infinity) < (timeMs[after] ?? Infinity) - wantedMs
    ? after - 1
    : after;
}

/** The point nearest a time. Of those within `reachMs` of it, the highest of `peaks` wins, so that a thin spike can be read. */
export function pointNear(
  timeMs: readonly number[],
  wantedMs: number,
  reachMs: number,
  peaks: readonly Maybe[] = [],
): number {
  let best = nearestPoint(timeMs, wantedMs);
  for (let at = indexAt(timeMs, wantedMs - reachMs); (timeMs[at] ?? Infinity) <= wantedMs + reachMs; at++) {
    if ((peaks[at] ?? -Infinity) > (peaks[best] ?? -Infinity)) best = at;
  }
  return best;
}

/** What the readouts give: the point at the cursor, else those in view, else the one nearest to the view. */
export function readSlice(view: View): Slice {
  const [first, end] = visibleSlice(view);
  if (view.cursor === null && first < end) return [first, end];
  const point = view.cursor ?? nearestPoint(view.data.timeMs, (view.fromMs + view.toMs) / 2);
  return [point, point + 1];
}

/** Splits the visible points, and one beyond each edge, into at most about `count` bins of equal time. */
export function binsOf(view: View, timeMs: number[], count: number): Slice[] {
  const [first, end] = visibleSlice(view, timeMs);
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
