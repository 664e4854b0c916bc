import fc from 'fast-check';
import { expect, test } from 'vitest';
import { contradictionsIn } from '../../../bench/accuracy/contradictions.js';
import { synthesize } from '../../../bench/accuracy/synthetic.js';
import { analyze } from '../../../lib/index.js';
import { GIB, MIB } from '../../../lib/model/units.js';
import { cardOf, soloCard } from './memory-runs.js';

/** A stretch of a job's life: it jumps to a level, grows from there under swings, and works for a share of each period. */
const stretch = fc.record({
  seconds: fc.integer({ min: 5, max: 150 }),
  jumpMib: fc.constantFrom(0, 0, 300, 1500, 6000, -1500, -20_000),
  mibPerSecond: fc.constantFrom(0, 0, 0, 2, 40),
  swingMib: fc.constantFrom(0, 0, 0, 2000),
  workShare: fc.constantFrom(0, 0.3, 1, 1),
  newProcess: fc.constantFrom(false, false, false, true),
});

test('no report on any sequence of growth, rest, clean-up and exit contradicts itself or its tables', async () => {
  const views = fc.constantFrom('processes', 'card', 'windows');
  await fc.assert(
    fc.asyncProperty(fc.array(stretch, { minLength: 1, maxLength: 5 }), views, async (stretches, view) => {
      let [mib, pid] = [1000, 7];
      const rows = stretches.flatMap(
        ({ seconds, jumpMib, mibPerSecond, swingMib, workShare, newProcess }) => {
          mib = Math.max(300, mib + jumpMib);
          if (newProcess) pid++;
          return Array.from({ length: seconds }, (_, t) => ({
            pid,
            memoryBytes: Math.min(23.9 * GIB, MIB * ((mib += mibPerSecond) + (t % 7 < 3 ? swingMib : 0))),
            utilizationPercent: t % 10 < 10 * workShare ? 90 : 0,
          }));
        },
      );
      const batch = synthesize({ seconds: rows.length - 1, cards: [cardOf((t) => [rows[t]], { view })] });
      expect(contradictionsIn(await analyze([batch]), [batch])).toEqual([]);
    }),
    { seed: 1, numRuns: 150 },
  );
});

test('a cache beside an undecided leak is seen as a contradiction', async () => {
  const batch = synthesize({ seconds: 60, cards: [soloCard((t) => (t < 2 ? null : 4 * GIB))] });
  const report = await analyze([batch]);
  const undecided = [{ code: 'leak', message: 'Still growing.', devices: [0], pids: [7] }];
  expect(contradictionsIn({ ...report, undecided }, [batch])).toEqual([
    expect.stringContaining('beside a leak'),
  ]);
});
