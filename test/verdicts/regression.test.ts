import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { synthesize } from '../../bench/accuracy/synthetic.js';
import { analyze, checkGates, compare, replay, toCsv, toHtml } from '../../lib/index.js';
import { ENERGY_UNCERTAIN, JOB_STOPPED, note } from '../../lib/model/note.js';
import { comparisonText } from '../../lib/output/text/comparison.js';
import { readings, recordAt, reportOf } from '../allocations/records.js';
import { CLI, launch } from '../profiler/jobs.js';
import { scratchFolder } from '../profiler/machines.js';
import { cardOf, GiB, jobCard, MiB, outcome, reportOfRun, stranger } from './runs.js';

const level = (bytes, options = {}) => jobCard(() => bytes, options);
const runOn = (...cards) => reportOfRun({ seconds: 4, cards });
const gate = (baseline, report, maxIncreasePercent = { peak: 5 }) =>
  outcome(report, { baseline, maxIncreasePercent });
const idle = cardOf(() => []);

describe('the regression gate', () => {
  test.each([
    ['a doubled peak', [level(4 * GiB)], [level(8 * GiB)], 'exceeded'],
    ['a rise within the limit', [level(4 * GiB)], [level(4.1 * GiB)], 'pass'],
    ['one page more', [level(20 * MiB)], [level(22 * MiB)], 'pass'],
    ['the same job on another card', [level(4 * GiB), idle], [idle, level(4 * GiB)], 'pass'],
    ['the same memory spread over two', [level(8 * GiB), idle], [level(4 * GiB), level(4 * GiB)], 'pass'],
    ['a second card on top', [level(8 * GiB), idle], [level(8 * GiB), level(4 * GiB)], 'exceeded'],
    [
      'the lighter card doubling',
      [level(20 * GiB), level(GiB / 2)],
      [level(20 * GiB), level(GiB)],
      'exceeded',
    ],
    ['a job that was never seen', [level(4 * GiB)], [idle], 'undecided'],
  ])('on %s', async (_, before, after, expected) => {
    expect(gate(await runOn(...before), await runOn(...after))).toBe(expected);
  });

  test("judges the job, and not a neighbour's arrival, as does the headline", async () => {
    const shared = cardOf((t) => [t > 0 && { memoryBytes: 4 * GiB }, t > 2 && stranger(10 * GiB)]);
    const [baseline, report] = [await runOn(level(4 * GiB)), await runOn(shared)];
    expect(gate(baseline, report)).toBe('pass');
    expect(comparisonText(compare(baseline, report))).toMatch(/^The job's peak stayed at 4 GiB\./);
  });

  test('is undecided on a figure that either run lacks, a failed job, or a log against a job', async () => {
    const report = await runOn(level(4 * GiB));
    const failed = { ...report, job: { ...report.job, exitCode: 1 } };
    const log = await analyze([synthesize({ seconds: 4, intervalMs: 100, cards: [level(4 * GiB)] })]);
    const outcomes = [
      gate(report, report, { live: 5 }),
      gate(report, failed),
      gate(failed, report),
      gate(log, report),
    ];
    expect(outcomes).toEqual(Array(4).fill('undecided'));
    expect(gate(log, log)).toBe('pass');
    expect(
      checkGates(report, { baseline: log, maxIncreasePercent: { peak: 5 }, allowUndecided: true }),
    ).toEqual([]);
    expect(() => checkGates(report, { maxIncreasePercent: { peak: 5 } })).toThrow('needs both');
  });

  test('does not pass a run that was stopped, doubtful energy, or a baseline that a neighbour raised', async () => {
    const powered = (card) => ({ at: (t) => ({ ...card.at(t), powerWatts: 200 }) });
    const report = await runOn(powered(level(4 * GiB)));
    const warned = (code) => ({ ...report, warnings: [note(code, 'Why.', [0])] });
    const shared = await runOn(powered(cardOf((t) => [t > 0 && { memoryBytes: 4 * GiB }, stranger(GiB)])));
    expect(gate(report, report, { energy: 5 })).toBe('pass');
    expect([
      gate(report, warned(JOB_STOPPED)),
      gate(warned(JOB_STOPPED), report, { duration: 5 }),
      gate(report, warned(ENERGY_UNCERTAIN), { energy: 5 }),
      gate(shared, report, { energy: 5 }),
    ]).toEqual(Array(4).fill('undecided'));
    expect([gate(shared, report), gate(report, warned(ENERGY_UNCERTAIN))]).toEqual(['pass', 'pass']);
  });

  test('does not pass a peak that was measured on fewer of the cards, or on none', async () => {
    const baseline = await reportOf(
      { seconds: 4, cards: [level(4 * GiB)] },
      readings(4, () => ({ liveBytes: GiB })),
    );
    const withMemory = (...memory) => ({ ...baseline, coverage: { ...baseline.coverage, memory } });
    const unsure = { device: 1, basis: 'subject', leastBytes: 0, mostBytes: 10 * GiB };
    expect(gate(baseline, withMemory(...baseline.coverage.memory, unsure))).toBe('undecided');
    const processes = [...baseline.processes, { ...baseline.processes[0], device: 1, subject: false }];
    expect(gate(baseline, { ...withMemory(...baseline.coverage.memory, unsure), processes })).toBe('pass');
    expect(gate(baseline, withMemory())).toBe('undecided');
    expect(gate(withMemory(), withMemory())).toBe('pass');
  });

  test("holds energy and time to the sensor's resolution", async () => {
    const run = (seconds, watts) =>
      reportOfRun({ seconds, cards: [{ at: (t) => ({ ...level(GiB).at(t), powerWatts: watts }) }] });
    expect(gate(await run(4, 200), await run(4, 204), { energy: 0 })).toBe('pass');
    expect(gate(await run(4, 200), await run(4, 260), { energy: 10, duration: 0 })).toBe('exceeded');
    expect(gate(await run(4, 200), await run(5, 100), { duration: 10 })).toBe('exceeded');
  });

  test('sees live bytes grow inside a level pool, and names the phase and the line', async () => {
    const run = (liveBytes) => {
      const sites = [{ stack: [{ file: 'model.py', line: 7, name: 'attend' }], liveBytes }];
      const marks = ['load', 'train'].map((name, place) => ({
        seconds: 2 * place + 0.1,
        kind: 'phase',
        name,
      }));
      return reportOf({ seconds: 4, cards: [level(10 * GiB)], marks }, [
        ...readings(4, (t) => ({ liveBytes: t < 2.5 ? GiB : liveBytes })),
        recordAt(3, { sites: { moment: 'peak', liveBytes, sites } }),
      ]);
    };
    const failures = checkGates(await run(4 * GiB), {
      baseline: await run(2 * GiB),
      maxIncreasePercent: { peak: 5, live: 5 },
    });
    expect(failures.map(({ message }) => message)).toEqual([
      'The job\'s peak live memory went from 2 GiB to 4 GiB (+100%, against a limit of +5%). It grew most in the phase "train". model.py:7, in attend holds 2 GiB more.',
    ]);
  });
});

describe('a stored report', () => {
  const store = (name, bytes) => {
    const path = join(scratchFolder(), name);
    writeFileSync(path, bytes);
    return path;
  };

  test('is read by analyze however it was saved, and refused where samples are needed', async () => {
    const report = await runOn(level(4 * GiB));
    const sorted = JSON.stringify(Object.fromEntries(Object.entries(report).sort()), null, 2);
    const saved = [
      sorted,
      gzipSync(sorted),
      JSON.stringify(Object.fromEntries(Object.entries(report).reverse()), null, 8),
      Buffer.from(`\ufeff${sorted.replaceAll('\n', '\r\n')}`, 'utf16le'),
    ];
    for (const bytes of saved) expect(await analyze(store('report', bytes))).toEqual(report);
    const path = store('report.json', JSON.stringify(report));
    expect(await toHtml(path)).toContain('4 GiB');
    await expect(toCsv(path)).rejects.toThrow('holds no samples');
    await expect(replay(path).next()).rejects.toThrow('holds no samples');
    await expect(analyze(store('cut.json', sorted.slice(0, 300)))).rejects.toThrow('not a whole report');
  });

  test('gates compare, from a pipe too', async () => {
    const [before, after] = await Promise.all(
      [4, 8].map(async (gib) => JSON.stringify(await runOn(level(gib * GiB)))),
    );
    const compared = (...flags) => {
      const { child, done } = launch(process.execPath, [
        CLI,
        'compare',
        ...flags,
        '-',
        store('after.json', after),
      ]);
      child.stdin.on('error', () => undefined).end(before);
      return done;
    };
    expect(await compared('--max-increase', 'peak=5%', '--max-increase', 'peak=500%')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("The job's peak memory went from 4 GiB to 8 GiB"),
    });
    expect(await compared('--max-increase', 'peak=100%,duration=5%')).toMatchObject({ code: 0, stderr: '' });
    expect(await compared('--max-increase', 'memory=5%')).toMatchObject({ code: 2 });
  });
});
