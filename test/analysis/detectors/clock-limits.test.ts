import { describe, expect, test } from 'vitest';
import { isAlarm } from '../../../lib/model/finding.js';
import { CLOCK_REASONS } from '../../../lib/model/metrics.js';
import { judge, secondsOf } from './compute-runs.js';

const BRAKE = CLOCK_REASONS['power-brake'] | CLOCK_REASONS['hardware-slowdown'];
const FREE = {
  utilizationPercent: 99,
  powerWatts: 250,
  powerLimitWatts: 300,
  smClockMhz: 1800,
  temperatureCelsius: 65,
  clockReasons: 0,
};
const IDLE = { utilizationPercent: 0, powerWatts: 20, smClockMhz: 210, clockReasons: CLOCK_REASONS.idle };
const CAPPED = { powerWatts: 299, smClockMhz: 1620, clockReasons: CLOCK_REASONS['power-cap'] };
const BRAKED = { powerWatts: 90, smClockMhz: 450, clockReasons: BRAKE };
const HOT = { smClockMhz: 1350, temperatureCelsius: 88, clockReasons: CLOCK_REASONS['software-thermal'] };

const card = (change, without = {}) => ({
  maxSmClockMhz: 1800,
  at: (second) => ({ ...FREE, ...change(second), ...without }),
});
const during = (from, to, state) => (second) => (second >= from && second < to ? state : {});
const NO_REASONS = { clockReasons: undefined };

describe('power-limit', () => {
  const power = (seconds, cards, intervalMs?) => judge('power-limit', { seconds, cards, intervalMs });

  test('a card at its cap is info, with the clock that it loses', () => {
    expect(power(60, [card(() => CAPPED)]).findings).toMatchObject([
      {
        severity: 'info',
        confidence: 'confirmed',
        evidence: { cause: 'cap', clockLossPercent: 10, reasons: ['power-cap'] },
      },
    ]);
    expect(power(60, [card(() => CAPPED, NO_REASONS)]).findings).toMatchObject([
      { severity: 'info', confidence: 'suspected' },
    ]);
  });

  test.each([
    [1, 0.1],
    [1000, 1],
    [60_000, 60],
  ])('a brake is critical, and opens and closes once, with samples %i ms apart', (intervalMs, scale) => {
    const { findings, story } = power(
      Math.max(60, 200 * scale),
      [card(during(60 * scale, 120 * scale, BRAKED))],
      intervalMs,
    );
    expect(story).toEqual(['opened', 'closed']);
    expect(findings).toMatchObject([
      { severity: 'critical', evidence: { cause: 'brake', clockLossPercent: 75, onlyTogether: null } },
    ]);
    expect(Math.abs(secondsOf(findings[0].startMs) - 60 * scale)).toBeLessThanOrEqual(5 * Math.max(1, scale));
  });

  test('a brake on a capped card is a finding of its own', () => {
    const { findings } = power(90, [card((second) => (second < 60 ? CAPPED : BRAKED))]);
    expect(findings.map(({ severity }) => severity)).toEqual(['critical', 'info']);
  });

  test('a run of a second or two is still judged', () => {
    expect(power(1.5, [card(() => BRAKED)], 100).findings).toHaveLength(1);
  });

  test.each([
    ['a brake', BRAKED, 30, 999],
    ['a lowered limit', { ...CAPPED, powerWatts: 150, powerLimitWatts: 150, smClockMhz: 1100 }, 30, 999],
    ['no reason at all', { powerWatts: 150, smClockMhz: 1100 }, 30, 999],
    ['a brake, and are seen apart only afterwards', BRAKED, 0, 40],
  ])('cards that slow together point at their supply, when they show %s', (_name, slow, from, to) => {
    const cards = [
      card(during(from, to, slow)),
      card((second) => (second >= from && second < to ? slow : IDLE)),
    ];
    const findings = power(90, cards).findings.filter(isAlarm);
    expect(findings).toHaveLength(1);
    expect(findings[0].evidence.onlyTogether).toEqual({ devices: [0, 1], smClockApartMhz: 1800 });
    expect(findings[0].summary).toContain('shared power supply');
    expect(findings[0].advice[0]).toMatch(/^To confirm/);
  });

  test('a brake starts when it is flagged, not with the healthy load before it', () => {
    const turns = (from) =>
      card((second) => (second >= 12 ? BRAKED : second >= from && second < from + 6 ? {} : IDLE));
    const [{ startMs, evidence }] = power(25, [turns(0), turns(6)], 100).findings;
    expect(Math.abs(secondsOf(startMs) - 12)).toBeLessThan(0.5);
    expect(evidence).toMatchObject({
      limitedPercent: 100,
      powerWatts: 90,
      onlyTogether: { devices: [0, 1] },
    });
  });

  test('a cap flagged far below the limit, at a much lower clock, is not called normal', () => {
    const { findings } = power(60, [card(() => ({ ...CAPPED, powerWatts: 160, smClockMhz: 1050 }))]);
    expect(findings).toMatchObject([{ severity: 'warning', evidence: { cause: 'held-down' } }]);
  });

  test('slowness with no reason is undecided, unless a finding already explains it', () => {
    const slow = { smClockMhz: 600, powerWatts: 90 };
    const asks = (wanted) => ({ findings: [], undecided: [{ message: expect.stringContaining(wanted) }] });
    expect(power(60, [card(() => slow), card(() => slow)])).toMatchObject(asks('one card at a time'));
    const inTurn = (without) => [
      card(during(30, 99, slow), without),
      card((second) => (second < 30 ? IDLE : slow), without),
    ];
    expect(power(90, inTurn({ ...NO_REASONS, smClockMhz: undefined }))).toMatchObject(asks('shared supply'));
    expect(power(90, inTurn({}))).toMatchObject({ findings: [{ severity: 'warning' }], undecided: [] });
  });

  test('cards that were never seen apart get the test, and no blame on the supply', () => {
    const [finding] = power(60, [card(() => BRAKED), card(() => BRAKED)]).findings;
    expect(finding.devices).toEqual([0, 1]);
    expect(finding.summary).not.toContain('supply');
    expect(finding.advice.join()).toContain('one card at a time');
  });

  test.each([
    [
      'a locked clock',
      () => ({ smClockMhz: 600, powerWatts: 80, clockReasons: CLOCK_REASONS['application-clocks'] }),
    ],
    ['a cap flagged while idle', () => ({ ...IDLE, clockReasons: CLOCK_REASONS['power-cap'] })],
    [
      'a moment of slowdown',
      (second) => (second % 7 ? {} : { clockReasons: CLOCK_REASONS['hardware-slowdown'] }),
    ],
    ['heat', () => HOT],
  ])('passes over %s', (_name, change) => {
    expect(power(120, [card(change)])).toMatchObject({ events: [], undecided: [] });
  });
});

