import { expect, test } from 'vitest';
import { synthesize } from '../../../bench/accuracy/synthetic.js';
import { Analysis } from '../../../lib/analysis/analysis.js';
import { checkGates, judgeMemory as judgeCoverage } from '../../../lib/analysis/report/gates.js';
import { note } from '../../../lib/model/note.js';
import { GIB } from '../../../lib/model/units.js';
import { reportOf, summarise } from './summarise.js';

const shared = { at: () => ({ memoryUsedBytes: 10 * GIB, processes: [{ pid: 1, memoryBytes: 2 * GIB }] }) };
const unread = { at: () => ({ utilizationPercent: 5 }) };
const judgeMemory = (report, limitBytes) => judgeCoverage(report.coverage, limitBytes);
const run = (cards, pids?) => summarise({ seconds: 2, cards }, pids);

test("the memory gate judges the job's own memory where it is known, and says so", () => {
  expect(checkGates(run([shared], [1]), { maxMemoryBytes: 2 * GIB })).toEqual([]);
  expect(checkGates(run([shared], [1]), { maxMemoryBytes: GIB })).toMatchObject([
    {
      reason: 'exceeded',
      message: "The job's own memory had a sampled peak of 2 GiB on GPU 0, 1 GiB over the limit of 1 GiB.",
      evidence: { basis: 'subject', device: 0, peakMemoryBytes: 2 * GIB },
    },
  ]);
  expect(judgeMemory(run([shared]), 4 * GIB)).toMatchObject({
    verdict: 'exceeded',
    basis: 'device',
    message: expect.stringContaining("whole card's"),
  });
});

test('what was not measured never passes', () => {
  expect(judgeMemory(run([unread]), GIB).verdict).toBe('undecided');
  expect(judgeMemory(run([shared, unread]), 20 * GIB)).toMatchObject({ verdict: 'undecided', device: 1 });
  expect(judgeMemory(run([shared, unread]), GIB).verdict).toBe('exceeded');
  expect(checkGates(reportOf([]), { failOn: ['leak'], maxMemoryBytes: GIB })).toMatchObject([
    { gate: 'failOn', reason: 'undecided' },
    { gate: 'maxMemoryBytes', reason: 'undecided' },
  ]);
});

test('a job that was never listed holds nothing, unless the card rose for no listed reason', () => {
  const rising = (listOf) => ({
    at: (second) => ({ memoryUsedBytes: second * GIB, processes: listOf(second) }),
  });
  const stranger = rising((second) => [{ pid: 9, memoryBytes: second * GIB }]);
  expect(judgeMemory(run([stranger], [1]), GIB)).toMatchObject({ verdict: 'within', basis: 'subject' });
  expect(judgeMemory(run([rising(() => [])], [1]), GIB)).toMatchObject({
    verdict: 'exceeded',
    basis: 'device',
  });
});

test('failOn fails for the codes that it names, found or undecided', () => {
  const detector = (code, judge) => ({
    code,
    metrics: [],
    start: (context) => ({ push() {}, ...judge(context) }),
  });
  const analysis = new Analysis({
    detectors: [
      detector('leak', ({ report }) => ({
        finish: () => report('a', { severity: 'warning', summary: 'It grows.' }),
      })),
      detector('starvation', () => ({ undecided: () => [note('starvation', 'Record more.', [0])] })),
      detector('device-fault', () => ({})),
    ],
  });
  analysis.push(synthesize({ seconds: 2, cards: [shared] }));
  const report = analysis.report();
  expect(checkGates(report, { failOn: ['device-fault'] })).toEqual([]);
  expect(checkGates(report, { failOn: ['leak', 'leak', 'starvation'] })).toMatchObject([
    { reason: 'found', message: 'Found leak (warning, confirmed): It grows.', evidence: report.findings[0] },
    { reason: 'undecided', message: 'Could not rule out starvation: Record more.' },
  ]);
});

test.each([{ failOn: ['leaks'] }, { maxMemoryBytes: NaN }, { maxMemory: 1 }])('refuses %o', (gates) => {
  expect(() => checkGates(run([shared]), gates)).toThrow(expect.objectContaining({ code: 'BAD_OPTION' }));
});
