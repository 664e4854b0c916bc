import { describe, expect, test } from 'vitest';
import { Random } from '../../../bench/accuracy/random.js';
import { GIB } from '../../../lib/model/units.js';
import { judge, secondsOf } from './compute-runs.js';

const stalling = (second, level = 95) => (second % 4.3 < 1.72 ? level : 0);

function card(percent, cpu?, more = {}) {
  const at = (second) => ({
    utilizationPercent: percent(second),
    memoryUsedBytes: 12 * GIB,
    processes: cpu && [{ pid: 7, name: 'python', memoryBytes: 12 * GIB, cpuPercent: cpu(second), ...more }],
  });
  return { at };
}

const starvation = (seconds, cards, more = {}, thresholds = {}) =>
  judge('starvation', { seconds, cards, ...more }, thresholds);

describe('finds', () => {
  test.each([1, 100, 1000])('the period and the idle share, with samples %i ms apart', (intervalMs) => {
    const { findings, story } = starvation(60, [card(stalling)], { intervalMs });
    expect(story).toEqual(['opened']);
    expect(findings[0].evidence.pattern).toBe('periodic');
    expect(Math.abs(findings[0].evidence.periodMs - 4300)).toBeLessThan(200);
    expect(Math.abs(findings[0].evidence.idlePercent - 60)).toBeLessThan(7);
  });

  test.each([
    { periodS: 2.5, refreshS: 0.2, intervalMs: 100, seconds: 20 },
    { periodS: 4, refreshS: 0.2, intervalMs: 1000, seconds: 30 },
    { periodS: 10, refreshS: 0.2, intervalMs: 1000, seconds: 55 },
    { periodS: 2.5, refreshS: 1, intervalMs: 100, seconds: 15, cpu: () => 100 },
    { periodS: 3.3, refreshS: 0.2, intervalMs: 100, seconds: 11, cpu: () => 100 },
  ])('a period within a few cycles: %o', ({ periodS, refreshS, intervalMs, seconds, cpu }) => {
    const held = (second) => Math.floor(second / refreshS + 1e-6) * refreshS;
    const percent = (second) => (held(second) % periodS < 0.45 * periodS ? 90 : 0);
    const [{ evidence }] = starvation(seconds, [card(percent, cpu)], { intervalMs }).findings;
    expect(evidence.pattern).toBe('periodic');
    expect(Math.abs(evidence.periodMs / periodS - 1000)).toBeLessThan(100);
  });

  test('stalls in a job that also leaks, and says what else they could be', () => {
    const at = (second) => ({
      utilizationPercent: stalling(second),
      memoryUsedBytes: (4 + second / 25) * GIB,
    });
    expect(starvation(60, [{ at }]).findings).toMatchObject([
      { confidence: 'suspected', summary: expect.stringContaining('unless it serves requests on a timer') },
    ]);
  });

  test('stalls in samples a minute apart, and warns that the period may be shorter', () => {
    const { findings } = starvation(4 * 3600, [card(stalling)], { intervalMs: 60_000 });
    expect(findings).toHaveLength(1);
    expect(findings[0].advice.join()).toContain('true period may be shorter');
  });

  test('a cycle from 0 to 14% within 20 s, and does not advise a larger batch on a full card', () => {
    const full = {
      ...card(
        (second) => stalling(second, 14),
        () => 100,
      ),
      memoryTotalBytes: 12.5 * GIB,
    };
    const [finding] = starvation(20, [full], { intervalMs: 100 }).findings;
    expect(finding).toMatchObject({ confidence: 'confirmed', pids: [7], evidence: { cpuPercent: 100 } });
    const advice = finding.advice.join('\n');
    for (const word of ['workers', 'prefetch', 'augmentation', 'num_workers']) expect(advice).toContain(word);
    expect(advice).toContain('Leave the batch size alone');
    expect(advice).not.toMatch(/more work in each call|batch the inputs|max-num-seqs/);
  });

  test('a job that is bound by one core', () => {
    const { findings } = starvation(25, [
      card(
        () => 2,
        () => 99,
      ),
    ]);
    expect(findings).toMatchObject([{ evidence: { pattern: 'host-bound', idlePercent: 98 } }]);
  });

  test('one finding for the ranks of a job, and closes it once when the stalls end', () => {
    const rank = card((second) => (second > 100 && second < 300 ? stalling(second) : 95));
    const { findings, story } = starvation(500, [rank, rank, card(() => 95), rank]);
    expect(story).toEqual(['opened', 'closed']);
    expect(findings[0].devices).toEqual([0, 1, 3]);
    expect(findings[0].summary).toMatch(/^GPUs 0, 1 and 3 are idle/);
    expect(Math.abs(secondsOf(findings[0].startMs) - 100)).toBeLessThan(5);
    expect(Math.abs(secondsOf(findings[0].endMs) - 300)).toBeLessThan(5);
  });

  test('a trouble that comes back each epoch without reopening each time', () => {
    const { story } = starvation(7200, [
      card(
        (second) => (second % 200 < 100 ? stalling(second) : 95),
        () => 100,
      ),
    ]);
    expect(story.filter((type) => type === 'opened').length).toBeLessThanOrEqual(3);
    expect(story.at(-1)).toBe('opened');
  });
});