describe('thermal-limit', () => {
  const thermal = (cards) => judge('thermal-limit', { seconds: 120, cards });

  test.each([
    ['warning', 'software-thermal', HOT, {}],
    ['critical', 'hardware-thermal', { ...HOT, clockReasons: CLOCK_REASONS['hardware-thermal'] }, {}],
    ['info', 'software-thermal', { ...HOT, smClockMhz: 1785, temperatureCelsius: 78 }, {}],
    ['warning', 'hot', HOT, NO_REASONS],
  ])('is %s for %s', (severity, cause, state, without) => {
    expect(thermal([card(during(30, 999, state), without)]).findings).toMatchObject([
      { severity, evidence: { cause } },
    ]);
  });

  test('cards that overheat together point at their cooling', () => {
    const { findings } = thermal([card(during(30, 999, HOT)), card((second) => (second < 30 ? IDLE : HOT))]);
    expect(findings).toMatchObject([{ devices: [0, 1], summary: expect.stringContaining('shared cooling') }]);
  });

  test('heat alone is no finding, and without the reasons it is undecided', () => {
    const warm = () => ({ temperatureCelsius: 86 });
    expect(thermal([card(warm)])).toMatchObject({ findings: [], undecided: [] });
    expect(thermal([card(warm, NO_REASONS)])).toMatchObject({ findings: [], undecided: [{ devices: [0] }] });
  });
});

test.each(['power-limit', 'thermal-limit'])('%s is undecided when only memory was recorded', (code) => {
  const { undecided } = judge(code, { seconds: 60, cards: [{ at: () => ({ memoryUsedBytes: 1 }) }] });
  expect(undecided).toMatchObject([{ code, message: expect.stringContaining('Record') }]);
});
