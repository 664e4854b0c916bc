import { describe, expect, test } from 'vitest';
import { Judge } from './judge.js';
import { listedPid, memoryOf } from './references.js';
import { slowdownPercent } from './statistics.js';
import { judgeSlowdown } from './steps/overhead.js';

function outcomes(use, simulated = false) {
  const entries = [];
  use(new Judge((entry) => entries.push(entry), simulated));
  return entries.flatMap(({ check }) => check?.outcome ?? []);
}

test.each([
  ['within the tolerance', 102, 100, 0, 'passed'],
  ['beyond it', 103, 100, 0, 'failed'],
  ['beyond it, by what the reference moved', 110, 100, 8, 'not-shown'],
  ['beyond even that', 111, 100, 8, 'failed'],
  ['missing where the reference has one', null, 0, 8, 'failed'],
  ['NaN where the reference has one', NaN, 0, 8, 'failed'],
  ['with no reference', 100, null, 0, 'not-shown'],
  ['missing on both sides', NaN, NaN, -Infinity, 'not-shown'],
])('a value %s', (_, value, truth, unsteadiness, outcome) => {
  const target = { truth, tolerance: 2, unit: 'W', unsteadiness };
  expect(outcomes((judge) => judge.near('power', value, target))).toEqual([outcome]);
});

describe('throughput', () => {
  const rounds = (lossPercent, noisePercent) =>
    Array.from({ length: 12 }, (_, round) => {
      // A card that warms up and slows by far more than the target.
      const bare = 100 - round;
      const loss = lossPercent + (round % 2 ? noisePercent : -noisePercent);
      const run = { stepsPerSecond: bare * (1 - loss / 100), ticksPerSecond: 10 };
      return { none: { stepsPerSecond: bare, ticksPerSecond: 0 }, defaults: run, '1 kHz': run };
    });

  test("has Student's interval", () => {
    // Losses of 1 to 6: a standard error of 0.7638, and t is 2.571 at five degrees of freedom.
    const { estimate, low, high } = slowdownPercent([1, 2, 3, 4, 5, 6].map((loss) => [100, 100 - loss]));
    expect(estimate).toBeCloseTo(3.5);
    expect(low).toBeCloseTo(3.5 - 1.963, 1);
    expect(high).toBeCloseTo(3.5 + 1.963, 1);
  });

  test.each([
    [0.1, 0.2, 'passed'],
    [1, 0.2, 'failed'],
    [0.1, 2, 'not-shown'],
    [1, 2, 'not-shown'],
  ])('%f% slower, give or take %f, is %s', (loss, noise, outcome) => {
    expect(outcomes((judge) => judgeSlowdown(judge, rounds(loss, noise), 0.5))).toEqual([outcome]);
  });

  test.each([0.1, 1])('%f% slower is neither passed nor failed in a rehearsal', (loss) => {
    expect(outcomes((judge) => judgeSlowdown(judge, rounds(loss, 0.2), 0.5), true)).toEqual([]);
  });
});

test("a workload is found under the host's PID only when it is the one newcomer", () => {
  const listing = (...pids) => ({ processes: pids.map((pid) => ({ pid, memoryBytes: 0 })) });
  expect(listedPid(7, listing(1), listing(1, 900, 7))).toBe(7);
  expect(listedPid(7, listing(1), listing(1, 900))).toBe(900);
  expect(listedPid(7, listing(7), listing(7, 900))).toBe(900);
  expect(listedPid(7, listing(1), listing(1, 900, 901))).toBeUndefined();
  expect(memoryOf(listing(7), 7)).toBeNull();
});
