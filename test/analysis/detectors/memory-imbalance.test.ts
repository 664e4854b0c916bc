import { expect, test } from 'vitest';
import { Random } from '../../../bench/accuracy/random.js';
import { START_MS } from '../../../bench/accuracy/synthetic.js';
import { GIB, MIB } from '../../../lib/model/units.js';
import { alarmsLive, cardOf, judge, soloCard } from './memory-runs.js';

const CODE = 'memory-imbalance';
const spread = (gibs, options) => gibs.map((gib) => soloCard(() => gib * GIB, options));
const imbalanceOf = (cards, run) => judge(CODE, { seconds: 90, cards, ...run });

test.each([
  ['processes', 10],
  ['processes', 5000],
  ['card', 100],
  ['windows', 1000],
])('a lasting imbalance seen as %s at %d ms raises an alarm within 30 s', (view, intervalMs) => {
  expect(alarmsLive(CODE, { seconds: 30, intervalMs, cards: spread([20, 8, 8], { view }) })).toBe(true);
});

test('holds at 60 s between samples', () => {
  expect(imbalanceOf(spread([20, 8]), { seconds: 600, intervalMs: 60_000 }).life).toEqual(['opened']);
});

test('gathering on GPU 0 gets its numbers and its cures', () => {
  const { finding, life } = imbalanceOf(spread([20, 8, 8, 8]));
  expect(life).toEqual(['opened']);
  expect(finding).toMatchObject({
    confidence: 'confirmed',
    devices: [0, 1, 2, 3],
    pids: [7],
    evidence: { cause: 'gathered-on-first', heaviestDevice: 0, excessBytes: 12 * GIB },
  });
  expect(finding.advice.join()).toMatch(/DistributedDataParallel.*gpu0_bsz/);
});

test.each(['processes', 'card'])('a leak on the first card is not called gathering, seen as %s', (view) => {
  const rising = (gib, mibPerSecond) =>
    soloCard((t) => gib * GIB + Math.floor(t) * mibPerSecond * MIB, { view });
  const { finding } = imbalanceOf([rising(4, 100), ...spread([4, 4], { view })]);
  expect(finding.evidence.cause).toBe('uneven-split');
  expect([finding.summary, ...finding.advice].join()).toMatch(/GPU 0 keeps growing.*Fix the leak/);
  const allLeak = imbalanceOf([rising(10, 100), rising(4, 100), rising(4, 100)]);
  expect(allLeak.finding.evidence.cause).toBe('gathered-on-first');
});

test('an uneven split is not called gathering', () => {
  expect(imbalanceOf(spread([8, 12, 20])).finding.evidence).toMatchObject({
    cause: 'uneven-split',
    heaviestDevice: 2,
  });
});

test("other ranks' contexts are named, however small beside the rest", () => {
  const context = (pid) => ({ pid, memoryBytes: 500 * MIB, utilizationPercent: 0 });
  const cards = [1, 2, 3].map((pid) =>
    cardOf(() => [{ pid: 10 + pid, memoryBytes: 20 * GIB }, ...(pid === 1 ? [12, 13].map(context) : [])]),
  );
  const { finding } = imbalanceOf(cards);
  expect(finding.evidence).toMatchObject({
    cause: 'stray-contexts',
    strayPids: [12, 13],
    excessBytes: 1000 * MIB,
  });
  expect(finding.advice.join()).toContain('set_device');
});

test('a job that waits on all its cards is judged once it has loaded, and not while it loads', () => {
  const waiting = (bytes) => cardOf((t) => [{ memoryBytes: bytes(t), utilizationPercent: 0 }]);
  expect(imbalanceOf([waiting(() => 20 * GIB), waiting(() => 8 * GIB)]).life).toEqual(['opened']);
  const inTurn = [0, 40].map((from) => waiting((t) => (GIB / 2) * Math.max(1, Math.min(40, t - from))));
  expect(imbalanceOf(inTurn).life).toEqual([]);
});

const separate = (pid, gib, more) => cardOf(() => [{ pid, memoryBytes: gib * GIB, ...more }]);

