import { describe, expect, test } from 'vitest';
import { detect } from '../../../bench/accuracy/detect.js';
import { Random } from '../../../bench/accuracy/random.js';
import { START_MS, synthesize } from '../../../bench/accuracy/synthetic.js';
import { INTERVAL_ASSUMED, PIDS_HIDDEN } from '../../../lib/model/note.js';
import { GIB, MIB } from '../../../lib/model/units.js';
import { alarmsLive, cardOf, judge, secondsAt, soloCard } from './memory-runs.js';

const RATE = 100 * MIB;
const ramp = (t) => 2 * GIB + RATE * t;
const leakOf = (seconds, bytes, { view, ...run } = {}) =>
  judge('leak', { seconds, cards: [soloCard(bytes, { view })], ...run });
const counter = (seconds, bytes, more) =>
  Array.from({ length: seconds }, (_, t) => ({ seconds: t, value: bytes(t), ...more }));
const VIEWS = ['processes', 'card', 'windows'];

describe('a steady leak', () => {
  test.each([1, 100, 1000, 5000])('raises an alarm within 30 s at %d ms', (intervalMs) => {
    expect(
      alarmsLive('leak', {
        seconds: 30,
        intervalMs,
        cards: [soloCard(ramp, { view: intervalMs > 1 ? 'processes' : 'card' })],
      }),
    ).toBe(true);
  });

  test('raises an alarm within 30 s when it starts after hours', () => {
    const cards = [soloCard((t) => ramp(Math.max(0, t - 10_000)))];
    expect(alarmsLive('leak', { seconds: 10_030, cards })).toBe(true);
  });

  test('raises an alarm within 30 s of the end of a faster warm-up', () => {
    const cards = [soloCard((t) => (t < 20 ? GIB / 4 + (GIB / 2) * t * (1 - t / 80) : ramp(t) + 4 * GIB))];
    const { finding } = judge('leak', { seconds: 50, intervalMs: 100, cards });
    expect(finding.evidence.bytesPerSecond / RATE).toBeCloseTo(1, 0);
  });

  test('names the process, the onset, the rate and the time left', () => {
    const card = cardOf((t) => [
      { pid: 3, memoryBytes: 4 * GIB },
      { memoryBytes: ramp(Math.max(0, t - 100)) },
    ]);
    const { finding, life } = judge('leak', { seconds: 140, cards: [card] });
    expect(life).toEqual(['opened']);
    expect(finding).toMatchObject({
      pids: [7],
      devices: [0],
      severity: 'warning',
      confidence: 'suspected',
      endMs: null,
    });
    expect(secondsAt(finding.startMs)).toBeCloseTo(101, -0.5);
    expect(finding.evidence.bytesPerSecond).toBeCloseTo(RATE, -3);
    expect(finding.evidence.secondsToOom).toBeCloseTo((18 * GIB) / RATE - 40, 0);
    expect(finding.advice.join()).toContain('loss.item()');
  });

  test('is confirmed with age, and critical when the card will soon be full', () => {
    expect(leakOf(120, ramp).finding).toMatchObject({ confidence: 'confirmed', severity: 'critical' });
    const slow = leakOf(6 * 3600, (t) => GIB + Math.floor(t / 120) * 2 * MIB, { intervalMs: 60_000 });
    expect(slow.finding).toMatchObject({ confidence: 'confirmed', severity: 'warning' });
    expect(slow.finding.summary).toContain('1 MiB/min');
  });

  test.each([
    ['a sawtooth', (t) => (t % 40) * 100 * MIB],
    ['a square wave', (t) => (t % 40 > 10 ? 4 * GIB : 0)],
    ['a validation phase', (t) => (t > 300 ? 4 * GIB : 0)],
  ])('keeps its rate under %s', (_, extra) => {
    const { findings } = leakOf(590, (t) => GIB + 5 * MIB * t + extra(t));
    expect(findings).toHaveLength(1);
    expect(findings[0].evidence.bytesPerSecond / (5 * MIB)).toBeCloseTo(1, 1);
  });

  test('is found in a few even steps after the stairs of a warm-up', () => {
    const { finding } = leakOf(600, (t) => 400 * MIB * Math.min(8, t + 1) + 200 * MIB * Math.floor(t / 70));
    expect(finding.evidence.bytesPerSecond / ((200 * MIB) / 70)).toBeCloseTo(1, 0.7);
  });

  test('keeps its rate across a gap', () => {
    const { finding, life } = leakOf(200, ramp, { events: [{ seconds: 150, value: 100_000 }] });
    expect(life).toEqual(['opened']);
    expect(finding.evidence.bytesPerSecond / RATE).toBeCloseTo(1, 1);
  });

  test('that comes in bursts does not flap', () => {
    const { life } = leakOf(1500, (t) => GIB + 50 * MIB * (20 * Math.floor(t / 150) + Math.min(20, t % 150)));
    expect(life).toEqual(['opened', 'withdrawn', 'opened']);
  });

  test('is found in a log of processes with no rows', () => {
    const batch = synthesize({ seconds: 40, cards: [soloCard(ramp)] });
    const [finding] = detect({ ...batch, timeMs: new Float64Array(), devices: [] }).findings;
    expect(finding).toMatchObject({ code: 'leak', pids: [7], evidence: { secondsToOom: null } });
  });

  test('has no rate in its words, and no forecast, when the log has no clock', () => {
    const { finding } = leakOf(120, ramp, { warnings: [INTERVAL_ASSUMED] });
    expect(finding).toMatchObject({
      confidence: 'suspected',
      evidence: { secondsToOom: null, intervalAssumed: true },
    });
    expect(finding.summary).not.toContain('/s');
  });
});

