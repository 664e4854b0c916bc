import { setImmediate } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { aboutJobAlone, checkOf, reasonForDoubt, withFairAlarms } from './jobs/grade.js';
import { inOrderOfValue, jobsAtOnce, planJob, runInTurn } from './jobs/plan.js';
import { GIB, MIB } from './units.js';

const LARGE = { freeBytes: 79 * GIB, isInUse: false, listsOurPids: true, exclusive: false };
const DESKTOP = { ...LARGE, freeBytes: 6 * GIB, isInUse: true };

const job = (name, truth = {}, rest = {}) => ({
  name,
  file: 'job.py',
  backend: 'cuda',
  truth: { leak: false, ...truth },
  ...rest,
});
const healthy = job('healthy');
const tooLarge = job('too-large', { oomCause: 'workload-too-large' }, { hardware: { memoryBytes: 4 * GIB } });
const crowded = job('crowded', { oomCause: 'other-process' }, { hardware: { neighbourBytes: 6 * GIB } });
const starved = job('starved', { alarms: ['starvation'] });

describe('a plan', () => {
  test("limits the pool to what the suite's card leaves it", () => {
    expect(planJob(tooLarge, LARGE)).toMatchObject({
      poolBytes: (4096 - 64 - 300) * MIB,
      needsCardAlone: true,
    });
    expect(planJob(healthy, LARGE)).toMatchObject({
      poolBytes: (8192 - 128 - 300) * MIB,
      needsCardAlone: false,
    });
    expect(planJob(healthy, DESKTOP)).toMatchObject({ poolBytes: 5 * GIB });
  });

  test('has a neighbour fill the card only where it is to blame', () => {
    const blamed = planJob(crowded, LARGE);
    expect(blamed.neighbour).toEqual({ leavesBytes: (2048 - 128) * MIB });
    expect(blamed.poolBytes).toBeGreaterThan(LARGE.freeBytes);
    expect(planJob({ ...crowded, truth: { leak: false } }, LARGE).neighbour).toEqual({ holdsBytes: 6 * GIB });
  });

  test('slows every job but a starved one, and excuses only the alarms that this makes true', () => {
    const excused = (each, hasCompany) =>
      withFairAlarms(planJob(each, LARGE), hasCompany).truth.optionalAlarms;
    expect(planJob(starved, LARGE)).toMatchObject({ pauseMs: 0, needsCardAlone: true });
    expect(excused(starved, false)).toEqual(['power-limit', 'thermal-limit', 'device-fault']);
    expect(excused(healthy, false)).toContain('starvation');
    expect(excused(healthy, true)).toContain('other-process');
  });

  test.for([
    ['one card', job('ranks', {}, { hardware: { cards: 2 } }), LARGE],
    ['too little room', job('dies', { oomCause: 'leak' }), DESKTOP],
    ['one process at a time', crowded, { ...LARGE, exclusive: true }],
    ['other users', crowded, { ...LARGE, isInUse: true }],
  ])('leaves a job out for %s', ([reason, each, card]) => {
    expect(planJob(each, card).reason).toContain(reason);
  });
});

test('jobs share a card only as far as its memory, its PIDs and the cores allow', () => {
  expect(jobsAtOnce(LARGE, 16)).toBe(7);
  expect(jobsAtOnce(LARGE, 2)).toBe(2);
  for (const card of [DESKTOP, { ...LARGE, listsOurPids: false }, { ...LARGE, exclusive: true }]) {
    expect(jobsAtOnce(card, 16)).toBe(1);
  }
});

test('one job of each kind comes before a second of any', () => {
  const jobs = [
    job('cpu', {}, { backend: 'cpu' }),
    job('other mode', { leak: true }, { fullRoundOnly: true }),
    tooLarge,
    healthy,
    job('healthy too'),
    job('leaking', { leak: true }),
  ];
  const order = inOrderOfValue(jobs.map((each) => planJob(each, LARGE))).map((plan) => plan.job.name);
  expect(order).toEqual(['healthy', 'leaking', 'too-large', 'healthy too', 'other mode', 'cpu']);
});

test('a job that needs the card alone has it', async () => {
  const plans = [...'abcXdYZe'].map((name) => ({ name, needsCardAlone: /[A-Z]/.test(name) }));
  const running = new Set();
  const together = [];
  await runInTurn(plans, 2, async ({ name }) => {
    together.push([...running.add(name)].join(''));
    await setImmediate();
    running.delete(name);
  });
  expect(together).toEqual(['a', 'ab', 'bc', 'X', 'd', 'Y', 'Z', 'e']);
  expect(running.size).toBe(0);
});

test.for([
  ['right', undefined, true, 'passed'],
  ['right', 'wrong', true, 'passed'],
  ['wrong', 'wrong', true, 'known'],
  ['undecided', 'wrong', true, 'known'],
  ['wrong', 'undecided', true, 'failed'],
  ['undecided', undefined, true, 'failed'],
  ['undecided', undefined, false, 'not-shown'],
  ['wrong', undefined, false, 'failed'],
])(
  'a verdict that is %s, listed as %s, with PIDs shown %s, is %s',
  ([grade, listed, listsOurPids, outcome]) => {
    const score = { verdict: { grade, reason: '' } };
    const doubt = reasonForDoubt(planJob(healthy, LARGE), { ...LARGE, listsOurPids });
    expect(checkOf('job', score, { job: { verdict: listed } }, doubt).outcome).toBe(outcome);
  },
);

test('a limit on the pool excuses a doubt, but a neighbour that fills the card does not', () => {
  expect(reasonForDoubt(planJob(tooLarge, LARGE), LARGE)).toContain('a limit');
  expect(reasonForDoubt(planJob(crowded, LARGE), LARGE)).toBeUndefined();
});

test("another job's leak is not scored as this one's", () => {
  const processes = [
    { pid: 1, subject: true },
    { pid: 2, subject: false },
  ];
  const said = [[1], [2], [1, 2], []].map((pids) => ({ code: 'leak', pids }));
  const kept = [said[0], said[2], said[3]];
  expect(aboutJobAlone({ processes, findings: said, undecided: said })).toEqual({
    processes,
    findings: kept,
    undecided: kept,
  });
});
