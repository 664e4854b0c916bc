import { expect, test } from 'vitest';
import { MOST_OPEN_PHASES } from '../../../lib/analysis/state/phases.js';
import { MAX_PHASES } from '../../../lib/analysis/report/phase-table.js';
import { codes, phase, START_MS, summarise } from './summarise.js';

const steady = { at: (second) => ({ memoryUsedBytes: second, powerWatts: 100 }) };
const spans = (report) =>
  report.phases.map(({ name, startMs, durationMs }) => [
    name,
    (startMs - START_MS) / 1000,
    durationMs / 1000,
  ]);

test("the row and the lists at an edge end one phase and are the next one's baseline", () => {
  const used = [10, 20, 30, 25, 40];
  const at = (second) => ({
    memoryUsedBytes: used[second],
    peakMemoryBytes: second === 2 ? 99 : used[second],
    processes: [{ pid: 1, memoryBytes: used[second] - 5 }],
  });
  const { phases } = summarise(
    { seconds: 4, cards: [{ at }], marks: [phase(0, 'load'), phase(2, 'infer')] },
    [1],
  );
  expect(phases.map(({ devices }) => devices[0])).toMatchObject([
    { baselineMemoryBytes: 10, peakMemoryBytes: 99, retainedBytes: 20, subject: { peakMemoryBytes: 25 } },
    { baselineMemoryBytes: 30, peakMemoryBytes: 40, retainedBytes: 10, subject: { baselineMemoryBytes: 25 } },
  ]);
});

test('phases between two rows share the interval, so that their energy adds up', () => {
  const at = (second) => ({ powerWatts: 100, energyJoules: 120 * second });
  const marks = [phase(0, 'a'), phase(2.25, 'b'), phase(2.75, 'c')];
  const report = summarise({ seconds: 5, cards: [{ at }], marks });
  expect(report.phases.map(({ devices }) => devices[0].energyJoules)).toEqual([270, 60, 270]);
  expect(report.devices[0].energyJoules).toBe(600);
  expect(report.warnings).toMatchObject([
    { code: 'short-window', message: expect.stringContaining('for phase "b":') },
  ]);
});

test('a phase inside a gap has no means', () => {
  const marks = [phase(20, 'dark'), phase(30, '')];
  const report = summarise({ seconds: 60, cards: [steady], marks, events: [{ seconds: 50, value: 40_000 }] });
  expect(report.phases[0].devices[0]).toMatchObject({ meanPowerWatts: null, energyJoules: null });
});

test('numbered phases nest and overlap, and each occurrence has an entry', () => {
  const marks = [
    phase(0, 'epoch'),
    phase(1, 'call', 1),
    phase(2, 'call', 2),
    phase(3, 'call', -1),
    phase(4, 'epoch'),
    phase(5, 'call', -2),
    phase(6, 'never opened', -7),
    phase(7, ''),
  ];
  const report = summarise({ seconds: 9, cards: [steady], marks });
  expect(spans(report)).toEqual([
    ['epoch', 0, 4],
    ['call', 1, 2],
    ['call', 2, 3],
    ['epoch', 4, 3],
  ]);
  expect(report.phases.map(({ devices }) => devices[0].energyJoules)).toEqual([400, 200, 300, 300]);
});

test('ranks share a phase, from the first in to the last out', () => {
  const marks = [11, 12].flatMap((pid, lag) =>
    ['train', 'eval', 'train'].map((name, place) => phase(4 * place + lag, name, null, pid)),
  );
  expect(spans(summarise({ seconds: 12, cards: [steady], marks }))).toEqual([
    ['train', 0, 5],
    ['eval', 4, 5],
    ['train', 8, 4],
  ]);
});

test('past the limit, phases of one name are merged', () => {
  const count = 2 * MAX_PHASES;
  const marks = Array.from({ length: count }, (_, second) =>
    phase(second, second % 2 ? 'backward' : 'forward'),
  );
  const report = summarise({ seconds: count, cards: [steady], marks });
  expect(spans(report)).toEqual([
    ['forward', 0, MAX_PHASES],
    ['backward', 1, MAX_PHASES],
  ]);
  expect(report.phases[1].devices[0]).toMatchObject({
    peakMemoryBytes: count,
    peakAboveBaselineBytes: 1,
    retainedBytes: MAX_PHASES,
    meanPowerWatts: 100,
    energyJoules: 100 * MAX_PHASES,
  });
  expect(codes(report.warnings)).toEqual(['phases-merged']);
});

test('phases that are never closed cannot pile up', () => {
  const marks = Array.from({ length: MOST_OPEN_PHASES + 1 }, (_, second) =>
    phase(second, `open ${second}`, second + 1),
  );
  const report = summarise({ seconds: 400, cards: [steady], marks });
  expect(spans(report)[0]).toEqual(['open 0', 0, MOST_OPEN_PHASES]);
  expect(codes(report.warnings)).toContain('phases-unclosed');
});