describe.each(VIEWS)('how it ends, seen as %s', (view) => {
  test('withdrawn when the memory is given back', () => {
    expect(leakOf(100, (t) => ramp(t < 60 ? t : 0), { view }).life).toEqual(['opened', 'withdrawn']);
  });

  test('withdrawn when it levels off and the job works on', () => {
    expect(leakOf(130, (t) => ramp(Math.min(30, t)), { view }).life).toEqual(['opened', 'withdrawn']);
  });

  test('kept when it stops because the job does', () => {
    const card = cardOf(
      (t) => [{ memoryBytes: ramp(Math.min(30, t)), utilizationPercent: t < 30 ? 90 : 0 }],
      { view },
    );
    expect(judge('leak', { seconds: 600, cards: [card] }).life).toEqual(['opened']);
  });

  test('kept when it fills the card', () => {
    const { finding } = leakOf(2000, (t) => Math.min(23.9 * GIB, ramp(t)), { view });
    expect(finding.severity).toBe('critical');
    expect(finding.summary).toContain('filled the card');
  });

  test('closed when the process exits, even if it frees its memory first', () => {
    const { life, finding } = leakOf(100, (t) => (t < 60 ? ramp(t) : t < 61 ? 300 * MIB : null), { view });
    expect(life).toEqual(['opened', 'closed']);
    expect(secondsAt(finding.endMs)).toBeCloseTo(60.5, -0.5);
    expect(finding.evidence.secondsToOom).toBeLessThan(180);
  });
});

