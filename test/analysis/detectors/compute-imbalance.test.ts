import { expect, test } from 'vitest';
import { GIB } from '../../../lib/model/units.js';
import { judge } from './compute-runs.js';

const WORKING = {
  utilizationPercent: 100,
  powerWatts: 280,
  powerLimitWatts: 300,
  smClockMhz: 1800,
  memoryUsedBytes: 9 * GIB,
};
const SPINNING = { powerWatts: 100 };
const SLACK = { utilizationPercent: 45, powerWatts: 140 };

function rank(pid, state, { from = 0, to = Infinity, parentPid = 50 } = {}) {
  const processes = pid ? [{ pid, parentPid, name: 'python', startMs: 0, memoryBytes: 9 * GIB }] : undefined;
  return { at: (second) => ({ ...WORKING, processes, ...(second >= from && second < to ? state : {}) }) };
}

const imbalance = (seconds, cards, intervalMs?) => judge('compute-imbalance', { seconds, cards, intervalMs });

test.each([
  ['overloaded', {}, SPINNING],
  ['overloaded', {}, SLACK],
  ['late', SLACK, SPINNING],
  ['late', { utilizationPercent: 0, powerWatts: 60 }, SPINNING],
  ['slowed', { smClockMhz: 900, powerWatts: 130 }, { powerWatts: 170 }],
  ['underused', SLACK, {}],
])('names the %s straggler within 30 s: %o among %o', (pattern, odd, others) => {
  const { findings } = imbalance(30, [rank(1, others), rank(2, others), rank(3, odd), rank(4, others)]);
  expect(findings).toMatchObject([{ devices: [0, 1, 2, 3], pids: [3], evidence: { straggler: 2, pattern } }]);
});

test('of two cards, power tells which one waits', () => {
  const stragglerOf = (busy) => imbalance(60, [rank(1, busy), rank(2, SLACK)]).findings[0].evidence.straggler;
  expect([stragglerOf({}), stragglerOf(SPINNING)]).toEqual([0, 1]);
});

test.each([
  [10, 1],
  [60_000, 30],
])('opens and closes once, with samples %i ms apart', (intervalMs, scale) => {
  const cards = [rank(1, {}), rank(2, SPINNING, { from: 20 * scale, to: 100 * scale })];
  const { story, findings } = imbalance(150 * scale, cards, intervalMs);
  expect(story).toEqual(['opened', 'closed']);
  expect(findings[0].confidence).toBe('confirmed');
});

test('an evaluation on one rank is withdrawn, and not raised again', () => {
  const waiting = {
    at: (second) => ({ ...rank(2, {}).at(second), ...(second % 200 > 160 ? SPINNING : {}) }),
  };
  expect(imbalance(900, [rank(1, {}), waiting])).toMatchObject({
    story: ['opened', 'withdrawn'],
    findings: [],
  });
});

test('two cards that stand out alike do not hide each other', () => {
  const heavy = (pid) => ({
    at: (second) => ({ ...rank(pid, {}).at(second), powerWatts: 280 + 5 * Math.sin(second / 3 + 3 * pid) }),
  });
  const cards = [heavy(1), heavy(2), ...[3, 4, 5, 6].map((pid) => rank(pid, SPINNING))];
  expect(imbalance(30, cards).findings).toMatchObject([{ evidence: { straggler: 0 } }]);
});

test('uneven utilisation alone does not show that sibling processes are one job', () => {
  expect(imbalance(200, [rank(1, {}), rank(2, SLACK)]).findings).toMatchObject([
    { confidence: 'suspected', summary: expect.stringContaining('unless these are separate jobs') },
  ]);
  expect(imbalance(200, [rank(1, {}), rank(1, SLACK)]).findings).toMatchObject([{ confidence: 'confirmed' }]);
  const processes = [{ pid: 2, parentPid: 50, name: 'python', startMs: 0, memoryBytes: 2 * GIB }];
  expect(imbalance(200, [rank(1, {}), rank(2, { ...SLACK, processes })])).toMatchObject({
    findings: [],
    undecided: [{ devices: [0, 1] }],
  });
});

test('with no processes, cards are one job only if they start together', () => {
  const idleUntil = (until, state) => ({
    at: (second) => ({ ...WORKING, ...(second < until ? { utilizationPercent: 0 } : state) }),
  });
  expect(imbalance(200, [idleUntil(10, {}), idleUntil(12, SLACK)]).findings).toMatchObject([
    { confidence: 'suspected' },
  ]);
  expect(imbalance(200, [idleUntil(10, {}), idleUntil(70, SLACK)]).events).toEqual([]);
});

test.each([
  ['unrelated jobs', [rank(1, {}), rank(2, SLACK, { parentPid: 60 })]],
  ['an idle card', [rank(1, {}), rank(0, { utilizationPercent: 0, powerWatts: 20 })]],
  ['a context on an idle card', [rank(1, {}), rank(1, { utilizationPercent: 0, powerWatts: 60 })]],
  [
    'unlike cards',
    [rank(1, {}), { ...rank(2, { powerWatts: 65, powerLimitWatts: 70, smClockMhz: 1100 }), name: 'Small' }],
  ],
])('passes over %s', (_name, cards) => {
  expect(imbalance(200, cards)).toMatchObject({ events: [], undecided: [] });
});

test.each([
  ['power.draw', [rank(1, { powerWatts: undefined }), rank(2, { powerWatts: undefined })]],
  ['processes', [rank(0, {}), rank(0, { ...SLACK, memoryUsedBytes: GIB })]],
])('is undecided without %s', (wanted, cards) => {
  expect(imbalance(60, cards)).toMatchObject({
    findings: [],
    undecided: [{ devices: [0, 1], message: expect.stringContaining(wanted) }],
  });
});
