import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { cutAt } from '../../bench/accuracy/synthetic.js';
import { analyze, checkGates, replay, toText } from '../../lib/index.js';
import { FINDING_CODES } from '../../lib/model/finding.js';
import { scratchFolder } from '../profiler/machines.js';
import {
  batchesOfRun,
  cardOf,
  GiB,
  jobCard,
  leakGate,
  memoryGate,
  MiB,
  outcome,
  reportOfRun,
  stranger,
} from './runs.js';

const during = (t, from, to) => t >= from && t < to;

function fileOf(content) {
  const path = join(scratchFolder(), 'log');
  writeFileSync(path, content);
  return path;
}

function logOf(columns, rows, valuesAt) {
  const lines = Array.from({ length: rows }, (_, second) => {
    const clock = new Date(second * 1000).toISOString().slice(11, 23);
    return `2025/03/01 ${clock}, 0, ${valuesAt(second)}\n`;
  });
  return `timestamp, index, ${columns}\n${lines.join('')}`;
}

describe('the memory gate', () => {
  const spike = (t) => (during(t, 2.3, 2.4) ? 10 * GiB : 0);
  /** Lists only on whole seconds. */
  const seldomListed = ({ at }) => ({
    at: (t) => ({ ...at(t), ...(t % 1 > 0 && { processes: undefined }) }),
  });
  const gateOn = async (card, warnings = []) =>
    memoryGate(await reportOfRun({ seconds: 6, cards: [seldomListed(card)], warnings }), 2 * GiB);
  const beside = (strangerBytes, options = {}) =>
    cardOf(
      (t) => [t > 0 && { memoryBytes: 512 * MiB }, strangerBytes(t) > 0 && stranger(strangerBytes(t))],
      options,
    );

  test.each([
    ['alone', () => 0, 'exceeded'],
    ['beside a pool', () => 12 * GiB, 'undecided'],
    ['after a stranger has left', (t) => (t < 0.5 ? 12 * GiB : 0), 'undecided'],
    ['before a stranger comes', (t) => (t > 4.5 ? 12 * GiB : 0), 'undecided'],
  ])('does not pass a spike between two lists, %s', async (_, strangerBytes, expected) => {
    expect(await gateOn(beside(strangerBytes, { unlisted: spike }))).toBe(expected);
    expect(await gateOn(beside(strangerBytes, { unlisted: spike }), ['pids-hidden'])).not.toBe('pass');
  });

  test.each([
    ['holds a pool', () => 20 * GiB],
    ['leaks', (t) => (1 + 3 * t) * GiB],
    ['arrives between lists', (t) => (t > 2.5 ? 12 * GiB : 0)],
    ['leaves between lists', (t) => (t < 2.5 ? 12 * GiB : 0)],
    ['shrinks', (t) => (20 - 3 * t) * GiB],
  ])('passes a small job beside a stranger that %s', async (_, strangerBytes) => {
    expect(await gateOn(beside(strangerBytes))).toBe('pass');
  });

  test.each([
    ['stays', () => 6 * GiB],
    ['is partly given back', (t) => (t < 3 ? 6 * GiB : GiB)],
  ])("does not count the desktop's or another container's memory, which %s", async (_, unlisted) => {
    expect(await gateOn(jobCard(() => 512 * MiB, { view: 'windows', unlisted }))).toBe('pass');
    expect(
      await gateOn(
        jobCard(() => 512 * MiB, { unlisted }),
        ['pids-hidden'],
      ),
    ).toBe('pass');
    expect(await gateOn(jobCard(() => 3 * GiB, { view: 'windows', unlisted }))).toBe('exceeded');
  });

  test('on Windows, does not pass a job that grows into what others gave back', async () => {
    const unlisted = (t) => (t < 2 ? 6 * GiB : 0);
    const card = jobCard((t) => (t < 4 ? 1.5 * GiB : 3 * GiB), { view: 'windows', unlisted });
    expect(await gateOn(card)).not.toBe('pass');
  });

  test('on Windows, cannot tell whose a rise is once a stranger has come', async () => {
    expect(await gateOn(beside((t) => (t > 2.5 ? 12 * GiB : 0), { view: 'windows' }))).toBe('undecided');
  });
});

