import { describe, expect, test } from 'vitest';
import { detect } from '../../../bench/accuracy/detect.js';
import { Random } from '../../../bench/accuracy/random.js';
import { synthesize } from '../../../bench/accuracy/synthetic.js';
import { isAlarm } from '../../../lib/model/finding.js';
import { GIB, MIB } from '../../../lib/model/units.js';
import { batchesOfRun, jobCard } from '../../verdicts/runs.js';
import { cardOf, judge, soloCard } from './memory-runs.js';

const VIEWS = ['processes', 'card', 'windows'];

/** `alarm`, `undecided` or `clear`, where a leak that is in question allows no `memory-cached`. */
function verdictOf(batches) {
  const { findings, undecided } = detect(batches);
  const leaks = findings.filter(({ code }) => code === 'leak');
  if (leaks.length === 0 && !undecided.some(({ code }) => code === 'leak')) return 'clear';
  expect(findings.filter(({ code }) => code === 'memory-cached')).toEqual([]);
  return leaks.some(isAlarm) ? 'alarm' : 'undecided';
}
const verdictOn = (seconds, card, intervalMs = 1000) =>
  verdictOf(synthesize({ seconds, intervalMs, cards: [card] }));

describe.each(VIEWS)('seen as %s', (view) => {
  const solo = (bytes) => soloCard(bytes, { view });
  const working = (bytes, percent) =>
    cardOf((t) => [bytes(t) !== null && { memoryBytes: bytes(t), utilizationPercent: percent(t) }], { view });

  test('three equal steps of 4 GiB are a leak with work between them, and undecided without', () => {
    const steps = (t) => GIB + 4 * GIB * Math.floor(t / 20);
    expect(verdictOn(75, solo(steps))).toBe('alarm');
    expect(
      verdictOn(
        75,
        working(steps, () => 0),
      ),
    ).toBe('undecided');
  });

  test.each([3, 4, 6, 12])('a floor that rises with each of %i queued runs is never cleared', (runs) => {
    const bytes = (t) => 2 * GIB + 300 * MIB * Math.floor((t + 10) / 40) + (t % 40 < 30 ? 7 * GIB : 0);
    for (const seconds of [40 * runs - 5, 40 * runs + 15]) {
      const verdict = verdictOn(
        seconds,
        working(bytes, (t) => (t % 40 < 30 ? 95 : 0)),
      );
      expect(runs > 10 ? ['alarm'] : ['alarm', 'undecided']).toContain(verdict);
    }
  });

  test.each([
    ['and dies', (t) => (t > 35 ? null : GIB + 4.5 * GIB * Math.max(0, t - 30))],
    ['and stays', (t) => Math.min(23.5 * GIB, GIB + 4.5 * GIB * Math.max(0, t - 30))],
  ])('a job that fills the card in seconds, %s, is undecided', (_, bytes) => {
    expect(verdictOn(200, solo(bytes), 250)).toBe('undecided');
  });

  test('a leak under heavy swings is never cleared', () => {
    for (let seed = 0; seed < 12; seed++) {
      const random = new Random(seed);
      const swings = Array.from({ length: 601 }, () => random.between(0, 6) * GIB);
      const held = 1 + 3 * (seed % 4);
      const bytes = (t) => 4 * GIB + MIB * t + swings[t - (t % held)];
      expect(verdictOn(600, solo(bytes)), `seed ${seed}`).not.toBe('clear');
    }
  });

  test.each([0, 90])(
    "an hour's leak that is freed as the job ends at %i%% load stays, with no forecast",
    (last) => {
      const card = working(
        (t) => (t > 3720 ? null : GIB + (t < 3600 ? 3 * MIB * t : 0)),
        (t) => (t < 3600 ? 90 : last),
      );
      const { finding } = judge('leak', { seconds: 3800, intervalMs: 5000, cards: [card] });
      expect(finding).toMatchObject({
        confidence: 'confirmed',
        evidence: { ended: 'freed', secondsToOom: null },
      });
      expect(finding.summary).toMatch(/leaked.*freed/);
    },
  );

  test('a young leak that is freed as the work stops is not cleared', () => {
    const card = working(
      (t) => GIB + (t < 40 ? 100 * MIB * t : 0),
      (t) => (t < 40 ? 90 : 0),
    );
    expect(verdictOn(70, card)).toBe(view === 'card' ? 'alarm' : 'undecided');
  });

  test('a ramp that has stopped says so, and is no alarm once the job has worked on', () => {
    const after = (seconds) =>
      judge('leak', { seconds: 120 + seconds, cards: [solo((t) => GIB + 100 * MIB * Math.min(120, t))] })
        .finding;
    expect(after(0).severity).toBe('critical');
    expect(after(20)).toMatchObject({
      severity: 'warning',
      evidence: { ended: 'stopped', secondsToOom: null },
    });
    expect(after(20).summary).toMatch(/\), and that growth has since stopped\.$/);
    expect(after(90)).toMatchObject({ severity: 'info', confidence: 'suspected' });
    expect(after(400)).toBeUndefined();
  });

  test('a server with sporadic requests raises no alarm', () => {
    for (let seed = 0; seed < 8; seed++) {
      const random = new Random(seed);
      const requests = Array.from({ length: 25 }, () => [
        random.between(20, 900),
        random.logBetween(0.1, 3) * GIB,
      ]);
      const card = working(
        (t) => 6 * GIB + Math.max(0, ...requests.map(([at, bytes]) => (t >= at ? bytes : 0))),
        (t) => (requests.some(([at]) => t >= at && t < at + 3) ? 80 : 0),
      );
      expect(
        detect(synthesize({ seconds: 900, cards: [card] })).findings.filter(isAlarm),
        `seed ${seed}`,
      ).toEqual([]);
    }
  });
});

