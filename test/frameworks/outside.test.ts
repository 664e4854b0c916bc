import { expect, test } from 'vitest';
import { GIB, MIB } from '../../lib/model/units.js';
import { jobCard, reportOfRun } from '../verdicts/runs.js';
import { scoreFromOutside } from './outside.js';

const faultsOf = async (truth, bytes) =>
  scoreFromOutside(
    { file: 'job.py', truth },
    await reportOfRun({ seconds: 120, intervalMs: 1000, cards: [jobCard(bytes)] }),
  ).faults;
const level = () => 2 * GIB;
const rising = (t) => GIB + 50 * MIB * t;

test('a wrong all-clear and a confirmed alarm on a healthy job are faults, and right answers are none', async () => {
  expect(await faultsOf({ leak: true }, level)).toEqual([
    'an all-clear, though it leaks',
    'its leak is called a cache',
  ]);
  expect(await faultsOf({ leak: false, alarms: ['starvation'] }, level)).toEqual([
    'silence about starvation',
  ]);
  expect(await faultsOf({ leak: false }, rising)).toEqual(['a confirmed alarm of leak on a healthy job']);
  expect(await faultsOf({ leak: true }, rising)).toEqual([]);
  expect(await faultsOf({ leak: false }, level)).toEqual([]);
});
