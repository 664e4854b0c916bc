import { detect } from '../../../bench/accuracy/detect.js';
import { START_MS, synthesize } from '../../../bench/accuracy/synthetic.js';
import { Analysis } from '../../../lib/analysis/analysis.js';

/** A card whose total is that of the processes that `list` gives at each second. Falsy entries are absent. */
export function cardOf(list, { view = 'processes', unlisted = () => 0, ...info } = {}) {
  return {
    ...info,
    at(t) {
      const processes = list(t)
        .filter(Boolean)
        .map((entry) => ({
          pid: 7,
          name: 'python',
          parentPid: 5,
          startMs: START_MS,
          utilizationPercent: 90,
          ...entry,
        }));
      const sum = (field) => processes.reduce((total, entry) => total + entry[field], 0);
      const anonymous = processes.map((entry) => ({ ...entry, memoryBytes: null, utilizationPercent: null }));
      return {
        memoryUsedBytes: sum('memoryBytes') + unlisted(t),
        utilizationPercent: Math.min(100, sum('utilizationPercent')),
        processes: { processes, windows: anonymous }[view],
      };
    },
  };
}

/** A card with one process, which is absent while `bytes` gives null. */
export function soloCard(bytes, options) {
  return cardOf((t) => [bytes(t) !== null && { memoryBytes: bytes(t) }], options);
}

/** What the default detectors say under one code. `life` leaves out updates. */
export function judge(code, run, options) {
  const { events, findings, undecided } = detect(synthesize(run), options);
  const own = findings.filter((finding) => finding.code === code);
  return {
    finding: own[0],
    findings: own,
    life: events
      .filter(({ type, finding }) => finding.code === code && type !== 'updated')
      .map(({ type }) => type),
    undecided: undecided
      .filter((entry) => entry.code === code)
      .map(({ message }) => message)
      .join('\n'),
  };
}

/** Whether a stream would have raised an alarm by the end of a run, without being finished. */
export function alarmsLive(code, run) {
  const events = new Analysis().push(synthesize(run));
  return events.some(({ finding }) => finding.code === code && finding.severity !== 'info');
}

export const secondsAt = (ms) => (ms - START_MS) / 1000;
