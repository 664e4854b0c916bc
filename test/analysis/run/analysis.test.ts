import { describe, expect, test } from 'vitest';
import { detect } from '../../../bench/accuracy/detect.js';
import { cutAt, START_MS, synthesize } from '../../../bench/accuracy/synthetic.js';
import { defaultDetectors } from '../../../lib/analysis/detectors/index.js';
import { Analysis } from '../../../lib/analysis/analysis.js';
import { FINDING_CODES } from '../../../lib/model/finding.js';
import { GIB, MIB } from '../../../lib/model/units.js';

const leaking = synthesize({
  seconds: 60,
  cards: [{ at: (t) => ({ memoryUsedBytes: GIB + 100 * MIB * t, temperatureCelsius: 40 + t }) }],
});
const eachSecond = cutAt(
  leaking,
  Array.from({ length: 60 }, (_, second) => second + 1),
);

/** A user's detector that calls `onBatch` with its context and the number of the batch. */
function custom(onBatch, code = 'custom') {
  return {
    code,
    metrics: ['temperatureCelsius'],
    start(context) {
      let count = 0;
      return { push: (batch) => onBatch(context, count++, batch) };
    },
  };
}

test('there is a default detector for every code', () => {
  expect(defaultDetectors.map(({ code }) => code).sort()).toEqual([...FINDING_CODES].sort());
});

test('asks only for what its detectors need', () => {
  expect(new Analysis({ detectors: [custom(() => {})] }).metrics).toEqual(['temperatureCelsius']);
});

describe("a user's detector", () => {
  test('opens, updates and closes a finding under its own code', () => {
    const hot = custom(({ report, close }, second) => {
      if (second === 30) close('gpu0');
      if (second < 10 || second >= 30) return;
      report('gpu0', {
        severity: 'warning',
        devices: [0],
        summary: `Hot for ${second - 10} s.`,
        evidence: { ratio: NaN },
      });
    });
    const { events, findings } = detect(eachSecond, { detectors: [hot] });
    expect(events.map(({ type }) => type)).toEqual(['opened', 'updated', 'updated', 'updated', 'closed']);
    expect(findings).toEqual([
      {
        id: 'custom-1',
        code: 'custom',
        severity: 'warning',
        confidence: 'confirmed',
        devices: [0],
        deviceUuids: ['GPU-0'],
        pids: [],
        startMs: START_MS + 10_000,
        endMs: START_MS + 30_000,
        summary: 'Hot for 19 s.',
        evidence: { ratio: null },
        advice: [],
      },
    ]);
  });

  test('has a change of severity told at once, and a withdrawn finding removed', () => {
    const detector = custom(({ report, withdraw }, second) => {
      if (second < 2) report('a', { severity: second ? 'critical' : 'info', summary: 'Odd.' });
      else withdraw('a');
    });
    const { events, findings } = detect(eachSecond, { detectors: [detector] });
    expect(events.map(({ type, finding }) => `${type} ${finding.severity}`)).toEqual([
      'opened info',
      'updated critical',
      'withdrawn critical',
    ]);
    expect(findings).toEqual([]);
  });

  const fail = () => {
    throw new Error('broken');
  };
  test.each([
    ['in start', { code: 'custom', metrics: [], start: fail }, 'broken'],
    ['in push', custom(fail), 'broken'],
    ['in finish', { code: 'custom', metrics: [], start: () => ({ push() {}, finish: fail }) }, 'broken'],
    [
      'in undecided',
      { code: 'custom', metrics: [], start: () => ({ push() {}, undecided: fail }) },
      'broken',
    ],
    ['by a bad finding', custom(({ report }) => report('a', { severity: 'high', summary: 'x' })), 'severity'],
  ])('that fails %s leaves the others running', (_, detector, cause) => {
    const { findings, undecided } = detect(eachSecond, { detectors: [detector, ...defaultDetectors] });
    expect(findings.map(({ code }) => code)).toContain('leak');
    expect(undecided.find(({ code }) => code === 'custom').message).toContain(cause);
  });

  test('that rejects is stopped, with no unhandled rejection', async () => {
    const engine = new Analysis({ detectors: [custom(async () => fail())] });
    engine.push(leaking);
    await expect.poll(() => engine.verdicts().undecided[0]?.message).toContain('broken');
  });

  test('gets ids of its own when it shares a code', () => {
    const noisy = () => custom(({ report }) => report('a', { severity: 'info', summary: 'Odd.' }));
    const { findings } = detect(leaking, { detectors: [noisy(), noisy()] });
    expect(new Set(findings.map(({ id }) => id)).size).toBe(2);
  });

  test('keeps a bounded number of finished findings, the severe ones first, and says so', () => {
    const flood = custom(({ report, close }) => {
      for (let count = 0; count < 500; count++) {
        report('a', { severity: count === 0 ? 'critical' : 'info', summary: 'Odd.' });
        close('a');
      }
    });
    const { findings, undecided } = detect(leaking, { detectors: [flood] });
    expect(findings).toHaveLength(200);
    expect(findings[0].severity).toBe('critical');
    expect(undecided[0].message).toContain('300 earlier findings');
  });
});

test.each([
  [{ thresholds: { leakSuspect: 1 } }, 'Did you mean leakSuspectMs?'],
  [{ thresholds: { pressurePercent: 150 } }, 'pressurePercent'],
  [{ detectors: [{ code: 'x', metrics: ['heat'], start() {} }] }, 'detectors'],
  [{ pids: [0] }, 'pids'],
])('refuses %j', (options, text) => {
  expect(() => new Analysis(options)).toThrow(
    expect.objectContaining({ code: 'BAD_OPTION', message: expect.stringContaining(text) }),
  );
});

test('a threshold shortens the wait, and an undefined one means the default', () => {
  const young = synthesize({
    seconds: 2,
    intervalMs: 10,
    cards: [{ at: (t) => ({ memoryUsedBytes: GIB + 500 * MIB * t }) }],
  });
  expect(detect(young, { thresholds: { leakSuspectMs: undefined } }).findings).toEqual([]);
  expect(detect(young, { thresholds: { leakSuspectMs: 500, frameMs: 50 } }).findings[0].code).toBe('leak');
});

test('survives no data, and timestamps that are broken or out of order', () => {
  expect(detect([])).toEqual({ events: [], findings: [], undecided: [] });
  const timeMs = leaking.timeMs.slice();
  timeMs.set([NaN, Infinity, START_MS - 5000, -Infinity], 3);
  const { findings, undecided } = detect({ ...leaking, timeMs });
  expect(undecided.filter(({ message }) => message.includes('threw'))).toEqual([]);
  expect(findings.map(({ code }) => code)).toContain('leak');
});