describe('look-alikes', () => {
  test.each([
    ['a tapering warm-up', (t) => 10 * GIB * (1 - Math.exp(-t / 8))],
    ['ever rarer steps', (t) => 500 * MIB * Math.floor(Math.log2(2 + t))],
    ['steps whose gaps grow evenly', (t) => 200 * MIB * Math.floor(Math.sqrt(t))],
    ['a smooth curve that keeps slowing', (t) => 200 * MIB * Math.sqrt(t)],
    ['a few even steps', (t) => GIB + 100 * MIB * Math.min(3, Math.floor(t / 10))],
    ['quick teeth', (t) => GIB + (t % 7) * 500 * MIB],
  ])('%s never opens one', (_, bytes) => {
    expect(leakOf(900, bytes).life).toEqual([]);
  });

  test('slow teeth open one, once', () => {
    expect(leakOf(910, (t) => ramp(t % 60)).life).toEqual(['opened', 'withdrawn']);
  });

  test('loading that ends in a pool is withdrawn, though the pool fills the card', () => {
    expect(leakOf(60, (t) => (t < 40 ? GIB + 40 * MIB * t : 23.5 * GIB)).life).toEqual([
      'opened',
      'withdrawn',
    ]);
  });

  test('each new job on a card gets the same patience as the first', () => {
    const { findings } = leakOf(1000, (t) => (t % 200 < 180 ? ramp(Math.min(30, t % 200)) : null), {
      view: 'card',
    });
    expect(findings).toEqual([]);
  });

  test('a reused PID inherits no history', () => {
    const card = cardOf((t) => [
      { startMs: START_MS + 5000 * Math.floor(t / 5), memoryBytes: GIB * (1 + Math.floor(t / 5)) },
    ]);
    expect(judge('leak', { seconds: 60, cards: [card] }).life).toEqual([]);
  });

  test.each(['processes', 'windows'])('workers that start one by one, seen as %s', (view) => {
    const card = cardOf(
      (t) =>
        Array.from({ length: 1 + Math.min(10, Math.floor(t / 8)) }, (_, pid) => ({
          pid: pid + 1,
          memoryBytes: GIB,
        })),
      { view },
    );
    expect(judge('leak', { seconds: 90, cards: [card] }).life).toEqual([]);
  });
});

describe('blame', () => {
  test('is not laid on one of several processes whose memory is unknown', () => {
    const card = cardOf((t) => [{ pid: 3, memoryBytes: GIB }, { memoryBytes: ramp(t) }], { view: 'windows' });
    expect(judge('leak', { seconds: 40, cards: [card], subjectPids: [3] }).finding).toMatchObject({
      pids: [],
      evidence: { basis: 'device' },
    });
  });

  test('is not laid on the listed process for growth outside it', () => {
    const cards = [soloCard(() => GIB, { unlisted: ramp })];
    expect(judge('leak', { seconds: 40, cards, warnings: [PIDS_HIDDEN] }).finding.pids).toEqual([]);
    const whole = judge('leak', { seconds: 40, cards });
    expect(whole.findings).toEqual([]);
    expect(whole.undecided).toContain('no listed process accounts for');
  });

  test("says when the leak is a stranger's", () => {
    const card = cardOf((t) => [{ pid: 3, memoryBytes: GIB }, { memoryBytes: ramp(t) }]);
    expect(judge('leak', { seconds: 40, cards: [card] }, { pids: [3] }).finding.summary).toContain(
      'not part of the job',
    );
  });
});

describe('counters', () => {
  const pool = () => 22 * GIB;

  test('see inside a pool, and count its unused part as headroom', () => {
    const { finding } = leakOf(40, pool, { marks: counter(41, ramp) });
    expect(finding).toMatchObject({ pids: [7], evidence: { basis: 'counter', inLiveBytes: true } });
    expect(finding.evidence.secondsToOom).toBeCloseTo((22 * GIB) / RATE - 40, 0);
  });

  test('are asked for when a pool hides everything, and clear it when level', () => {
    expect(leakOf(40, pool).undecided).toContain('liveBytes');
    expect(leakOf(40, pool, { marks: counter(40, () => GIB) })).toMatchObject({
      findings: [],
      undecided: '',
    });
  });

  test('make one finding of a leak that both they and the driver show', () => {
    expect(leakOf(60, ramp, { marks: counter(60, (t) => ramp(t) - GIB) }).life).toEqual(['opened']);
  });

  test('tell growth outside the allocator from growth of its cache', () => {
    const live = counter(60, () => GIB);
    const reserved = (bytes) => [...live, ...counter(60, bytes, { name: 'reservedBytes' })];
    expect(leakOf(60, ramp, { marks: reserved(() => 1.5 * GIB) }).finding.evidence.inLiveBytes).toBe(false);
    expect(leakOf(60, ramp, { marks: reserved((t) => ramp(t) - GIB / 2) }).life).toEqual([]);
  });

  test('keep ranks apart', () => {
    const cards = [1, 2].map((pid) => cardOf(() => [{ pid, memoryBytes: pool() }]));
    const marks = [...counter(40, () => GIB, { pid: 1 }), ...counter(40, ramp, { pid: 2 })];
    expect(judge('leak', { seconds: 40, cards, marks }).findings).toMatchObject([
      { pids: [2], devices: [1] },
    ]);
  });
});