describe('passes over', () => {
  const random = new Random(3);
  const requests = Array.from({ length: 20_000 }, () => (random.chance(0.15) ? 80 : 0));

  test.each([
    [
      'an idle card',
      card(
        () => 0,
        () => 0,
      ),
    ],
    [
      'a pause for each checkpoint',
      card(
        (second) => (second % 60 < 3 ? 0 : 97),
        () => 100,
      ),
    ],
    [
      'loading, shard by shard',
      {
        at: (second) => ({
          utilizationPercent: second % 4 ? 0 : 40,
          memoryUsedBytes: GIB * (1 + (second >> 2)),
        }),
      },
    ],
    [
      'short jobs in turn',
      {
        at: (second) => ({
          utilizationPercent: second % 10 < 5 ? 0 : 99,
          memoryUsedBytes: second % 10 < 5 ? 0 : GIB,
        }),
      },
    ],
  ])('%s', (_name, healthy) => {
    expect(starvation(300, [healthy])).toMatchObject({ events: [], undecided: [] });
  });

  test('a server that is watched for hours, and one that is known by name', () => {
    const server = card(
      (second) => requests[second],
      (second) => 2 + requests[second],
    );
    expect(starvation(19_999, [server]).events).toEqual([]);
    for (const name of ['ollama', '/opt/bin/tritonserver']) {
      expect(starvation(300, [card(stalling, (second) => stalling(second), { name })]).events).toEqual([]);
    }
  });

  test('a client that calls twice a minute', () => {
    expect(starvation(600, [card((second) => (second % 30 < 1 ? 60 : 0))]).events).toEqual([]);
  });

  test('compiling, once the work begins', () => {
    const { story, findings } = starvation(120, [
      card(
        (second) => (second < 50 ? 1 : 96),
        () => 100,
      ),
    ]);
    expect({ story, findings }).toEqual({ story: ['opened', 'withdrawn'], findings: [] });
  });
});

test.each([
  ["the process's CPU", card(() => 12)],
  [
    'which device it uses',
    card(
      () => 0,
      () => 100,
    ),
  ],
  ['evenly spaced', { at: (second) => ({ utilizationPercent: stalling(second, 14), memoryUsedBytes: GIB }) }],
  ['its queue', card(stalling, () => 5, { name: 'vllm' })],
  ['utilization.gpu', { at: () => ({ memoryUsedBytes: GIB }) }],
])('leaves it undecided, and mentions %s', (wanted, unclear) => {
  expect(starvation(120, [unclear])).toMatchObject({
    findings: [],
    undecided: [{ code: 'starvation', devices: [0], message: expect.stringContaining(wanted) }],
  });
});

test('takes its thresholds from the caller', () => {
  expect(starvation(120, [card(stalling)], {}, { starvedIdlePercent: 80 }).findings).toEqual([]);
});

describe('a card that works for under half of the time', () => {
  const random = new Random(5);
  const flicker = Array.from({ length: 31 }, () => random.pick([0, 0, 4, 9, 12]));
  const loads = {
    'steadily at 12%': () => 12,
    'steadily at 45%': () => 45,
    'in a flicker': (second) => flicker[second],
    'in two bursts': (second) => (second % 22 < 5 ? 100 : 0),
  };

  test.each(Object.keys(loads))('%s is never passed over, in half a minute', (name) => {
    const percent = loads[name];
    const alone = { at: (second) => ({ utilizationPercent: percent(second) }) };
    const growing = {
      at: (second) => ({ utilizationPercent: percent(second), memoryUsedBytes: GIB * (1 + second / 20) }),
    };
    for (const seen of [alone, growing, card(percent), card(percent, () => 20), card(percent, () => 100)]) {
      const { findings, undecided } = starvation(30, [seen]);
      expect(findings.length + undecided.length).toBe(1);
    }
  });

  test('is not passed over after an hour of full load', () => {
    expect(starvation(4000, [card((second) => (second < 3600 ? 95 : 35))]).undecided).toHaveLength(1);
  });
});

test("a finding's figures are those of its whole span", () => {
  const percent = (second) => (second % 5 < (second < 600 ? 1 : 4) ? 100 : 0);
  const [{ evidence }] = starvation(1200, [card(percent, () => 100)]).findings;
  expect(evidence.meanUtilizationPercent).toBeCloseTo(50, -0.5);
  expect(evidence.idlePercent).toBeCloseTo(50, -0.5);
});
