import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SizeSearch } from '../../lib/analysis/size-search.js';
import { GiB, MiB } from '../profiler/machines.js';

const ROOM = 24 * GiB;
const RANGE = { min: 1, max: 65_536, step: 1 };

/** The sizes that are tried on a job that needs `needOf` and is seen to take `peakOf`. */
function search(needOf, { peakOf = needOf, range = RANGE } = {}) {
  const sizes = new SizeSearch(range);
  const tried: number[] = [];
  for (let size = sizes.next(); size !== undefined; size = sizes.next()) {
    tried.push(size);
    const unknown = { peakLiveBytes: null, peakReservedBytes: null, predictedSize: null };
    const peakBytes = Math.ceil(peakOf(size) / (2 * MiB)) * 2 * MiB;
    sizes.add({ size, passed: needOf(size) <= ROOM, peakBytes, roomBytes: ROOM, ...unknown });
  }
  return { largest: sizes.largestPassed, tried };
}

function expectLargest({ largest }, needOf, step = 1) {
  if (largest !== undefined) expect(needOf(largest)).toBeLessThanOrEqual(ROOM);
  expect(needOf((largest ?? 0) + step)).toBeGreaterThan(ROOM);
}

const jobs = fc.record({
  fixed: fc.integer({ min: 300, max: 26_000 }).map((count) => count * MiB),
  each: fc.integer({ min: 20_000, max: 3_000_000 }).map((count) => count * 1024),
});

test('a job whose memory rises in a line takes at most six trials', () => {
  const property = fc.property(jobs, ({ fixed, each }) => {
    const needOf = (size) => fixed + size * each;
    const found = search(needOf);
    expectLargest(found, needOf);
    expect(found.tried.length).toBeLessThanOrEqual(6);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test.each([
  ['rises faster than the size', ({ fixed, each }) => [(size) => fixed + size ** 2 * each]],
  ['is hidden in a pool', ({ fixed, each }) => [(size) => fixed + size * each, () => 23 * GiB]],
  [
    'has a spike that no reading sees',
    ({ fixed, each }) => [(size) => fixed + size * each, (size) => fixed + (size * each) / 3],
  ],
])('a job whose memory %s costs at most about twice a search by halves', (_, shape) => {
  const property = fc.property(jobs, (job) => {
    const [needOf, peakOf] = shape(job);
    const found = search(needOf, { peakOf });
    expectLargest(found, needOf);
    expect(found.tried.length).toBeLessThanOrEqual(2 * Math.log2(found.largest ?? 1) + 6);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('only multiples within the range are tried', () => {
  const needOf = (size) => GiB + size * 100 * MiB;
  const found = search(needOf, { range: { min: 20, max: 9999, step: 16 } });
  expectLargest(found, needOf, 16);
  expect(found.tried.filter((size) => size % 16 !== 0 || size < 20)).toEqual([]);
  expect(search(needOf, { range: { ...RANGE, max: 50 } }).largest).toBe(50);
});
