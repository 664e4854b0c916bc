import { describe, expect, test } from 'vitest';
import { synthesize } from '../../../bench/accuracy/synthetic.js';
import { Analysis } from '../../../lib/analysis/analysis.js';
import { CLOCK_REASONS } from '../../../lib/model/metrics.js';
import { note } from '../../../lib/model/note.js';
import { codes, reportOf, START_MS, summarise } from './summarise.js';

describe("a card's figures", () => {
  test('memory counts the peaks between ticks, and a missing metric is null', () => {
    const used = [100, 400, 300, 150];
    const at = (second) => ({
      memoryUsedBytes: used[second],
      peakMemoryBytes: second === 2 ? 900 : used[second],
    });
    const report = summarise({ seconds: 3, cards: [{ at }] });
    expect(report).toMatchObject({ startMs: START_MS, durationMs: 3000, simulated: true, warnings: [] });
    expect(report.devices[0]).toMatchObject({
      peakMemoryBytes: 900,
      baselineMemoryBytes: 100,
      peakAboveBaselineBytes: 800,
      retainedBytes: 50,
      samples: 4,
      subject: null,
      meanUtilizationPercent: null,
      peakPowerWatts: null,
      energyJoules: null,
      energySource: null,
    });
  });

  test('means are weighted by time', () => {
    const batch = synthesize({
      seconds: 3,
      cards: [{ at: (second) => ({ utilizationPercent: second < 2 ? 100 : 0 }) }],
    });
    batch.timeMs.set([0, 1000, 1000, 10_000]);
    expect(reportOf(batch).devices[0].meanUtilizationPercent).toBe(10);
  });

  test('a gap is not a long sample, though the energy counter runs through it', () => {
    const power = (second) => ({ powerWatts: second <= 10 ? 300 : 100 });
    const report = summarise({
      seconds: 1020,
      events: [{ seconds: 1010, value: 1_000_000 }],
      cards: [{ at: power }, { at: (second) => ({ ...power(second), energyJoules: 50 * second }) }],
    });
    expect(report.devices[0]).toMatchObject({
      meanPowerWatts: 200,
      energyJoules: 4000,
      energySource: 'integrated',
    });
    expect(report.devices[1]).toMatchObject({ energyJoules: 51_000, energySource: 'counter' });
    expect(codes(report.disturbances)).toEqual(['gap']);
  });

  test('a reset of the counter is bridged, and a stuck counter is passed over', () => {
    const counters = [(second) => (second < 5 ? 1e6 + 200 * second : 200 * (second - 5)), () => 7];
    const cards = counters.map((joules) => ({
      at: (second) => ({ powerWatts: 200, energyJoules: joules(second) }),
    }));
    expect(summarise({ seconds: 10, cards }).devices).toMatchObject([
      { energyJoules: 2000, energySource: 'counter' },
      { energyJoules: 2000, energySource: 'integrated' },
    ]);
  });

  test.each([
    { seconds: 0.05, powerSource: 'instant', counter: true, source: 'integrated', warned: true },
    { seconds: 0.5, powerSource: 'instant', counter: false, source: 'integrated', warned: false },
    { seconds: 0.5, powerSource: 'average', counter: false, source: 'integrated', warned: true },
    { seconds: 0.5, powerSource: 'average', counter: true, source: 'counter', warned: false },
  ])('a short window: %o', ({ seconds, powerSource, counter, source, warned }) => {
    const at = (second) => ({
      powerWatts: 200,
      energyJoules: counter ? 20 * Math.floor(10 * second + 0.6) : undefined,
    });
    const report = summarise({ seconds, intervalMs: 10, cards: [{ powerSource, at }] });
    expect(report.devices[0].energySource).toBe(source);
    expect(report.devices[0].energyJoules).toBeCloseTo(200 * seconds);
    expect(codes(report.warnings)).toEqual(warned ? ['short-window'] : []);
  });

  test('what a lost card retained is unknown', () => {
    const report = summarise({
      seconds: 9,
      events: [{ seconds: 5, device: 0, kind: 'status', value: 'lost' }],
      cards: [
        {
          at: (second) => ({ memoryUsedBytes: second < 5 ? second : NaN, powerWatts: second < 5 ? 80 : NaN }),
        },
      ],
    });
    expect(report.devices[0]).toMatchObject({
      peakMemoryBytes: 4,
      retainedBytes: null,
      meanPowerWatts: 80,
      samples: 5,
    });
    expect(report.disturbances).toMatchObject([{ code: 'device-fault', devices: [0] }]);
  });
});

test('throttling and dropped ticks make a run dirty, and a moment at the cap does not', () => {
  const flagged = (reason, seconds) => ({
    at: (second) => ({ clockReasons: second < seconds ? CLOCK_REASONS[reason] : 0 }),
  });
  const cards = [
    flagged('power-cap', 1),
    flagged('power-cap', 50),
    flagged('power-brake', 1),
    flagged('idle', 99),
  ];
  const report = reportOf({ ...synthesize({ seconds: 99, cards }), dropped: 3 });
  expect(report.disturbances).toMatchObject([
    { code: 'throttling', devices: [1], message: expect.stringContaining('50%') },
    { code: 'throttling', devices: [2], message: expect.stringContaining('power-brake') },
    { code: 'dropped-ticks' },
  ]);
  expect(codes(report.warnings)).toEqual(['dropped-ticks']);
});

test('repeated warnings are merged, and a flood is bounded', () => {
  const warnings = [note('twice', 'Same.', [1]), note('twice', 'Same.', [0])];
  for (let line = 0; line < 500; line++) warnings.push(note('bad-line', `Line ${line}.`));
  const report = reportOf({ ...synthesize({ seconds: 0, cards: [] }), warnings });
  expect(report.warnings[0]).toEqual(note('twice', 'Same.', [0, 1]));
  expect(report.warnings).toHaveLength(22);
  expect(report.warnings.at(-1).message).toContain('480');
});

test('no data gives an empty report, and finishing twice the same one', () => {
  const analysis = new Analysis();
  const report = analysis.report();
  expect(report).toMatchObject({ startMs: 0, durationMs: 0, devices: [], findings: [], oom: null });
  expect(analysis.push(synthesize({ seconds: 1, cards: [{ at: () => ({ powerWatts: 1 }) }] }))).toEqual([]);
  expect(analysis.report()).toBe(report);
});
