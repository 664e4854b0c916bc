import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FAMILIES } from './families.js';
import { differencesOf, isWorse, withDifferences } from './known-failures.js';
import { leakingLinesOf, scoreReport, unexpectedEnding } from './score.js';

const ROOT = import.meta.dirname;
const FILE = 'pytorch/programs/small_leak.py';
const [LINE] = leakingLinesOf(readFileSync(join(ROOT, FILE), 'utf8'));

const finding = (code, more = {}) => ({
  code,
  severity: 'warning',
  summary: '',
  evidence: {},
  pids: [1],
  ...more,
});
const died = (cause, nextBatchSize = null, likelyCauses = []) => ({
  oom: { cause, nextBatchSize, likelyCauses },
});
const score = (truth, report) =>
  scoreReport({ file: FILE, truth }, { findings: [], undecided: [], oom: null, ...report }, ROOT);

const LEAKS = { leak: true };
const HEALTHY = { leak: false };
const TOO_LARGE = { leak: false, oomCause: 'workload-too-large', largestBatchSize: 14 };
const OPEN = { undecided: [{ code: 'leak' }] };
const CLEARED = finding('memory-cached', { severity: 'info', summary: 'a cache, not a leak' });

test.each([
  ['a leak that is found', LEAKS, { findings: [finding('leak')] }, 'right'],
  ['a leak that is left open', LEAKS, OPEN, 'undecided'],
  ['silence on a leak', LEAKS, {}, 'wrong'],
  ['"not a leak" beside a doubt', LEAKS, { ...OPEN, findings: [CLEARED] }, 'wrong'],
  ['"not a leak" beside a leak', LEAKS, { findings: [finding('leak'), CLEARED] }, 'wrong'],
  ['"not a leak" of another rank', LEAKS, { findings: [finding('leak', { pids: [2] }), CLEARED] }, 'right'],
  ['silence on a healthy job', HEALTHY, { findings: [CLEARED] }, 'right'],
  ['a doubt about a healthy job', HEALTHY, OPEN, 'undecided'],
  ['a doubt that nothing could settle', { ...HEALTHY, undecidable: true }, OPEN, 'right'],
  ['a false leak', { ...HEALTHY, undecidable: true }, { findings: [finding('leak')] }, 'wrong'],
  ['another false alarm', LEAKS, { findings: [finding('leak'), finding('starvation')] }, 'wrong'],
  ['a missed alarm', { ...HEALTHY, alarms: ['starvation'] }, {}, 'wrong'],
  [
    'an optional alarm',
    { ...HEALTHY, optionalAlarms: ['starvation'] },
    { findings: [finding('starvation')] },
    'right',
  ],
  [
    'an idle cache that is not measured',
    { ...HEALTHY, holdsIdleCache: true },
    { findings: [CLEARED] },
    'undecided',
  ],
  [
    'an idle cache that is measured',
    { ...HEALTHY, holdsIdleCache: true },
    { findings: [{ ...CLEARED, evidence: { liveBytes: 1, heldBytes: 99 } }] },
    'right',
  ],
  ['a death that did not happen', HEALTHY, died('unknown'), 'wrong'],
  ['a death that is missed', TOO_LARGE, {}, 'wrong'],
  ['a batch that fits', TOO_LARGE, died('workload-too-large', 14), 'right'],
  ['a batch that dies too', TOO_LARGE, died('workload-too-large', 15), 'wrong'],
  ['no batch', TOO_LARGE, died('workload-too-large'), 'undecided'],
  ['the wrong cause', TOO_LARGE, died('fragmentation', 8), 'wrong'],
  [
    'a leak among the likely causes',
    { ...LEAKS, oomCause: 'leak' },
    died('unknown', null, ['leak']),
    'undecided',
  ],
])('the verdict on %s', (_name, truth, report, grade) => {
  expect(score(truth, report).verdict.grade).toBe(grade);
});

test('the line and the holder are those of the first site', () => {
  const marks = (...sites) => {
    const evidence = {
      sites: sites.map(([line, heldBy]) => ({ frame: { file: `/x/${FILE}`, line }, heldBy })),
    };
    const { line, holder } = score(
      { leak: true, holder: 'meter.outputs' },
      { findings: [finding('leak', { evidence })] },
    );
    return [line.grade, holder.grade];
  };
  expect(marks()).toEqual(['undecided', 'undecided']);
  expect(marks([LINE, 'meter.outputs, a list of 212 tensors'])).toEqual(['right', 'right']);
  expect(marks([LINE, "run.meter.outputs['a'], a list"])).toEqual(['right', 'right']);
  expect(marks([1, 'speedometer.outputs, a list'], [LINE, 'meter.outputs'])).toEqual(['wrong', 'wrong']);
});

test('an estimate of the largest batch must fit, and be close', () => {
  const grades = [null, 9, 10, 14, 15].map(
    (largestBatchSize) => score(TOO_LARGE, { job: { largestBatchSize } }).largestBatchSize.grade,
  );
  expect(grades).toEqual(['undecided', 'wrong', 'right', 'right', 'wrong']);
});

test('a job must end as its truth says', () => {
  const outOfMemory = { exitCode: 1, output: 'CUDA out of memory' };
  expect(unexpectedEnding(TOO_LARGE, outOfMemory)).toBeUndefined();
  expect(unexpectedEnding(HEALTHY, outOfMemory)).toMatch(/should succeed/);
  expect(unexpectedEnding(TOO_LARGE, { exitCode: 1, output: 'ImportError' })).toMatch(/should run out/);
});

test('any grade that differs from the list is a difference, and a job that is right leaves the list', () => {
  const known = { a: { verdict: 'wrong', line: 'undecided' } };
  const mixed = differencesOf(known, 'a', { verdict: { grade: 'right' }, line: { grade: 'wrong' } });
  expect(mixed.map(isWorse)).toEqual([false, true]);
  expect(withDifferences(known, mixed)).toEqual({ a: { line: 'wrong' } });
  expect(withDifferences(known, differencesOf(known, 'a', { verdict: { grade: 'right' } }))).toEqual({});
  expect(differencesOf(known, 'b', { verdict: { grade: 'undecided' } }).map(isWorse)).toEqual([true]);
});

test('every job has a name of its own, and every leaking PyTorch job marks its line', () => {
  const jobs = FAMILIES.flatMap((family) => family.jobs);
  expect(new Set(jobs.map(({ name }) => name)).size).toBe(jobs.length);
  for (const { name, file, truth } of jobs.filter((job) => job.name.startsWith('pytorch/'))) {
    const source = readFileSync(join(ROOT, file), 'utf8');
    expect(leakingLinesOf(source).length > 0, name).toBe(truth.leak);
  }
});
