import fc from 'fast-check';
import { expect, test } from 'vitest';
import { memoryCases } from '../../../bench/accuracy/memory/index.js';
import { Random } from '../../../bench/accuracy/random.js';
import { detect } from '../../../bench/accuracy/detect.js';
import { cutAt, START_MS } from '../../../bench/accuracy/synthetic.js';
import { Analysis } from '../../../lib/analysis/analysis.js';

const families = memoryCases.filter(({ name }) => !name.includes('real log'));
const anyRun = fc
  .tuple(fc.constantFrom(...families), fc.nat())
  .map(([family, seed]) => family.build(new Random(seed), new Map()).batch);
const secondsOf = (batch) => (batch.timeMs.at(-1) - START_MS) / 1000;

test('events, ids and notes do not depend on how samples are cut, or on being asked along the way', () => {
  const shares = fc.array(fc.double({ min: 0, max: 1, noNaN: true }), { maxLength: 40, size: 'max' });
  fc.assert(
    fc.property(anyRun, shares, (batch, cuts) => {
      const engine = new Analysis();
      const events = cutAt(
        batch,
        cuts.map((share) => share * secondsOf(batch)),
      ).flatMap((part) => {
        engine.verdicts();
        return engine.push(part);
      });
      events.push(...engine.finish());
      expect({
        events,
        findings: engine.verdicts().findings,
        undecided: engine.verdicts().undecided,
      }).toEqual(detect(batch));
    }),
    { seed: 1, numRuns: 80 },
  );
});

test('a cut may fall between a row and the list of the same moment', () => {
  const { batch } = families
    .find(({ name }) => name === "other ranks' contexts on GPU 0")
    .build(new Random(3), new Map());
  const parts = cutAt(
    batch,
    Array.from(batch.timeMs, (ms) => (ms - START_MS) / 1000),
  ).flatMap((part) => [
    { ...part, processes: [] },
    { ...part, timeMs: new Float64Array(), devices: [] },
  ]);
  expect(detect(batch).findings).not.toEqual([]);
  expect(detect(parts)).toEqual(detect(batch));
});

test('with unknown readings anywhere, each finding is plain JSON, opens once and ends at most once', () => {
  fc.assert(
    fc.property(anyRun, fc.nat(), (batch, seed) => {
      const random = new Random(seed);
      const share = random.pick([0, 0.05, 0.5]);
      for (const device of batch.devices) {
        if (random.chance(0.2)) device.memoryTotalBytes = null;
        for (const metric of ['memoryUsedBytes', 'utilizationPercent']) {
          device[metric] = device[metric].map((value) => (random.chance(share) ? NaN : value));
        }
      }
      for (const entry of batch.processes) if (random.chance(share)) entry.list = null;

      const { events, findings, undecided } = detect(batch);
      expect(JSON.parse(JSON.stringify(findings))).toStrictEqual(findings);
      expect(
        JSON.stringify([events, undecided]).match(/.{0,80}(NaN|Infinity|undefined|threw).{0,80}/)?.[0],
      ).toBeUndefined();
      for (const id of new Set(events.map(({ finding }) => finding.id))) {
        const life = events.filter(({ finding }) => finding.id === id).map(({ type }) => type);
        expect(life.join(' ')).toMatch(/^opened( updated)*( closed| withdrawn)?$/);
      }
    }),
    { seed: 2, numRuns: 150 },
  );
});
