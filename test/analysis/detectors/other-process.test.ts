import { expect, test } from 'vitest';
import { START_MS } from '../../../bench/accuracy/synthetic.js';
import { PIDS_FOREIGN, PIDS_HIDDEN } from '../../../lib/model/note.js';
import { GIB, MIB } from '../../../lib/model/units.js';
import { cardOf, judge } from './memory-runs.js';

const CODE = 'other-process';
const job = { memoryBytes: 4 * GIB };
const stranger = { pid: 99, name: 'blender', parentPid: 60, memoryBytes: 10 * GIB, utilizationPercent: 0 };
const companyOf = (list, { view, unlisted, ...run } = {}) =>
  judge(CODE, { seconds: 90, cards: [cardOf(list, { view, unlisted })], subjectPids: [7], ...run });

test('names a stranger, and closes when it has gone', () => {
  const { finding, life } = companyOf((t) => [job, t < 40 && stranger]);
  expect(life).toEqual(['opened', 'closed']);
  expect(finding).toMatchObject({
    severity: 'warning',
    pids: [99],
    evidence: { heldBytes: 10 * GIB, basis: 'process' },
  });
  expect(finding.summary).toContain('PID 99 (blender)');
});

test('a small stranger is info, unless it takes the time of the card', () => {
  const small = (utilizationPercent) =>
    companyOf(() => [job, { ...stranger, memoryBytes: 500 * MIB, utilizationPercent }]).finding.severity;
  expect([small(1), small(40)]).toEqual(['info', 'warning']);
});

test("the job's descendants are its own, named by either route", () => {
  const family = () => [
    { pid: 9, parentPid: 8, memoryBytes: 6 * GIB },
    job,
    { pid: 8, parentPid: 7, memoryBytes: 6 * GIB },
  ];
  expect(companyOf(family).life).toEqual([]);
  expect(judge(CODE, { seconds: 30, cards: [cardOf(family)] }, { pids: [7] }).life).toEqual([]);
});

test("a stranger who inherits one of the job's PIDs is a stranger", () => {
  const list = (t) => [
    job,
    t < 20 && { pid: 99, memoryBytes: 9 * GIB },
    t > 30 && { ...stranger, startMs: START_MS + 30_000 },
  ];
  const { finding } = companyOf(list, { subjectPids: [7, 99] });
  expect(finding.startMs).toBe(START_MS + 31_000);
});

test('without a named job, nobody is a stranger', () => {
  expect(companyOf(() => [job, stranger], { subjectPids: [] })).toMatchObject({ life: [], undecided: '' });
});

test('on Windows it reports what the card held before the job, and lists the others', () => {
  const { finding } = companyOf((t) => [stranger, t > 5 && job], { view: 'windows' });
  expect(finding.evidence).toMatchObject({
    basis: 'before-job',
    heldBytes: 10 * GIB,
    processes: [{ pid: 99, memoryBytes: null }],
  });
  expect(companyOf(() => [stranger, job], { view: 'windows' })).toMatchObject({
    life: [],
    undecided: expect.stringContaining('before the job'),
  });
});

test('in a container, hidden neighbours show only as what was there before', () => {
  const { finding } = companyOf((t) => [t > 5 && job], { unlisted: () => 10 * GIB, warnings: [PIDS_HIDDEN] });
  expect(finding).toMatchObject({ pids: [], evidence: { basis: 'before-job', heldBytes: 10 * GIB } });
});

test("with the host's PIDs, nobody is blamed", () => {
  expect(companyOf(() => [job, stranger], { warnings: [PIDS_FOREIGN] })).toMatchObject({
    life: [],
    undecided: expect.stringContaining('--pid=host'),
  });
});

test("a process's name cannot steer a terminal", () => {
  expect(companyOf(() => [job, { ...stranger, name: '\x1b[2J' }]).finding.summary).toContain('\\x1b[2J');
});
