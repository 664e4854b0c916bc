import { expect, test } from 'vitest';
import { synthesize } from '../../../bench/accuracy/synthetic.js';
import { MAX_PROCESSES } from '../../../lib/analysis/report/process-table.js';
import { PIDS_FOREIGN, PIDS_HIDDEN } from '../../../lib/model/note.js';
import { GIB, MIB } from '../../../lib/model/units.js';
import { codes, reportOf, summarise } from './summarise.js';

const holds = (pid, memoryBytes, more = {}) => ({ pid, memoryBytes, ...more });

function run(lists, more = {}) {
  const at = (second) => ({ memoryUsedBytes: 9 * GIB, processes: lists[second] });
  return { seconds: lists.length - 1, cards: [{ at }], ...more };
}

test("the job's memory is the peak of its sum, not the sum of its peaks", () => {
  const child = { parentPid: 1 };
  const lists = [
    [holds(9, GIB)],
    [holds(1, 500), holds(2, 100, child), holds(9, GIB)],
    [holds(1, 100), holds(2, 400, child)],
  ];
  const report = summarise(run(lists), [1]);
  expect(report.devices[0].subject).toEqual({
    peakMemoryBytes: 600,
    baselineMemoryBytes: 0,
    peakAboveBaselineBytes: 600,
    retainedBytes: 500,
  });
  expect(report.processes).toMatchObject([
    { pid: 1, subject: true, baselineMemoryBytes: 0, peakMemoryBytes: 500, retainedBytes: 100, samples: 2 },
    { pid: 2, subject: true },
    { pid: 9, subject: false, baselineMemoryBytes: GIB, retainedBytes: -GIB },
  ]);
  expect(report.disturbances).toMatchObject([{ code: 'other-process', devices: [0], pids: [9] }]);
});

test.each([
  ['no job is named', [[holds(1, 5)]], {}, null],
  ['the job is absent from a readable list', [[holds(9, 5)]], { subjectPids: [1] }, 0],
  ['its memory is not given', [[], [], [holds(1, null)], []], { subjectPids: [1] }, null],
  ['its memory is missing once', [[holds(1, null)], [holds(1, 5)], [holds(1, 7)]], { subjectPids: [1] }, 7],
  ['most lists fail', [[], null, null], { subjectPids: [1] }, null],
  ["the PIDs are the host's", [[holds(1, 5)]], { subjectPids: [1], warnings: [PIDS_FOREIGN] }, null],
  ['PIDs are hidden and it is never listed', [[]], { subjectPids: [1], warnings: [PIDS_HIDDEN] }, null],
  ['PIDs are hidden but it is listed', [[], [holds(1, 5)]], { subjectPids: [1], warnings: [PIDS_HIDDEN] }, 5],
])("the job's peak when %s", (_when, lists, more, peakBytes) => {
  const { subject } = summarise(run(lists, more)).devices[0];
  expect(subject && subject.peakMemoryBytes).toBe(peakBytes);
});

test('a reused PID is another process, and one that comes back is the same', () => {
  const [first, second] = [{ startMs: 1000 }, { startMs: 90_000 }];
  const report = summarise(
    run([[holds(1, 5, first)], [], [holds(1, 6, first)], [holds(1, 70, second)]]),
    [1],
  );
  expect(report.processes).toMatchObject([
    { pid: 1, subject: true, peakMemoryBytes: 6, samples: 2 },
    { pid: 1, subject: false, peakMemoryBytes: 70, samples: 1 },
  ]);
});

test("a stranger on another card, or a parked display server, leaves the job's run clean", () => {
  const lists = [[holds(1, GIB), holds(7, 4 * MIB)], [holds(9, GIB)]];
  const cards = lists.map((processes) => ({ at: () => ({ processes }) }));
  expect(summarise({ seconds: 2, cards }, [1]).disturbances).toEqual([]);
  expect(summarise({ seconds: 2, cards }).disturbances).toEqual([]);
});

test('of very many processes, the job and the largest are kept', () => {
  const count = 3 * MAX_PROCESSES;
  const report = summarise(
    run(Array.from({ length: count }, (_, place) => [holds(place + 1, place + 1)])),
    [1],
  );
  expect(report.processes).toHaveLength(MAX_PROCESSES);
  expect(report.processes.slice(0, 2)).toMatchObject([{ pid: 1 }, { pid: count }]);
  expect(codes(report.warnings)).toEqual(['processes-left-out']);
});

test('a log of processes alone gives the card their sum, and says so', () => {
  const lists = [[holds(1, 5)], [holds(1, 5), holds(2, 9)], [holds(2, 9)]];
  const batch = synthesize({ seconds: 2, cards: [{ at: (second) => ({ processes: lists[second] }) }] });
  const report = reportOf({ ...batch, timeMs: new Float64Array() });
  expect(report).toMatchObject({
    durationMs: 2000,
    devices: [{ peakMemoryBytes: 14, retainedBytes: 4, samples: 3 }],
  });
  expect(codes(report.warnings)).toEqual(['memory-from-processes']);
});
