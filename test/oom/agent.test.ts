import { describe, expect, test } from 'vitest';
import { Analysis } from '../../lib/analysis/analysis.js';
import { replayFits } from '../../lib/analysis/largest-batch/caching-allocator.js';
import { explainOom } from '../../lib/analysis/detectors/out-of-memory/explain.js';
import { GIB, MIB } from '../../lib/model/units.js';
import { toText } from '../../lib/output/text/report.js';
import { agentRun, siteAt, stepOf } from '../analysis/detectors/agent-runs.js';
import { torchError } from './samples.js';

const scalingOf = (fixedGib, batchGib, more = {}) => ({
  kind: 'scaling',
  points: [{ fixedBytes: fixedGib * GIB, batchBytes: batchGib * GIB }],
  ...{
    complete: true,
    projected: false,
    dataParallel: false,
    limitBytes: null,
    expandable: false,
    trace: null,
  },
  ...more,
});

/** The report on a job on a 24 GiB card. `records` come last. */
function reportOn({
  batchSize = 8,
  error = null,
  records = [],
  seconds = 2,
  usage = (tick) => stepOf(tick + 1, GIB, 9),
  ...run
}) {
  const oom = error && explainOom(error, { batchSize: batchSize ?? undefined });
  const batch = agentRun({ seconds, usage, jobEnd: { exitCode: error ? 1 : 0, oom }, ...run });
  const { timeMs, pid, device, allocator } = batch.allocations.at(-1);
  const analysis = new Analysis();
  analysis.push({
    ...batch,
    allocations: [
      ...batch.allocations,
      ...records.map((record) => ({ timeMs, pid, device, allocator, ...record })),
    ],
    jobStart: { ...batch.jobStart, batchSize: batchSize ?? undefined },
  });
  return analysis.report();
}

const failing = (steps, more = {}) => ({
  ...stepOf(steps, 22 * GIB, 900),
  atBoundary: false,
  failures: 1,
  ...more,
});
const inFirstStep = (more = {}) => ({ error: torchError(), batchSize: 64, usage: () => failing(null, more) });
const adviceOf = ({ oom }) => oom.advice.join(' ');

describe('the largest batch', () => {
  test('fills what the context and the weights leave, less what the allocator may waste', () => {
    const report = reportOn({ records: [scalingOf(2, 2)] });
    // With no waste, (24 - 0.3 - 2) / 0.25 is 86.
    expect(report.job).toMatchObject({ batchSize: 8, largestBatchSize: 69, gpu0BatchSize: null });
    expect(toText(report, { width: 200 })).toContain('The largest batch that is predicted to fit is 69');
    expect(reportOn({ records: [scalingOf(2, 2, { expandable: true })] }).job.largestBatchSize).toBe(82);
  });

  test("allows for the job's cap, for what else it holds, and for a later step that went higher", () => {
    const largest = (run) => reportOn({ records: [scalingOf(2, 2)], ...run }).job.largestBatchSize;
    expect(largest({ records: [scalingOf(2, 2, { limitBytes: 12 * GIB })] })).toBe(31);
    expect(largest({ card: { outside: () => 10 * GIB } })).toBe(37);
    expect(largest({ usage: (tick) => stepOf(tick + 1, GIB, 9, { peakLiveBytes: 6 * GIB }) })).toBe(34);
  });

  test('is never less than a size that ran', () => {
    expect(reportOn({ records: [scalingOf(2, 21)] }).job.largestBatchSize).toBe(8);
  });

  test.each([
    ['no batch size', { batchSize: null, records: [scalingOf(2, 2)] }],
    ['no trace', {}],
    [
      'a failure that the job outlived',
      { usage: (tick) => stepOf(tick, GIB, 9, { failures: 1 }), records: [scalingOf(2, 2)] },
    ],
    [
      'a leak',
      {
        seconds: 40,
        usage: (tick) => stepOf(tick + 1, GIB + tick * 20 * MIB, 9 + tick),
        records: [scalingOf(2, 2)],
      },
    ],
  ])('is not given after %s', (_name, run) => {
    expect(reportOn(run).job.largestBatchSize).toBeNull();
  });
});

describe('a replay', () => {
  // A small block that stays is carved from the first large one's segment, which a larger block then cannot have.
  const pinned = [[800 * MIB, 1], [0], [30 * MIB, 0], [900 * MIB, 1], [3]];
  const unpinned = [[30 * MIB, 0], [800 * MIB, 1], [1], [900 * MIB, 1], [3]];
  const fits = (changes, scale, roomMib) =>
    replayFits({ changes, lastStepFrom: changes.length, untouchedBytes: 0 }, scale, roomMib * MIB);

  test('gives back the segments that are unused, and no others', () => {
    expect([fits(unpinned, 1, 940), fits(unpinned, 1, 920)]).toEqual([true, false]);
    expect([fits(pinned, 1, 1700), fits(pinned, 1, 1690)]).toEqual([true, false]);
    expect(fits(pinned, 0.5, 940)).toBe(true);
  });

  test('frees in each repeat what the step before left', () => {
    const changes = [[400 * MIB, 1], [400 * MIB, 1], [0]];
    expect(replayFits({ changes, lastStepFrom: 1, untouchedBytes: 0 }, 1, 800 * MIB)).toBe(true);
  });

  test('comes closer than the allowance for the worst', () => {
    const trace = { untouchedBytes: 2 * GIB, changes: [[2 * GIB, 1], [0]], lastStepFrom: 0 };
    expect(reportOn({ records: [scalingOf(2, 2, { trace })] }).job.largestBatchSize).toBe(80);
  });
});