test.each([
  ['an idle card', [soloCard(() => 20 * GIB), soloCard(() => null)]],
  [
    'a card with only a context',
    [soloCard(() => 20 * GIB), cardOf(() => [{ memoryBytes: 400 * MIB, utilizationPercent: 0 }])],
  ],
  [
    'cards of different sizes',
    [soloCard(() => 20 * GIB), soloCard(() => 10 * GIB, { memoryTotalBytes: 12 * GIB })],
  ],
  ['jobs of different parents', [separate(11, 20), separate(12, 8, { parentPid: 6 })]],
  ['jobs launched minutes apart', [separate(11, 20), separate(12, 8, { startMs: START_MS - 300_000 })]],
  ['services', [separate(11, 20, { parentPid: 1 }), separate(12, 8, { parentPid: 1 })]],
  [
    'cards taken a minute apart',
    [
      soloCard((t) => (t > 2 ? 20 * GIB : null), { view: 'card' }),
      soloCard((t) => (t > 60 ? 8 * GIB : null), { view: 'card' }),
    ],
  ],
  [
    'spikes that move from card to card',
    [0, 1, 2].map((card) => soloCard((t) => (Math.floor(t / 4) % 3 === card ? 20 : 8) * GIB)),
  ],
])('no imbalance: %s', (_, cards) => {
  expect(imbalanceOf(cards).life).toEqual([]);
});

test('cards that work to different rhythms are not one job', () => {
  const card = (gib, period) =>
    cardOf((t) => [{ memoryBytes: gib * GIB, utilizationPercent: t % period < 2 ? 10 : 95 }], {
      view: 'card',
    });
  expect(imbalanceOf([card(20, 5), card(8, 7)]).findings).toEqual([]);
  expect(imbalanceOf([card(20, 5), card(8, 5)]).findings).toHaveLength(1);
});

test('with nothing to show that the cards are one job, it is undecided', () => {
  const { findings, undecided } = imbalanceOf(spread([8, 20], { view: 'card' }));
  expect(findings).toEqual([]);
  expect(undecided).toContain('nothing shows that they run one job');
});

test('is withdrawn when the other ranks catch up, and closed when the job ends', () => {
  expect(imbalanceOf([soloCard(() => 20 * GIB), soloCard((t) => (t < 25 ? 8 : 20) * GIB)]).life).toEqual([
    'opened',
    'withdrawn',
  ]);
  expect(imbalanceOf([20, 8].map((gib) => soloCard((t) => (t < 40 ? gib * GIB : null)))).life).toEqual([
    'opened',
    'closed',
  ]);
});

test('does not flap around its threshold, or when the job pauses', () => {
  const card = (bytes) =>
    cardOf((t) => [{ memoryBytes: bytes(t), utilizationPercent: t % 200 < 100 ? 90 : 0 }]);
  const cards = [card(() => 20 * GIB), card((t) => (t % 60 < 30 ? 15.5 : 16.5) * GIB)];
  expect(imbalanceOf(cards, { seconds: 900 }).life).toEqual(['opened']);
});

test.each([
  ['jitters, each by itself', [22, 11], [20, 100]],
  ['is starved', [22, 11, 11, 11], [0, 8]],
])('cards that start together are one job when their utilisation %s', (_, gibs, [least, most]) => {
  const random = new Random(3);
  const cards = gibs.map((gib) => ({
    at: (t) => ({ memoryUsedBytes: t < 10 ? 0 : gib * GIB, utilizationPercent: random.between(least, most) }),
  }));
  expect(judge('memory-imbalance', { seconds: 300, intervalMs: 2000, cards }).life).toEqual(['opened']);
});

test('two busy cards that are read every half hour are undecided', () => {
  const cards = [22, 6].map((gib) => ({
    at: () => ({ memoryUsedBytes: gib * GIB, utilizationPercent: 90 }),
  }));
  expect(judge('memory-imbalance', { seconds: 14_400, intervalMs: 1_800_000, cards })).toMatchObject({
    findings: [],
    undecided: expect.stringContaining('one job'),
  });
});

test('a process on several cards is judged apart from others that began with it', () => {
  const own = (pid, gib) => cardOf((t) => [t > 5 && { pid, memoryBytes: t < 8 ? GIB / 2 : gib * GIB }]);
  const { findings } = judge('memory-imbalance', { seconds: 60, cards: [own(3, 2), own(7, 20), own(7, 9)] });
  expect(findings).toMatchObject([{ devices: [1, 2], pids: [7], confidence: 'confirmed' }]);
});

test('two processes of unknown origin, with a card each, are undecided', () => {
  const own = (pid, gib) => cardOf(() => [{ pid, parentPid: null, startMs: null, memoryBytes: gib * GIB }]);
  expect(judge('memory-imbalance', { seconds: 60, cards: [own(7, 20), own(8, 6)] })).toMatchObject({
    findings: [],
    undecided: expect.stringContaining('one job'),
  });
});
