import { START_MS } from '../../bench/accuracy/synthetic.js';
import { parseEventLine } from '../../lib/files/events/event-line.js';
import { analyze } from '../../lib/index.js';
import { batchesOfRun, JOB } from '../verdicts/runs.js';

export function recordAt(seconds, message, origin = {}) {
  const [record] = parseEventLine(JSON.stringify({ allocator: 'pytorch', pid: JOB, ...message }));
  return { ...record, timeMs: START_MS + seconds * 1000, device: 0, ...origin };
}

/** Five readings a second, between the process lists. */
export const readings = (seconds, usageAt, origin = {}) =>
  Array.from({ length: seconds * 5 - 1 }, (_, turn) => (turn + 1) / 5 + 0.05).map((at) =>
    recordAt(at, { usage: usageAt(at) }, origin),
  );

export function reportOf(run, allocations, jobStart = {}) {
  const [first, last] = batchesOfRun(run, jobStart);
  return analyze([{ ...first, allocations: allocations.toSorted((a, b) => a.timeMs - b.timeMs) }, last]);
}
