import { expect, test } from 'vitest';
import { GIB } from '../../../lib/model/units.js';
import { cardOf, judge, soloCard } from './memory-runs.js';

const CODE = 'memory-pressure';
const CARD = 24 * GIB;
const pressureOf = (share, run) =>
  judge(CODE, { seconds: 300, cards: [soloCard((t) => share(t) * CARD)], ...run });

test.each([1, 100, 60_000])('one reading of 95%% is info at %d ms', (intervalMs) => {
  const share = (t) => (Math.round((1000 * t) / intervalMs) === 7 ? 0.95 : 0.3);
  const { findings } = pressureOf(share, { seconds: (20 * intervalMs) / 1000, intervalMs });
  expect(findings).toMatchObject([{ severity: 'info', evidence: { peakBytes: 0.95 * CARD } }]);
});

test('a peak between ticks counts', () => {
  const cards = [{ at: (t) => ({ memoryUsedBytes: GIB, peakMemoryBytes: t === 5 ? 23.5 * GIB : GIB }) }];
  expect(judge(CODE, { seconds: 10, cards }).finding.evidence.peakBytes).toBe(23.5 * GIB);
});

test.each([
  ['pool', 'info', (t) => (t < 5 ? 0.02 : 0.97)],
  ['unknown', 'info', () => 0.97],
  ['grew', 'warning', (t) => Math.min(0.98, 0.6 + t / 500)],
  ['spikes', 'warning', (t) => (t % 10 > 7 ? 0.97 : 0.5)],
])('tells the cause %s, as one %s', (cause, severity, share) => {
  const { finding, life } = pressureOf(share);
  expect(life).toEqual(['opened']);
  expect(finding).toMatchObject({ severity, evidence: { cause } });
});

test('a full card that two processes share is at risk', () => {
  const cards = [cardOf((t) => [{ memoryBytes: 12 * GIB }, t > 10 && { pid: 8, memoryBytes: 11.5 * GIB }])];
  expect(judge(CODE, { seconds: 30, cards }).finding).toMatchObject({
    severity: 'warning',
    pids: [7, 8],
    evidence: { cause: 'shared' },
  });
});

test('a counter tells a full pool from an empty one', () => {
  const withLive = (share) =>
    pressureOf(() => 0.97, { marks: [{ seconds: 5, value: share * CARD }] }).finding;
  expect(withLive(0.9)).toMatchObject({ severity: 'warning', evidence: { cause: 'live-bytes' } });
  expect(withLive(0.2)).toMatchObject({ severity: 'info', evidence: { cause: 'pool' } });
});

test('closes once the card has eased, and learns to wait for spikes that are far apart', () => {
  expect(pressureOf((t) => (t < 50 ? 0.97 : 0.5)).life).toEqual(['opened', 'closed']);
  expect(pressureOf((t) => (t % 100 < 5 ? 0.97 : 0.5), { seconds: 2000 }).life).toEqual([
    'opened',
    'closed',
    'opened',
  ]);
});

test("takes the card's size from used plus free, and is undecided without either", () => {
  const card = (more) => ({ memoryTotalBytes: null, at: () => ({ memoryUsedBytes: 7.8 * GIB, ...more }) });
  expect(
    judge(CODE, { seconds: 5, cards: [card({ memoryFreeBytes: 0.2 * GIB })] }).finding.evidence.peakPercent,
  ).toBeCloseTo(97.5);
  expect(judge(CODE, { seconds: 5, cards: [card()] })).toMatchObject({
    findings: [],
    undecided: expect.stringContaining('memory.total'),
  });
});

test('a job that fills the card and dies is not called a pool', () => {
  const share = (t) => (t > 5 ? 0 : 0.98 * Math.min(1, t / 2.5));
  const { finding } = pressureOf(share, { seconds: 8, intervalMs: 100 });
  expect(finding).toMatchObject({ severity: 'info', evidence: { cause: 'brief' } });
  expect(finding.summary).not.toContain('pool');
});

test.each(['processes', 'windows'])("a neighbour's share is not blamed on the batch, seen as %s", (view) => {
  const job = (t) => t > 5 && { memoryBytes: CARD * 0.246 * Math.min(1, (t - 5) / 20) };
  const cards = [cardOf((t) => [{ pid: 9, memoryBytes: 0.73 * CARD }, job(t)], { view })];
  const { finding } = judge(CODE, { seconds: 30, cards, subjectPids: [7] });
  expect(finding.evidence).toMatchObject({ cause: 'shared', othersBytes: 0.73 * CARD });
  expect(finding.summary).toContain('98% full');
  expect(finding.advice.join()).not.toContain('batch');
});

test('a pool that leaves a later process no room is at risk, and names both', () => {
  const workers = (t) => [
    t > 2 && { name: 'node', memoryBytes: 22.6 * GIB },
    t > 6 && { pid: 8, name: 'node', memoryBytes: 0.9 * GIB },
  ];
  const { finding } = judge(CODE, { seconds: 40, cards: [cardOf(workers)] });
  expect(finding).toMatchObject({ severity: 'warning', pids: [7, 8], evidence: { cause: 'shared' } });
  expect(finding.summary).toContain('PID 7 (node) holds most of it, which leaves PID 8 no room');
  expect(finding.advice.join()).toContain('TF_FORCE_GPU_ALLOW_GROWTH');
});

test('a full card on Windows spills if it is busy and does little, and is undecided where that was not read', () => {
  const withSigns = (view, signs) => {
    const { at } = cardOf((t) => [t > 2 && { memoryBytes: 23.7 * GIB, utilizationPercent: 100 }], { view });
    return judge(CODE, { seconds: 40, cards: [{ at: (t) => ({ ...at(t), ...signs }) }] });
  };
  const waiting = { memoryBusyPercent: 3, powerWatts: 70, powerLimitWatts: 320 };
  expect(withSigns('windows', waiting).finding).toMatchObject({
    severity: 'warning',
    evidence: { cause: 'spill' },
  });
  expect(withSigns('processes', waiting).finding.evidence.cause).toBe('pool');
  expect(withSigns('windows', { ...waiting, memoryBusyPercent: 60 })).toMatchObject({
    finding: { severity: 'info' },
    undecided: '',
  });
  expect(withSigns('windows', {}).undecided).toContain('Shared GPU memory');
});

test('a card that a leak may have filled is not answered with a smaller batch', () => {
  const { finding } = pressureOf((t) => Math.min(0.98, 0.3 + t / 400));
  expect(finding).toMatchObject({ confidence: 'suspected', evidence: { cause: 'grew' } });
  expect(finding.advice[0]).toContain('rule out a leak');
  expect(finding.advice.join()).not.toContain('batch size');
});
