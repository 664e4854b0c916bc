import { describe, expect, test } from 'vitest';
import { synthesize } from '../../bench/accuracy/synthetic.js';
import { analyze, toText } from '../../lib/index.js';
import { cardOf, GiB, JOB, jobCard, leakGate, marksOf, memoryGate, MiB, reportOfRun } from './runs.js';

const codesOf = ({ findings }) => findings.map(({ code }) => code);

describe.each([
  ['python', () => 'python'],
  ['VLLM::Worker_TP0', (rank) => `VLLM::Worker_TP${rank}`],
  ['sglang::scheduler_DP0_TP0', (rank) => `sglang::scheduler_DP${rank >> 1}_TP${rank % 2}`],
  ['trainer [rank 8]', (rank) => `trainer [rank ${rank + 8}]`],
])('four ranks called %s that hold 18, 6, 6 and 6 GiB', (_, nameOf) => {
  test.each([
    ['no job is named', {}, {}],
    ['their launcher is the job', { pids: [5] }, {}],
    ['a log gives only their names', {}, { parentPid: null, startMs: null }],
  ])('are an imbalance when %s', async (_, options, known) => {
    const cards = [18, 6, 6, 6].map((gib, rank) =>
      cardOf(() => [{ pid: 10 + rank, name: nameOf(rank), memoryBytes: gib * GiB, ...known }]),
    );
    const report = await analyze([synthesize({ seconds: 120, cards })], options);
    expect(codesOf(report)).toContain('memory-imbalance');
  });
});

test.each(['012', '021', '102', '120', '201', '210'])(
  'a level job with a child and a grandchild retains nothing, listed in the order %s',
  async (order) => {
    const family = [JOB, 8, 9].map((pid) => ({ pid, parentPid: pid - 1, memoryBytes: 8 * GiB }));
    const together = [cardOf(() => [...order].map((place) => family[place]))];
    const apart = [...order].map((place) => cardOf(() => [family[place]]));
    for (const cards of [together, apart]) {
      const report = await analyze([synthesize({ seconds: 5, cards })], { pids: [JOB] });
      expect(report.devices.map(({ subject }) => subject.retainedBytes)).toEqual(cards.map(() => 0));
      expect(report.processes.map(({ subject }) => subject)).toEqual([true, true, true]);
      expect(report.disturbances).toEqual([]);
    }
  },
);

describe('two senders of liveBytes', () => {
  const seconds = 150;
  const senders = {
    unnamed: [{}, {}],
    'in one process': [{ pid: JOB }, { pid: JOB }],
    'with allocators': [
      { pid: JOB, allocator: 'torch' },
      { pid: JOB, allocator: 'cupy' },
    ],
    'with PIDs': [{ pid: JOB }, { pid: 8 }],
  };
  const cases = Object.keys(senders).flatMap((who) =>
    [0.2, 1, 5].flatMap((every) => [6 * GiB, 64 * MiB, 1.5 * GiB].map((level) => [who, every, level])),
  );

  describe.each([
    ['inside a level pool', () => 18 * GiB],
    ['that fills the card', (t) => 8 * GiB + Math.floor(t) * 20 * MiB],
  ])('with a leak %s', (_, cardBytes) => {
    test.each(cases)('%s, every %d s, beside %d level bytes, still confirm it', async (who, every, level) => {
      const [leaking, other] = senders[who];
      const marks = marksOf(
        seconds,
        every,
        (t) => ({ ...leaking, value: GiB + Math.floor(t) * 20 * MiB }),
        () => ({ ...other, value: level }),
      );
      const report = await reportOfRun({ seconds, intervalMs: 500, cards: [jobCard(cardBytes)], marks });
      expect(report.findings.filter(({ code }) => code === 'leak')).toMatchObject([
        { confidence: 'confirmed', devices: [0] },
      ]);
      expect(leakGate(report)).toBe('found');
    });
  });

  test.each(cases)('%s, every %d s, level at 1 GiB and %d bytes, pass', async (who, every, level) => {
    const [one, other] = senders[who];
    const marks = marksOf(
      seconds,
      every,
      () => ({ ...one, value: GiB }),
      () => ({ ...other, value: level }),
    );
    const cards = [jobCard(() => 18 * GiB)];
    expect(leakGate(await reportOfRun({ seconds, intervalMs: 500, cards, marks }))).toBe('pass');
  });

  test('on two cards name the card that leaks', async () => {
    const marks = marksOf(
      seconds,
      1,
      () => ({ device: 0, value: 6 * GiB }),
      (t) => ({ device: 1, value: GiB + t * 20 * MiB }),
    );
    const cards = [jobCard(() => 18 * GiB), jobCard(() => 18 * GiB)];
    const { findings } = await reportOfRun({ seconds, intervalMs: 500, cards, marks });
    expect(findings.filter(({ code }) => code === 'leak')).toMatchObject([{ devices: [1] }]);
  });
});

test("a helper's level counter does not explain away the leak of the process on the card", async () => {
  const marks = marksOf(150, 1, () => ({ pid: 8, value: 64 * MiB }));
  const cards = [jobCard((t) => GiB + Math.floor(t / 20) * GiB)];
  expect(leakGate(await reportOfRun({ seconds: 150, intervalMs: 500, cards, marks }))).not.toBe('pass');
});

test('the counters of eight ranks reach the report, its text and the memory gate', async () => {
  const ranks = [0, 1, 2, 3, 4, 5, 6, 7];
  const senders = ranks.flatMap((device) =>
    ['liveBytes', 'reservedBytes'].map((name) => () => ({ name, device, value: (device + 1) * GiB })),
  );
  const cards = ranks.map(() => jobCard(() => GiB, { view: 'windows' }));
  const report = await reportOfRun({ seconds: 3, cards, marks: marksOf(3, 1, ...senders) });
  expect(report.counters.map(({ device, max }) => [device, max / GiB])).toEqual(
    [...ranks, ...ranks].map((device) => [device, device + 1]),
  );
  expect(toText(report, { verbose: true })).toMatch(/reservedBytes.*8(\.00?)? GiB/);
  expect(memoryGate(report, 7 * GiB)).toBe('exceeded');
});
