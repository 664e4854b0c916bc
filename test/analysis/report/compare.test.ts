import { expect, test } from 'vitest';
import { compare } from '../../../lib/analysis/report/compare.js';
import { note } from '../../../lib/model/note.js';
import { codes, phase, summarise } from './summarise.js';

const card = (bytes, facts = {}) => ({ ...facts, at: () => ({ memoryUsedBytes: bytes, powerWatts: 100 }) });
const run = (cards, more = {}) => summarise({ seconds: 10, cards, ...more });
const finding = (code, severity, devices) => ({
  code,
  severity,
  devices,
  pids: [],
  summary: code,
  evidence: {},
  advice: [],
});

test('gives the difference of each figure, and null where one side is unknown', () => {
  const comparison = compare(run([card(200)]), run([card(150)], { seconds: 20 }));
  expect(comparison.durationMs).toEqual({ before: 10_000, after: 20_000, difference: 10_000, percent: 100 });
  expect(comparison.devices[0]).toMatchObject({
    peakMemoryBytes: { difference: -50, percent: -25 },
    retainedBytes: { difference: 0, percent: null },
    energyJoules: { before: 1000, after: 2000 },
    meanUtilizationPercent: { before: null, difference: null },
    subject: null,
  });
  expect(comparison.warnings).toEqual([]);
  expect(JSON.parse(JSON.stringify(comparison))).toStrictEqual(comparison);
});

test('follows a card, and its findings, by UUID when the indices change', () => {
  const before = run([card(1, { uuid: 'GPU-a' }), card(2, { uuid: 'GPU-b' })]);
  const after = run([card(2, { uuid: 'GPU-b' }), card(1, { uuid: 'GPU-a' })]);
  before.findings = [
    finding('leak', 'warning', [0]),
    finding('power-limit', 'info', [0]),
    finding('starvation', 'warning', [0]),
  ];
  after.findings = [finding('leak', 'warning', [1]), finding('power-limit', 'critical', [1])];
  const comparison = compare(before, after);
  expect(comparison.devices).toMatchObject([
    { beforeIndex: 1, afterIndex: 0, peakMemoryBytes: { difference: 0 } },
    { beforeIndex: 0, afterIndex: 1, peakMemoryBytes: { difference: 0 } },
  ]);
  expect(codes(comparison.findingsGained)).toEqual(['power-limit']);
  expect(codes(comparison.findingsLost)).toEqual(['starvation']);
});

test('warns of other cards, a dirty run, and a finding that is only undecided', () => {
  const before = run([card(1, { name: 'Small' }), card(1)]);
  const after = run([card(1, { name: 'Large' })]);
  before.findings = [finding('leak', 'warning', [0])];
  after.disturbances = [note('throttling', 'GPU 0 was throttled.', [0])];
  after.undecided = [note('leak', 'Too short.')];
  expect(compare(before, after).warnings.map(({ message }) => message)).toEqual([
    'The cards compared as GPU 0 differ: model Small, then Large.',
    'GPU 1 is only in the earlier run.',
    'The later run was not clean. GPU 0 was throttled.',
    'The later run left leak undecided, so it may not be gone. Too short.',
  ]);
});

test('compares phases by name, with their occurrences together', () => {
  const before = run([card(1)], { marks: [phase(0, 'train'), phase(3, 'eval'), phase(4, 'train')] });
  const after = run([card(1)], { marks: [phase(0, 'load'), phase(4, 'train')] });
  expect(compare(before, after).phases).toMatchObject([
    {
      name: 'train',
      durationMs: { before: 9000, after: 6000 },
      devices: [{ energyJoules: { difference: -300 } }],
    },
    { name: 'eval', durationMs: { before: 1000, after: null } },
    { name: 'load', durationMs: { before: null, after: 4000 } },
  ]);
});

test('refuses what is not a report, and names the fault', () => {
  const report = run([card(1)]);
  const refusal = (code, text) => expect.objectContaining({ code, message: expect.stringContaining(text) });
  expect(() => compare(null, report)).toThrow(refusal('BAD_INPUT', 'first argument'));
  const broken = { ...report, devices: [{ ...report.devices[0], energyJoules: '3' }] };
  expect(() => compare(report, broken)).toThrow(
    refusal('BAD_INPUT', 'devices[0].energyJoules must be a number or null'),
  );
  expect(() => compare(report, { formatVersion: 99 })).toThrow(refusal('NEWER_FORMAT', 'Upgrade'));
});
