// Chooses the moments of a trace that are worth a reading or a list of sites.
import { NO_STACK } from './stacks.js';
import type { Trace } from './trace.js';

/** About a chart's width in pixels. Each slice of time gives its lowest and its highest moment. */
const TIME_SLICES = 1000;
const MOST_BOUNDARIES = 2000;
const MOST_SAMPLES = 24;
/** The first round makes what lasts, such as an optimiser's state, and two more are needed to compare. */
const LEAST_ROUNDS = 3;

export interface Moments {
  peak: number;
  readings: Set<number>;
  /** The lowest moment of each optimiser step. */
  boundaries: Set<number>;
  samples: Set<number>;
  /** The moments at which optimiser steps ended. */
  stepEnds: number[];
}

/** At most `most` of them, evenly spread, with the first and the last. */
function thin<Item>(items: Item[], most: number): Item[] {
  if (items.length <= most) return items;
  const spacing = (items.length - 1) / (most - 1);
  return Array.from({ length: most }, (_, at) => items[Math.round(at * spacing)] as Item);
}

/** Where a stretch of moments is lowest and highest, the first of equals. */
function extremes({ liveChanges }: Trace, first: number, last: number): [low: number, high: number] {
  let [low, high, lowBytes, highBytes, bytes] = [first, first, 0, 0, 0];
  for (let event = first; event < last; event++) {
    bytes += liveChanges.get(event);
    if (bytes < lowBytes) [low, lowBytes] = [event + 1, bytes];
    if (bytes > highBytes) [high, highBytes] = [event + 1, bytes];
  }
  return [low, high];
}

/** For each of some rising times within the trace, the last moment that is not after it. */
function momentsAt(trace: Trace, timesMs: Iterable<number>): number[] {
  const moments: number[] = [];
  let moment = 1;
  for (const timeMs of timesMs) {
    if (timeMs < trace.timeMsAt(0) || timeMs > trace.timeMsAt(trace.length)) continue;
    while (moment < trace.length && trace.timeMsAt(moment + 1) <= timeMs) moment++;
    moments.push(moment);
  }
  return moments;
}

/** Where a loop comes round: at the allocations of the rarest stack that recurs through most of the trace. */
function loopStarts(trace: Trace): number[] {
  const seen = new Map<number, { count: number; first: number; last: number }>();
  const allocates = (event: number) => trace.liveChanges.get(event) > 0;
  let [first, last] = [NaN, NaN];
  for (let event = 0; event < trace.length; event++) {
    const stack = trace.stacks.get(event);
    if (stack === NO_STACK || !allocates(event)) continue;
    const uses = seen.get(stack) ?? { count: 0, first: event, last: event };
    seen.set(stack, { count: uses.count + 1, first: uses.first, last: event });
    [first, last] = [first >= 0 ? first : event, event];
  }
  const [[anchor] = []] = [...seen]
    .filter(([, uses]) => uses.count > LEAST_ROUNDS && uses.last - uses.first > (last - first) / 2)
    .sort(([, a], [, b]) => a.count - b.count);
  const starts: number[] = [];
  for (let event = 0; event < trace.length && anchor !== undefined; event++) {
    if (trace.stacks.get(event) === anchor && allocates(event)) starts.push(event);
  }
  return starts;
}

/** The lowest moment between each edge and the next, where only what outlives a round is live. */
function troughs(trace: Trace, edges: number[]): number[] {
  return edges.slice(1).map((edge, at) => extremes(trace, edges[at] ?? 0, edge)[0]);
}

/** The troughs of a loop, unless most of what rose in it was freed after it, as with the layers of one forward pass. */
function loopTroughs(trace: Trace): number[] {
  const moments = troughs(trace, loopStarts(trace)).slice(1);
  const [first = 0, last = 0] = [moments[0], moments.at(-1)];
  let [grownBytes, freedBytes] = [0, 0];
  for (let event = first; event < trace.length; event++) {
    if (event < last) grownBytes += trace.liveChanges.get(event);
    else freedBytes -= trace.liveChanges.get(event);
  }
  return grownBytes > 0 && freedBytes > grownBytes / 2 ? [] : moments;
}

function readingMoments(trace: Trace): number[] {
  const [startMs, endMs] = [trace.timeMsAt(0), trace.timeMsAt(trace.length)];
  const edgesMs = Array.from(
    { length: TIME_SLICES },
    (_, at) => startMs + ((endMs - startMs) * at) / TIME_SLICES,
  );
  const edges = [0, ...momentsAt(trace, edgesMs), trace.length];
  // A slice's last moment too, since that is what holds through a quiet stretch.
  return edges.slice(1).flatMap((edge, at) => [...extremes(trace, edges[at] ?? 0, edge), edge]);
}

export function chooseMoments(trace: Trace, stepEndsMs: Float64Array): Moments {
  const stepEnds = trace.hasClock ? momentsAt(trace, stepEndsMs) : [];
  const hasSteps = stepEnds.length >= LEAST_ROUNDS;
  const boundaries = thin(hasSteps ? troughs(trace, stepEnds) : [], MOST_BOUNDARIES);
  const samples = thin(hasSteps ? boundaries : loopTroughs(trace), MOST_SAMPLES);
  return {
    peak: extremes(trace, 0, trace.length)[1],
    readings: new Set(trace.hasClock ? readingMoments(trace) : [0]),
    boundaries: new Set(boundaries),
    samples: new Set(samples.length > 0 ? samples : [0]),
    stepEnds,
  };
}