describe('on a busy card', () => {
  const slow = (t) => 8 * GIB + 4 * MIB * t;

  test.each([
    ['one reading that dips', (t) => (t === 400 ? -5 * GIB : 0)],
    ['a shallow dip', (t) => (t === 500 ? -900 * MIB : 0)],
    ['a second job that comes and goes', (t) => (t > 300 && t < 500 ? 10 * GIB : 0)],
  ])('a leak keeps its onset, rate and growth through %s', (_, extra) => {
    const { finding, life } = leakOf(700, (t) => slow(t) + extra(t), { view: 'card' });
    expect(life).toEqual(['opened']);
    expect(finding.evidence.bytesPerSecond / (4 * MIB)).toBeCloseTo(1, 1);
    expect(finding.evidence.grownBytes / (2800 * MIB)).toBeCloseTo(1, 0.6);
  });

  test('a leak whose job empties its cache every epoch is withdrawn only once', () => {
    const { life } = leakOf(1000, (t) => slow(t) - (t % 100 > 85 ? 4 * GIB : 0), { intervalMs: 2000 });
    expect(life).toEqual(['opened', 'withdrawn', 'opened']);
  });

  test('a leak is found under a warm-up that fades slowly', () => {
    const { finding } = leakOf(1000, (t) => slow(t / 2) - 6 * GIB * Math.exp(-t / 70), { intervalMs: 5000 });
    expect(finding.evidence.bytesPerSecond / (2 * MIB)).toBeCloseTo(1, 0.3);
  });

  test('a leak is found under swings whose troughs the readings mostly miss', () => {
    const bytes = (t) => 4 * GIB + 8 * MIB * t + 1.5 * GIB * Math.sin(t / 2);
    expect(leakOf(140, bytes, { intervalMs: 2000 }).findings).toHaveLength(1);
  });

  test('a sawtooth that is read every 60 s is no leak, whatever its period', () => {
    const random = new Random(1);
    const periods = Array.from({ length: 30 }, () => random.between(3, 200));
    const alarmed = periods.filter(
      (period) => leakOf(12_000, (t) => GIB * (4 + 3 * ((t / period) % 1)), { intervalMs: 60_000 }).finding,
    );
    expect(alarmed).toEqual([]);
  });

  test("a desktop's jitter does not make a leak of ever rarer steps", () => {
    const random = new Random(2);
    const alarmed = [10, 12, 14, 16, 18, 20].filter((steps) => {
      const bytes = (t) =>
        GIB + MIB * (200 * Math.floor(steps * Math.sqrt(t / 1500)) + random.integer(0, 20));
      return leakOf(1500, bytes, { view: 'card', intervalMs: 5000 }).finding;
    });
    expect(alarmed).toEqual([]);
  });
});

test.each([
  ['then works', 14, 90, 60],
  ['then works on a full card', 22, 90, 60],
  ['then waits for requests', 14, 0, 200],
])('a model that takes 40 s to load, and %s, is no leak', (_, gib, percent, seconds) => {
  const card = cardOf((t) => [
    { memoryBytes: GIB * (1 + gib * Math.min(1, t / 40)), utilizationPercent: t < 40 ? 6 : percent },
  ]);
  expect(judge('leak', { seconds, cards: [card] }).life).toEqual(['opened', 'withdrawn']);
  expect(judge('not-released', { seconds, cards: [card] }).finding?.severity).not.toBe('warning');
});
