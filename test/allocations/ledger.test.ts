import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { toText } from '../../lib/index.js';
import { userFrame } from '../../lib/model/stack.js';
import { cardOf, GiB, JOB, jobCard, MiB, stranger } from '../verdicts/runs.js';
import { readings, recordAt, reportOf } from './records.js';

const CONTEXT = 400 * MiB;
const sum = (rows, field) => rows.reduce((total, row) => total + (row[field] ?? 0), 0);

describe('the ledger', () => {
  test('splits a card into live, cached, outside and others', async () => {
    const card = cardOf((t) => [stranger(2 * GiB), t > 0 && { memoryBytes: 5 * GiB + CONTEXT }]);
    const usage = () => ({ liveBytes: 4 * GiB, reservedBytes: 5 * GiB });
    const report = await reportOf({ seconds: 4, cards: [card] }, readings(4, usage));
    const [ledger] = report.allocations.ledgers;
    expect(ledger.processes).toMatchObject([{ liveBytes: 4 * GiB, cachedBytes: GiB, outsideBytes: CONTEXT }]);
    expect(ledger.usedBytes).toBe(report.devices[0].peakMemoryBytes);
    expect(toText(report, { width: 200, verbose: true })).toContain(
      '4 GiB live, 1 GiB cached by PyTorch, 400 MiB outside its allocator, 2 GiB in other processes',
    );
  });

  test('does not take a pool that outgrows the lists for memory outside it', async () => {
    const poolAt = (t) => GiB + Math.round(Math.max(0, t - 1) * 1000) * MiB;
    const usage = (t) => ({ liveBytes: poolAt(t), reservedBytes: poolAt(t) });
    const run = { seconds: 6, cards: [jobCard((t) => poolAt(t) + CONTEXT)] };
    const { allocations } = await reportOf(run, readings(6, usage));
    expect(allocations.ledgers[0].processes[0].outsideBytes).toBe(CONTEXT);
  });

  test('keeps a CPU back end off the card that its process also uses', async () => {
    const records = readings(3, () => ({ liveBytes: 9 * GiB }), { device: null, allocator: 'tfjs' });
    const report = await reportOf({ seconds: 3, cards: [jobCard(() => GiB)] }, records);
    expect(report.allocations.ledgers).toMatchObject([
      { device: null, usedBytes: 9 * GiB, otherBytes: null },
    ]);
    expect(report.coverage.memory[0].leastBytes).toBe(GiB);
  });

  test('adds up, and so do the sites, whatever the agents and the driver say', async () => {
    const bytes = fc.nat(8192).map((count) => count * MiB);
    const site = fc.record({
      liveBytes: bytes,
      stack: fc.array(fc.constant({ file: 'a.py' }), { maxLength: 1 }),
    });
    const agent = fc.record({
      allocator: fc.constantFrom('pytorch', 'cupy'),
      pid: fc.constantFrom(JOB, 8),
      usage: fc.record({ liveBytes: bytes, reservedBytes: fc.option(bytes) }),
      sites: fc.array(site, { maxLength: 3 }),
    });
    const agents = fc.uniqueArray(agent, { minLength: 1, selector: (one) => one.allocator + one.pid });
    const property = fc.asyncProperty(bytes, agents, async (listedBytes, all) => {
      const records = all.flatMap(({ usage, sites, ...origin }) => [
        ...readings(2, () => usage, origin),
        ...['peak', 'end'].map((moment) =>
          recordAt(1.9, { sites: { moment, liveBytes: usage.liveBytes, sites } }, origin),
        ),
      ]);
      const { allocations } = await reportOf({ seconds: 2, cards: [jobCard(() => listedBytes)] }, records);
      const [{ usedBytes, processes, otherBytes }] = allocations.ledgers;
      expect(usedBytes).toBe(sum(processes, 'bytes') + otherBytes);
      expect(usedBytes).toBeGreaterThanOrEqual(listedBytes);
      for (const row of processes) expect(row.bytes).toBe(row.liveBytes + row.cachedBytes + row.outsideBytes);
      expect(sum(allocations.end, 'liveBytes')).toBe(sum(processes, 'liveBytes'));
      expect(sum(allocations.peak, 'liveBytes')).toBe(sum(allocations.allocators, 'peakLiveBytes'));
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });
});

test('a run that joins a process late counts only what happened during it', async () => {
  const usage = (t) => ({ liveBytes: 2 * GiB, peakLiveBytes: 9 * GiB, steps: 500 + Math.floor(t) });
  const run = { seconds: 4, cards: [jobCard(() => 10 * GiB)] };
  const { allocations, job } = await reportOf(run, readings(4, usage), { spawned: false });
  expect(allocations.allocators).toMatchObject([{ peakLiveBytes: 2 * GiB, retainedLiveBytes: 0 }]);
  expect(job.steps).toBe(3);
});

test('a phase has its live peak, a spike between two readings included', async () => {
  const usage = (t) => ({ liveBytes: t < 2.5 ? GiB : 2 * GiB, peakLiveBytes: t < 2.5 ? GiB : 6 * GiB });
  const marks = [1, 2].map((seconds) => ({ seconds, kind: 'phase', name: `part ${seconds}` }));
  const run = { seconds: 4, cards: [jobCard(() => 7 * GiB)], marks };
  expect((await reportOf(run, readings(4, usage))).allocations.phases).toEqual([
    { name: 'part 1', peakLiveBytes: GiB, retainedLiveBytes: 0 },
    { name: 'part 2', peakLiveBytes: 6 * GiB, retainedLiveBytes: GiB },
  ]);
});

test('a Python process that no agent reached is named, unless agents were off', async () => {
  const run = { seconds: 2, cards: [cardOf((t) => [t > 0 && { memoryBytes: GiB, name: 'python3.11' }])] };
  const codes = async (agent, records) =>
    (await reportOf(run, records, { agent })).warnings.map(({ code }) => code);
  expect(await codes(true, [])).toContain('agent-not-attached');
  expect(await codes(false, [])).not.toContain('agent-not-attached');
  expect(await codes(true, [recordAt(1, { agent: { framework: 'jax' } })])).not.toContain(
    'agent-not-attached',
  );
});

test.each([
  '/env/lib/python3.13/site-packages/torch/nn/modules/linear.py',
  '/usr/lib/python3.11/threading.py',
  'C:\\Python312\\Lib\\runpy.py',
  '/app/node_modules/@tensorflow/tfjs-core/dist/engine.js',
  'node:internal/timers',
  '<frozen runpy>',
  'CUDACachingAllocator.cpp',
  '??',
])("%s is not the user's frame", (file) => {
  const own = { file: '/home/me/lib/train.py', line: 4, name: null };
  expect(userFrame([{ file, line: 1, name: null }, own])).toBe(own);
});
