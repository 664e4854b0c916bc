import { START_MS, synthesize } from '../../bench/accuracy/synthetic.js';
import { analyze, checkGates } from '../../lib/index.js';
import { closingBatch } from '../../lib/model/batch.js';
import { cardOf } from '../analysis/detectors/memory-runs.js';

export { GiB, MiB } from '../profiler/machines.js';
export { cardOf };

/** The job's PID. `cardOf` gives it to a process that names none. */
export const JOB = 7;

export const stranger = (memoryBytes, more = {}) => ({ pid: 900, parentPid: 1, memoryBytes, ...more });

/** The job alone on a card, from the first row after the baseline and for as long as `bytes` gives a number. */
export const jobCard = (bytes, options = {}) =>
  cardOf((t) => [t > 0 && bytes(t) !== null && { memoryBytes: bytes(t) }], options);

/** The batches that `run` would record of a synthetic job. */
export function batchesOfRun(run, jobStart = {}) {
  const batch = synthesize({ intervalMs: 100, subjectPids: [JOB], ...run });
  const times = { startMs: START_MS, endMs: batch.timeMs.at(-1) };
  return [
    { ...batch, jobStart: { spawned: true, unwatchedCards: 0, ...jobStart } },
    closingBatch(true, [], { ...times, exitCode: 0, signal: null, oom: null, orphans: [] }),
  ];
}

export const reportOfRun = (run, options = {}) => analyze(batchesOfRun(run), options);

/** `pass`, or the reasons for which the gates fail. */
export function outcome(report, gates) {
  return [...new Set(checkGates(report, gates).map(({ reason }) => reason))].join() || 'pass';
}

export const leakGate = (report) => outcome(report, { failOn: ['leak'] });
export const memoryGate = (report, maxMemoryBytes) => outcome(report, { maxMemoryBytes });

/** One mark for each sender, in turn, every `everySeconds`. A sender gives its mark at a time. */
export function marksOf(seconds, everySeconds, ...senders) {
  return Array.from({ length: Math.floor(seconds / everySeconds) }, (_, turn) =>
    senders.map((sender, place) => {
      const at = (turn + (place + 0.5) / senders.length) * everySeconds;
      return { seconds: at, ...sender(at) };
    }),
  ).flat();
}