describe('the leak gate', () => {
  const leaking = (t) => 512 * MiB + Math.floor(t * 5) * 0.4 * GiB;
  const views = ['processes', 'windows', 'no list'];
  const gateOn = async (seconds, bytes, view) =>
    leakGate(await reportOfRun({ seconds, cards: [jobCard(bytes, { view, unlisted: () => 300 * MiB })] }));

  describe.each(views)('with %s', (view) => {
    test.each([
      ['exits', 10.3, (t) => (t < 10 ? leaking(t) : null)],
      ['exits within the last frame', 10.1, (t) => (t < 10.05 ? leaking(t) : null)],
      ['frees it and exits', 11, (t) => (t < 10 ? leaking(t) : t < 10.7 ? 512 * MiB : null)],
      ['frees it bit by bit', 12, (t) => (t < 10 ? leaking(t) : t < 11 ? leaking(110 - 10 * t) : null)],
      ['exits, and the script goes on', 60, (t) => (t < 10 ? leaking(t) : null)],
      ['starts late and exits', 41, (t) => (t < 30 ? 512 * MiB : t < 40 ? leaking(t - 30) : null)],
      ['exits, and a level one follows', 60, (t) => (t < 10 ? leaking(t) : t < 12 ? null : GiB)],
    ])('does not pass a job that leaks 20 GiB in 10 s and %s', async (_, seconds, bytes) => {
      expect(await gateOn(seconds, bytes, view)).not.toBe('pass');
    });

    const loading = (t, from) => 512 * MiB + Math.min(4, Math.max(0, Math.floor((t - from) * 4))) * GiB;
    test.each([
      ['allocates once and exits', 0.5, (t) => (during(t, 0.2, 0.4) ? GiB : null)],
      ['is short', 2, (t) => (t < 1.9 ? GiB : null)],
      ['loads in four steps and works', 4, (t) => (t < 3.9 ? loading(t, 0) : null)],
      [
        'starts slowly, loads in four steps and works',
        13,
        (t) => (during(t, 8, 12.9) ? loading(t, 8) : null),
      ],
      [
        'takes and frees the same in turn',
        20,
        (t) => (t < 19.9 ? (1 + (Math.floor(t * 2) % 4)) * GiB : null),
      ],
    ])('passes a job that %s', async (_, seconds, bytes) => {
      expect(await gateOn(seconds, bytes, view)).toBe('pass');
    });
  });

  test.each([
    ['pool', () => 20 * GiB],
    ['growth', (t) => GiB + Math.max(0, Math.floor(t - 142)) * GiB],
    ['leak', (t) => GiB + Math.floor(t) * 100 * MiB],
  ])("passes beside a stranger's %s", async (kind, bytes) => {
    const level = jobCard(() => GiB);
    const shared = cardOf((t) => [t > 0 && { memoryBytes: GiB }, stranger(bytes(t))]);
    const layouts = [
      [shared],
      [level, cardOf((t) => [stranger(bytes(t))])],
      [jobCard(() => GiB, { view: 'windows' }), cardOf((t) => [stranger(bytes(t))], { view: 'windows' })],
    ];
    for (const cards of layouts) {
      const report = await reportOfRun({ seconds: 150, intervalMs: 500, cards });
      expect([leakGate(report), memoryGate(report, 2 * GiB)]).toEqual(['pass', 'pass']);
      const leaks = report.findings.filter(({ code }) => code === 'leak');
      expect(leaks).toMatchObject(kind === 'leak' ? [{ severity: 'critical', pids: [900] }] : []);
    }
  });
});

describe('data that cannot show a thing', () => {
  const gates = { failOn: ['leak'], maxMemoryBytes: 20 * GiB };
  const level = { seconds: 30, cards: [jobCard(() => GiB)] };
  const everything =
    'memory.used [MiB], memory.total [MiB], utilization.gpu [%], power.draw [W], power.limit [W]';
  const levelLog = (rows) => logOf(everything, rows, () => '900, 24576, 90, 200, 300');

  test.each(FINDING_CODES)('leaves %s undecided', async (code) => {
    const reports = [
      await analyze(fileOf(levelLog(1))),
      await analyze(fileOf(logOf('power.draw [W]', 300, () => 200))),
      await reportOfRun(level, { detectors: [] }),
    ];
    for (const report of reports) {
      expect(outcome(report, { failOn: [code] })).toBe('undecided');
      expect(outcome(report, { failOn: [code], allowUndecided: true })).toBe('pass');
    }
  });

  test('one row shows no peak, and a level log passes', async () => {
    expect(memoryGate(await analyze(fileOf(levelLog(1))), GiB)).toBe('undecided');
    expect(memoryGate(await analyze(fileOf(levelLog(1))), MiB)).toBe('exceeded');
    expect(outcome(await analyze(fileOf(levelLog(60))), gates)).toBe('pass');
  });

  const aborted = (batches) => {
    const controller = new AbortController();
    async function* firstOnly() {
      for await (const batch of batches) {
        yield batch;
        controller.abort();
        await new Promise(() => {});
      }
    }
    return analyze(firstOnly(), { signal: controller.signal });
  };
  const gzipped = gzipSync(logOf('memory.used [MiB]', 5000, () => 900));
  const blind = (t) => (t < 10 ? level.cards[0].at(t) : { memoryUsedBytes: NaN });

  test.each([
    ['a cut gzip log', () => analyze(fileOf(gzipped.subarray(0, gzipped.length / 2)))],
    ['a run with no end', () => analyze(cutAt(batchesOfRun(level)[0], [10]).slice(0, 1))],
    ['batches that were abandoned', () => aborted(replay(fileOf(levelLog(60))))],
    ['a card that stopped answering', () => reportOfRun({ seconds: 30, cards: [{ at: blind }] })],
    ['a long gap', () => reportOfRun({ ...level, events: [{ seconds: 25, value: 20_000 }] })],
  ])('%s passes no gate, and is not headed as clear', async (_, reportOn) => {
    const report = await reportOn();
    expect(checkGates(report, gates).map(({ gate, reason }) => `${gate} ${reason}`)).toEqual([
      'failOn undecided',
      'maxMemoryBytes undecided',
    ]);
    expect(outcome(report, { ...gates, allowUndecided: true })).toBe('pass');
    expect(toText(report).split('\n')[0]).toMatch(/not measured/);
  });

  test('ticks that a full buffer dropped cost no pass, since their peak is kept', async () => {
    const [batch, end] = batchesOfRun({ ...level, events: [{ seconds: 25, value: 20_000 }] });
    expect(outcome(await analyze([{ ...batch, dropped: 200 }, end]), gates)).toBe('pass');
  });

  test('a short gap costs no pass, and allowUndecided excuses no failure', async () => {
    const report = await reportOfRun({ ...level, events: [{ seconds: 25, value: 1500 }] });
    expect(outcome(report, gates)).toBe('pass');
    expect(outcome(report, { maxMemoryBytes: MiB, allowUndecided: true })).toBe('exceeded');
  });
});
