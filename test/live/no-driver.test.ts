import { join } from 'node:path';
import { expect, test } from 'vitest';
import { analyze, checkGates, open, toHtml, toText } from '../../lib/index.js';
import { NO_DRIVER, onLaptop } from '../agents/node/support.js';
import { INDEX_URL, launch } from '../profiler/jobs.js';
import { machineFor, scratchFolder } from '../profiler/machines.js';

test('optional changes nothing where there is a driver, and hides no mistake', async () => {
  const machine = machineFor();
  expect(await machine.open({ optional: true })).toMatchObject({ devices: [{ index: 0 }], warnings: [] });
  await expect(machine.open({ optional: true, devices: [5] })).rejects.toMatchObject({ code: 'BAD_OPTION' });
  await expect(open({ library: NO_DRIVER })).rejects.toMatchObject({ code: 'NO_DRIVER' });
});

test('with no driver there are no cards, a warning says why, and every call works', async () => {
  const monitor = await onLaptop({ watch: true, devices: [0] });
  expect(monitor).toMatchObject({
    devices: [],
    simulated: false,
    warnings: [{ message: expect.stringMatching(/No NVIDIA driver/) }],
  });
  expect((await monitor.snapshot()).devices).toEqual([]);
  const snapshots = monitor.snapshots({ intervalMs: 5 });
  const [first, second] = [await snapshots.next(), await snapshots.next()];
  expect(second.value.timeMs).toBeGreaterThan(first.value.timeMs);
  expect(Math.abs(first.value.timeMs - Date.now())).toBeLessThan(60_000);
  expect(await monitor.waitForMemory({ freeBytes: 1 })).toEqual([]);
  expect(await monitor.checkLeak(() => undefined)).toMatchObject({
    verdict: 'undecided',
    bytesPerIteration: null,
  });
  expect(await monitor.explainOom('CUDA error: out of memory')).toMatchObject({
    summary: expect.any(String),
  });
  const findings = monitor.findings().next();
  await monitor.close();
  expect(await findings).toMatchObject({ done: true });
  await expect(monitor.snapshot()).rejects.toMatchObject({ code: 'CLOSED' });
});

test('a profile keeps its phases, steps and counters, passes no gate, and is recorded', async () => {
  const monitor = await onLaptop();
  const recordTo = join(scratchFolder(), 'job.gpuscope');
  const other = await monitor.start();
  const { report } = await monitor.profile(
    async (scope) => {
      await scope.phase('load');
      scope.step();
      await monitor.phase('serve');
      monitor.counter('queue', 3);
    },
    { recordTo },
  );
  expect(report).toMatchObject({
    devices: [],
    job: { steps: 1 },
    counters: [{ last: 3 }],
    warnings: monitor.warnings,
  });
  expect(report.phases.map(({ name }) => name)).toEqual(['load', 'serve']);
  expect((await other.stop()).phases.map(({ name }) => name)).toEqual(['serve']);
  expect(checkGates(report, { failOn: ['leak'], maxMemoryBytes: 1 }).map(({ reason }) => reason)).toEqual([
    'undecided',
    'undecided',
  ]);
  expect(await analyze(recordTo)).toEqual(report);
  expect(toText(report)).toContain('No card is measured');
  expect(await toHtml(recordTo)).toContain('No card is measured');
});

test('a stream that is not read stays bounded, and counts what it lost', async () => {
  const batches = (await onLaptop()).batches({ intervalMs: 1, bufferTicks: 10 });
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
  const { value } = await batches.next();
  expect(value.timeMs).toHaveLength(10);
  expect(value.dropped).toBeGreaterThanOrEqual(39);
});

test('with no addon either, it keeps Node alive only while it is awaited', async () => {
  const program = `import { open } from ${INDEX_URL};
    const monitor = await open({ optional: true, watch: true });
    let count = 0;
    for await (const batch of monitor.batches()) if (++count === 2) break;
    await monitor.start();
    console.log(monitor.warnings[0].message);`;
  const env = { ...process.env, GPUSCOPE_BUILD_DIR: scratchFolder() };
  expect(await launch(process.execPath, ['--input-type=module', '-e', program], { env }).done).toMatchObject({
    code: 0,
    stderr: '',
    stdout: expect.stringContaining('no native addon'),
  });
});