describe.each(['processes', 'windows'])('processes, seen as %s', (view) => {
  const helpers = (count) =>
    Array.from({ length: count }, (_, place) => ({
      pid: 100 + place,
      name: 'node',
      memoryBytes: 400 * MIB,
      utilizationPercent: 0,
    }));
  const runner = (t, period, bytes, name) =>
    t % period > 3 && { pid: 500 + Math.floor(t / period), name, memoryBytes: bytes };

  test('helpers that each load leaves behind are a leak, and are named', () => {
    const card = cardOf((t) => [...helpers(1 + Math.floor(t / 50)), runner(t, 50, 6 * GIB, 'node')], {
      view,
    });
    const { finding } = judge('leak', { seconds: 390, cards: [card] });
    expect(finding).toMatchObject({ severity: 'warning', evidence: { basis: 'process-count' } });
    expect(finding.pids).toEqual(expect.arrayContaining([102, 103, 104, 105, 106]));
    expect(finding.pids.filter((pid) => pid >= 500)).toEqual([]);
    expect(verdictOn(390, card)).toBe('alarm');
  });

  test('three such helpers are undecided', () => {
    expect(
      verdictOn(
        190,
        cardOf((t) => helpers(1 + Math.floor(t / 50)), { view }),
      ),
    ).toBe('undecided');
  });

  test('workers that are replaced in turn are no leak', () => {
    const card = cardOf((t) => helpers(8 + Math.floor(t / 30)).slice(-8), { view });
    expect(judge('leak', { seconds: 600, cards: [card] })).toMatchObject({ life: [], undecided: '' });
  });

  test("a server's models that are loaded in turn are an alarm, and no cache", () => {
    const card = cardOf((t) => [runner(t, 30, (t % 60 < 30 ? 9 : 4) * GIB, 'ollama')], { view });
    const { finding } = judge('starvation', { seconds: 300, cards: [card] });
    expect(finding).toMatchObject({ severity: 'warning', evidence: { pattern: 'reloading', stalls: 10 } });
    expect(finding.summary).toContain('9 GiB and 4 GiB over and over, though they would fit together');
    expect(verdictOn(300, card)).toBe('undecided');
  });

  test('a queue of like jobs is neither', () => {
    const card = cardOf((t) => [runner(t, 60, 4 * GIB, 'python')], { view });
    expect(detect(synthesize({ seconds: 600, cards: [card] })).findings.filter(isAlarm)).toEqual([]);
  });
});

test("with no agent, a short run does not clear a Python job's large cache", () => {
  const verdict = (seconds, gib) =>
    verdictOf(
      batchesOfRun({ seconds, intervalMs: 1000, cards: [jobCard(() => gib * GIB)] }, { agent: false }),
    );
  expect([verdict(30, 10), verdict(30, 2), verdict(120, 10)]).toEqual(['undecided', 'clear', 'clear']);
});
