import fc from 'fast-check';
import { expect, test } from 'vitest';
import { unknownDevice } from '../../../lib/model/device.js';
import { reportOf } from './summarise.js';

const COLUMNS = [
  'memoryUsedBytes',
  'peakMemoryBytes',
  'utilizationPercent',
  'powerWatts',
  'energyJoules',
  'clockReasons',
];
const device = fc.integer({ min: 0, max: 1 });
const value = fc.oneof(
  { weight: 6, arbitrary: fc.double({ min: 0, max: 500, noNaN: true }) },
  fc.constantFrom(NaN, -0, Infinity),
);
const sample = fc.record({
  pid: fc.integer({ min: 1, max: 4 }),
  name: fc.constant('job'),
  parentPid: fc.constantFrom(null, 1),
  startMs: fc.constantFrom(null, 0, 50_000),
  memoryBytes: fc.option(fc.nat(2 ** 30)),
  utilizationPercent: fc.constant(null),
  cpuPercent: fc.constant(null),
});

/** Anything that a batch can hold, with how long after the last it comes and whether a new batch begins. */
const item = fc.record({
  afterMs: fc.constantFrom(0, 0, 0.3, 70, 1000),
  cut: fc.boolean(),
  content: fc.oneof(
    { weight: 4, arbitrary: fc.record({ row: fc.array(value, { minLength: 12, maxLength: 12 }) }) },
    fc.record({ processes: fc.record({ device, list: fc.option(fc.array(sample, { maxLength: 3 })) }) }),
    fc.record({
      events: fc.oneof(
        fc.record({ device: fc.option(device), kind: fc.constant('gap'), value: fc.constant(900) }),
        fc.record({ device, kind: fc.constant('status'), value: fc.constantFrom('ok', 'lost') }),
      ),
    }),
    fc.record({
      marks: fc.record({
        kind: fc.constantFrom('phase', 'phase', 'step'),
        name: fc.constantFrom('a', 'b', ''),
        value: fc.constantFrom(null, null, 1, -1),
        device: fc.constant(null),
        pid: fc.constantFrom(null, 2),
      }),
    }),
  ),
});

function batchOf(items) {
  const rows = items.filter(({ content }) => content.row);
  const of = (key) =>
    items.flatMap(({ timeMs, content }) => (content[key] ? [{ timeMs, ...content[key] }] : []));
  const columns = (index) =>
    COLUMNS.map((name, place) => [
      name,
      Float64Array.from(rows, ({ content }) => content.row[6 * index + place]),
    ]);
  return {
    timeMs: Float64Array.from(rows, ({ timeMs }) => timeMs),
    devices: [0, 1].map((index) => ({
      ...unknownDevice(index),
      status: 'ok',
      unavailable: {},
      readEveryMs: {},
      // A source may leave out a column that it has nothing for.
      ...Object.fromEntries(columns(index).filter(([, column]) => !column.every(Number.isNaN))),
    })),
    processes: of('processes'),
    events: of('events'),
    marks: of('marks'),
    subjectPids: [1],
    dropped: 0,
    warnings: [],
    simulated: false,
  };
}

const RANKS = ['events', 'row', 'processes', 'marks'];
const rankOf = ({ content }) => RANKS.findIndex((key) => key in content);

test('a report is plain JSON, and the same however its data is cut into batches', () => {
  fc.assert(
    fc.property(fc.array(item, { maxLength: 60, size: 'max' }), (drawn) => {
      let timeMs = 1e12;
      const items = drawn
        .map((entry) => ({ ...entry, timeMs: (timeMs += entry.afterMs) }))
        .sort((a, b) => a.timeMs - b.timeMs || rankOf(a) - rankOf(b));
      const parts = [[]];
      for (const entry of items) {
        if (entry.cut) parts.push([]);
        parts.at(-1).push(entry);
      }
      const whole = reportOf(batchOf(items));
      expect(reportOf(parts.map(batchOf))).toStrictEqual(whole);
      expect(JSON.parse(JSON.stringify(whole))).toStrictEqual(whole);
    }),
    { seed: 1, numRuns: 300 },
  );
});
