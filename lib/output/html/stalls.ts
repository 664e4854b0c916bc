import { STALL_SHARE, WORKING_PERCENT } from '../../analysis/state/holder.js';
import type { Trace } from './excerpts.js';
import type { PageStalls, TimeSpan } from './page-data.js';

/** Enough to show a rhythm, and few enough for each to be wide on a phone. */
const SHOWN_STALLS = 4;
/** The level of the work is a high one of its readings, but not a lone spike. */
const WORK_QUANTILE = 0.9;

/** The stalls in a span that have work on both sides. Each edge is halfway between two readings. */
function stallsIn({ timeMs, values }: Trace, [fromMs, toMs]: TimeSpan): TimeSpan[] {
  const inSpan = [...timeMs.entries()].filter(([, ms]) => ms >= fromMs && ms <= toMs);
  const work = inSpan.map(([at]) => values[at] ?? 0).filter((percent) => percent > WORKING_PERCENT);
  const workPercent = work.sort((a, b) => a - b)[Math.floor(work.length * WORK_QUANTILE)] ?? 0;
  const mostPercent = Math.max(WORKING_PERCENT, STALL_SHARE * workPercent);
  const stalls: TimeSpan[] = [];
  let startMs: number | null = null;
  for (const [at, ms] of inSpan) {
    const percent = values[at] ?? null;
    const edgeMs = (ms + (timeMs[at - 1] ?? ms)) / 2;
    if (percent !== null && percent <= mostPercent) {
      if ((values[at - 1] ?? 0) > mostPercent) startMs = edgeMs;
      continue;
    }
    if (percent !== null && startMs !== null) stalls.push([startMs, edgeMs]);
    startMs = null;
  }
  return stalls;
}

/** A few consecutive stalls within `span` that are typical of those in `traces` of utilisation; null if none shows. */
export function typicalStalls(traces: readonly Trace[], span: TimeSpan): PageStalls | null {
  const found = traces.map((trace) => ({ trace, stalls: stallsIn(trace, span) }));
  const count = Math.min(SHOWN_STALLS, Math.max(0, ...found.map(({ stalls }) => stalls.length)));
  if (count === 0) return null;
  const choices = found.flatMap(({ trace, stalls }) =>
    stalls.slice(count - 1).map(([, endMs], first) => {
      const spans = stalls.slice(first, first + count);
      const idleMs = spans.reduce((sum, [start, end]) => sum + end - start, 0);
      return { trace, spans, idleMs, startMs: spans[0]?.[0] ?? 0, endMs };
    }),
  );
  const typical = choices.sort((a, b) => a.idleMs - b.idleMs)[choices.length >> 1];
  if (!typical) return null;
  const { trace, spans, startMs, endMs } = typical;
  // A third of a cycle shows the work on either side.
  const marginMs = (endMs - startMs) / count / 3;
  const range: TimeSpan = [startMs - marginMs, endMs + marginMs];
  const before = trace.timeMs.findLastIndex((ms) => ms <= range[0]);
  const after = trace.timeMs.findIndex((ms) => ms >= range[1]);
  const inRange = <Item>(items: Item[]) =>
    items.slice(Math.max(0, before), after < 0 ? undefined : after + 1);
  return { range, spans, timeMs: inRange(trace.timeMs), percent: inRange(trace.values) };
}