describe('after an error', () => {
  test('the size that is advised is the one that is predicted to fit, not a half', () => {
    const report = reportOn({
      ...inFirstStep(),
      records: [scalingOf(2, 80, { complete: false, projected: true })],
    });
    expect(report.oom).toMatchObject({ cause: 'workload-too-large', nextBatchSize: 15 });
    expect(report.job.largestBatchSize).toBe(15);
    expect(adviceOf(report).match(/batch size \d+/g)).toEqual(['batch size 15']);
  });

  test.each([
    ['no trace', []],
    ['a lower bound', [scalingOf(2, 22, { complete: false })]],
    ['a trace by which the batch that failed would fit', [scalingOf(2, 2)]],
  ])('none is advised from %s', (_name, records) => {
    const report = reportOn({ ...inFirstStep(), records });
    expect(report.oom.nextBatchSize).toBeNull();
    expect(adviceOf(report)).toContain('does not show which size fits');
  });

  test.each([
    ['a trace', { ...inFirstStep(), records: [scalingOf(30, 1, { complete: false, projected: true })] }],
    [
      'the counters',
      { ...inFirstStep({ parameterBytes: 12 * GIB, gradientBytes: 10.5 * GIB }), batchSize: null },
    ],
  ])('no smaller batch is advised where the weights do not fit, by %s', (_name, run) => {
    const report = reportOn(run);
    expect(report.oom.nextBatchSize).toBeNull();
    expect(adviceOf(report)).toContain('No batch size fits');
    expect(adviceOf(report)).not.toMatch(/smaller batch|try batch/i);
  });

  test('a measured leak is the cause, with the line that grew and no batch', () => {
    const leaked = (tick) => tick * 110 * MIB;
    const report = reportOn({
      error: torchError(),
      seconds: 20,
      usage: (tick) => stepOf(tick + 1, GIB + leaked(tick), 9 + tick),
      sites: (tick) => [
        siteAt(3, GIB, 9),
        siteAt(41, leaked(tick), tick, { heldBy: 'kept, a list of 9 tensors' }),
      ],
      records: [scalingOf(1, 1)],
    });
    expect(report.oom).toMatchObject({
      cause: 'leak',
      nextBatchSize: null,
      sites: [{ frame: { line: 41 } }],
    });
    expect(adviceOf(report)).toContain('kept');
    expect(report.job.largestBatchSize).toBeNull();
  });

  test('level live memory rules a leak out, however long the pool was full, and the largest sites are given', () => {
    const sites = [siteAt(3, GIB, 9), siteAt(17, 20 * GIB, 40)];
    const report = reportOn({
      error: torchError(),
      seconds: 20,
      usage: (tick) => (tick < 199 ? stepOf(tick + 1, GIB, 9, { reservedBytes: 23 * GIB }) : failing(199)),
      records: [
        { kind: 'sites', moment: 'failure', liveBytes: 22 * GIB, steps: 199, sampledOneIn: 1, sites },
      ],
    });
    expect(report.oom).toMatchObject({ cause: 'workload-too-large', likelyCauses: [] });
    expect(report.oom.sites.map(({ frame }) => frame?.line)).toEqual([17, 3, undefined]);
    expect(toText(report)).toMatch(/allocated at +\S*train\.py:17/);
  });

  test('growth too brief for a finding makes a leak the likeliest', () => {
    const usage = (tick) => (tick < 2 ? stepOf(tick + 1, (2 + 9 * tick) * GIB, 9) : failing(2));
    expect(reportOn({ error: torchError(), usage }).oom).toMatchObject({
      likelyCauses: ['leak', 'workload-too-large'],
      nextBatchSize: null,
    });
  });

  test("a job that logs its error elsewhere is explained from the allocator's failure, unless it went on", () => {
    const ending = { jobEnd: { exitCode: 1 } };
    expect(reportOn({ ...ending, usage: () => failing(null) }).oom).toMatchObject({
      framework: 'pytorch',
      cause: 'workload-too-large',
    });
    expect(reportOn({ ...ending, usage: (tick) => failing(tick) }).oom).toBeNull();
    expect(reportOn({ usage: () => failing(null) }).oom).toBeNull();
  });
});
