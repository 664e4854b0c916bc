import fc from 'fast-check';
import { expect, test } from 'vitest';
import { judgeGrowth } from '../../lib/analysis/series/growth.js';

const MiB = 2 ** 20;
const series = (mibAt: (iteration: number) => number, iterations = 50) =>
  Array.from({ length: iterations + 1 }, (_, iteration) => (900 + mibAt(iteration)) * MiB);
const stepsAt =
  (...steps: number[]) =>
  (at: number) =>
    20 * steps.filter((step) => at >= step).length;

test.each([
  ['a ramp', (at) => 2 * at, 2],
  ['a ramp that shows in blocks', (at) => 20 * Math.floor((2 * at) / 20), 2],
  ['a ramp under a sawtooth', (at) => 2 * at + 5 * (at % 5), 2],
  ['a ramp with one stray reading', (at) => 2 * at + (at === 20 ? 200 : 0), 2],
  ['a ramp that starts late', (at) => 2 * Math.max(0, at - 25), 2],
  ['a ramp after a long warm-up', (at) => 300 * Math.min(at, 10) + 2 * at, 2],
])('%s is rising, at its rate', (_, mibAt, rate) => {
  const { shape, bytesPerIteration } = judgeGrowth(series(mibAt), 0);
  expect(shape).toBe('rising');
  expect(Math.abs(bytesPerIteration / MiB / rate - 1)).toBeLessThan(0.1);
});

test.each([
  ['a flat run', () => 0],
  ['a long warm-up', (at) => 30 * Math.min(at, 15)],
  ['a cache that fills early', stepsAt(1, 3, 8)],
  ['a sawtooth', (at) => 10 * (at % 8)],
  ['a sawtooth after a warm-up', (at) => 300 * Math.min(at, 10) + 10 * (at % 4)],
  ['a ramp that is freed for good', (at) => (at < 30 ? 4 * at : 0)],
  ['a fall', (at) => -at],
])('%s is level', (_, mibAt) => {
  expect(judgeGrowth(series(mibAt), 0).shape).toBe('level');
});

test.each([
  ['ever rarer steps', stepsAt(1, 2, 4, 8, 16, 32)],
  ['two late steps', stepsAt(22, 44)],
  ['a step at the very end', stepsAt(50)],
  ['a ramp that goes on after one release', (at) => 4 * (at % 30)],
  ['the same under jitter', (at) => 4 * (at % 30) + 6 * (at % 2)],
  ['a ramp that is released just before the end', (at) => 4 * (at % 48)],
  ['a ramp that has only just stopped', (at) => 10 * Math.min(at, 40)],
])('%s is unclear', (_, mibAt) => {
  expect(judgeGrowth(series(mibAt), 0).shape).toBe('unclear');
});

test('a perfect line has no uncertainty, and a tolerance accepts it', () => {
  const line = series((at) => at);
  expect(judgeGrowth(line, 0)).toEqual({
    shape: 'rising',
    bytesPerIteration: MiB,
    uncertaintyBytesPerIteration: 0,
  });
  expect(judgeGrowth(line, MiB).shape).toBe('level');
  expect(judgeGrowth(line, MiB - 1).shape).toBe('rising');
});

test('a sawtooth that falls within the run is never a leak, whatever its period and phase', () => {
  for (let period = 2; period <= 45; period++) {
    for (let phase = 0; phase < period; phase++) {
      expect(
        judgeGrowth(
          series((at) => (at + phase) % period),
          0,
        ).shape,
        `${period} ${phase}`,
      ).not.toBe('rising');
    }
  }
});

test('noise is never a leak, and never hides one that outgrows it', () => {
  const noise = fc.array(fc.integer({ min: 0, max: 20 }), { minLength: 51, maxLength: 51 });
  const property = fc.property(noise, (offsets) => {
    expect(
      judgeGrowth(
        series((at) => offsets[at]),
        0,
      ).shape,
    ).not.toBe('rising');
    const leak = judgeGrowth(
      series((at) => offsets[at] + 2 * at),
      0,
    );
    expect(leak.shape).toBe('rising');
    expect(Math.abs(leak.bytesPerIteration - 2 * MiB)).toBeLessThanOrEqual(leak.uncertaintyBytesPerIteration);
  });
  fc.assert(property, { seed: 6, numRuns: 300 });
});
