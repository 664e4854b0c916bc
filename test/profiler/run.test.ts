import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { analyze, replay, type Report, run, type RunOptions } from '../../lib/index.js';
import { runJob } from '../../lib/profiler/run/run-job.js';
import type { Machine } from '../../lib/testing/index.js';
import { script } from './jobs.js';
import { GiB, machineFor, scratchFolder } from './machines.js';

const codes = (notes: { code: string }[]) => notes.map(({ code }) => code);
const peaks = ({ phases }: Report) =>
  phases.map(({ name, devices }) => [name, devices[0].subject?.peakMemoryBytes / GiB]);

function runScript(machine: Machine, body: string, options: RunOptions = {}) {
  const env = { ...process.env, ...machine.env, ...options.env };
  return run(process.execPath, script(body), { stdio: 'pipe', ...options, env });
}

describe('run', () => {
  test('tells the ranks of a launcher from a stranger', async () => {
    const machine = machineFor({ cards: [{ processes: [{ memoryBytes: 5 * GiB }] }, {}] });
    const rank = (device: number) =>
      JSON.stringify(script(`allocate(${device + 1} * GiB, { device: ${device} }); await sleep(500);`));
    const { exitCode, report } = await runScript(
      machine,
      `await Promise.all([${rank(0)}, ${rank(1)}].map((args) => once(spawn(process.execPath, args), 'exit')));`,
    );
    expect(exitCode).toBe(0);
    expect(report.devices.map(({ subject }) => subject?.peakMemoryBytes)).toEqual([GiB, 2 * GiB]);
    expect(report.devices[0]).toMatchObject({ baselineMemoryBytes: 5 * GiB, retainedBytes: 0 });
    expect(report.processes.map(({ subject }) => subject)).toEqual([true, true, false]);
    expect(codes(report.findings)).not.toContain('not-released');
  });

  test('looks for a short job far more often than the default interval, and only by default', async () => {
    const machine = machineFor();
    const readsPerRow = async (options: RunOptions) => {
      machine.resetActivity();
      const { report } = await runScript(machine, 'allocate(GiB); await sleep(400);', options);
      expect(report.devices[0].subject?.peakMemoryBytes).toBe(GiB);
      return machine.callCount({ calls: 'memory' }) / report.devices[0].samples;
    };
    expect(await readsPerRow({})).toBeGreaterThan(2 * (await readsPerRow({ intervalMs: 100 })));
  });

  test('merges events into the report and the recording, and warns of bad lines', async () => {
    const machine = machineFor({ cards: 2 });
    const recordTo = join(scratchFolder(), 'job.gpuscope');
    const { report, stdout } = await runScript(
      machine,
      `console.log(process.env.GPUSCOPE_EVENTS);
       emit({ phase: 'load' }); allocate(GiB, { device: 1 }); await sleep(400);
       emit({ phase: 'train', timeMs: Date.now() }); allocate(2 * GiB, { device: 1 }); await sleep(400);
       emit({ step: 1 }); emit('nonsense'); emit({ counter: 'liveBytes', value: 5, pid: 77, cudaIndex: 0 });`,
      { recordTo, env: { CUDA_VISIBLE_DEVICES: '1,0' } },
    );
    expect(peaks(report)).toEqual([
      ['load', 1],
      ['train', 3],
    ]);
    expect(report.devices.map(({ cudaIndex }) => cudaIndex)).toEqual([1, 0]);
    expect(report.warnings.find(({ code }) => code === 'bad-event')?.message).toContain('line 4');
    expect(await analyze(recordTo)).toEqual(report);
    const marks = [];
    for await (const batch of replay(recordTo)) marks.push(...batch.marks);
    expect(marks.slice(2)).toMatchObject([
      { kind: 'step', value: 1 },
      { name: 'liveBytes', value: 5, pid: 77, device: 1 },
    ]);
    expect(existsSync(stdout.trim())).toBe(false);
  });

  test("samples only the cards in the job's own CUDA_VISIBLE_DEVICES when asked to", async () => {
    const machine = machineFor({ cards: 3 });
    const { report } = await runScript(machine, '', {
      devices: 'visible',
      env: { CUDA_VISIBLE_DEVICES: '2' },
    });
    expect(report.devices).toMatchObject([{ index: 2, cudaIndex: 0 }]);
  });

  test('explains a death by out-of-memory from standard error and the cards, but not one that was survived', async () => {
    const machine = machineFor();
    const hog = machine.card(0).startProcess({ name: 'notebook', memoryBytes: 20 * GiB });
    const died = await runScript(machine, 'allocate(GiB); await sleep(100); allocate(8 * GiB);', {
      stdio: 'ignore',
    });
    expect(died).toMatchObject({
      exitCode: 1,
      stderr: null,
      report: { oom: { cause: 'other-process', pids: [hog.pid] } },
    });
    const survived = await runScript(
      machine,
      'try { allocate(8 * GiB) } catch (error) { console.error(error) }',
    );
    expect(survived.stderr).toContain('out of memory');
    expect(survived.report.oom).toBeNull();
  });

  test('names an orphan, and neither waits for it nor kills it by closing its standard error', async () => {
    const machine = machineFor();
    const beat = join(scratchFolder(), 'beat');
    const orphan = script(`
      allocate(2 * GiB); console.log('holding');
      setInterval(() => { fs.writeSync(2, 'chatter\\n'); if (!fs.existsSync(process.env.GPUSCOPE_EVENTS)) { fs.writeSync(2, 'more'); fs.writeFileSync(${JSON.stringify(beat)}, ''); } }, 20);`);
    const { exitCode, report, stdout } = await runScript(
      machine,
      `const orphan = spawn(process.execPath, ${JSON.stringify(orphan)}, { detached: true, stdio: ['ignore', 'pipe', 'inherit'] });
       await once(orphan.stdout, 'data'); console.log(orphan.pid); process.exit();`,
      { gates: { failOn: ['not-released'] }, intervalMs: 60_000 },
    );
    const pid = Number(stdout);
    onTestFinished(() => void process.kill(pid));
    expect(report.findings).toMatchObject([
      { code: 'not-released', pids: [pid], evidence: { heldBytes: 2 * GiB } },
    ]);
    expect(exitCode).toBe(1);
    await expect.poll(() => existsSync(beat)).toBe(true);
  });

  test("lets the job's own failure outrank a gate", async () => {
    const machine = machineFor();
    const gates = { maxMemoryBytes: GiB };
    const { exitCode, gateFailures } = await runScript(
      machine,
      'allocate(2 * GiB); await sleep(400); process.exit(42);',
      { gates },
    );
    expect(exitCode).toBe(42);
    expect(gateFailures).toMatchObject([{ reason: 'exceeded', evidence: { basis: 'subject' } }]);
  });

  test('ends the job on an abort, and still reports', async () => {
    const machine = machineFor();
    const controller = new AbortController();
    const marker = join(scratchFolder(), 'started');
    const running = runScript(machine, `fs.writeFileSync(${JSON.stringify(marker)}, ''); await sleep(1e6);`, {
      signal: controller.signal,
    });
    await expect.poll(() => existsSync(marker)).toBe(true);
    controller.abort();
    expect(await running).toMatchObject({ exitCode: 143, signal: 'SIGTERM', report: { simulated: true } });
  });

  test('runs the job with no driver, where no gate can pass', async () => {
    const machine = machineFor({ driver: { state: 'not-loaded' } });
    const gates = { failOn: ['leak'], maxMemoryBytes: GiB };
    const { exitCode, stdout, report, gateFailures } = await runScript(
      machine,
      "emit({ step: 1 }); console.log('ran')",
      { gates },
    );
    expect({ exitCode, stdout }).toEqual({ exitCode: 1, stdout: 'ran\n' });
    expect(report.warnings[0]).toMatchObject({
      code: 'not-measured',
      message: expect.stringContaining('no NVIDIA driver'),
    });
    expect(gateFailures.map(({ reason }) => reason)).toEqual(['undecided', 'undecided']);
  });

  test('outlasts a driver that hangs', async () => {
    const machine = machineFor();
    const marker = join(scratchFolder(), 'started');
    const running = runScript(
      machine,
      `fs.writeFileSync(${JSON.stringify(marker)}, ''); await sleep(300); process.exit(5)`,
    );
    await expect.poll(() => existsSync(marker), { interval: 5 }).toBe(true);
    machine.inject({ effect: 'hang', blocksDriver: true });
    expect((await running).exitCode).toBe(5);
  });

  test('lets the job finish after a fault in the profiler, and then passes no gate', async () => {
    const { library } = machineFor();
    let batches = 0;
    const onBatch = () => {
      if (++batches > 1) throw new Error('broken exporter');
    };
    const options = { library, stdio: 'pipe', gates: { maxMemoryBytes: GiB } } as const;
    const result = await runJob('sh', ['-c', 'sleep 1; echo done >&2'], options, { onBatch });
    expect(result).toMatchObject({ exitCode: 1, stderr: 'done\n', gateFailures: [{ reason: 'undecided' }] });
    expect(result.gateFailures[0].message).toContain('broken exporter');
    expect(result.report.devices[0].peakMemoryBytes).toBe(0);
  });

  test('refuses bad options, and a missing command, leaving nothing behind', async () => {
    const { library } = machineFor();
    const recordTo = join(scratchFolder(), 'job.gpuscope');
    for (const options of [
      { devices: [7] },
      { cwd: recordTo },
      { gates: { failOn: ['lake'] } },
      { stdio: ['pipe'] },
    ]) {
      await expect(run('true', [], { library, recordTo, ...options })).rejects.toMatchObject({
        code: 'BAD_OPTION',
      });
    }
    await expect(run('gpuscope-no-such-command', [], { library, recordTo })).rejects.toMatchObject({
      code: 'BAD_INPUT',
    });
    expect(existsSync(recordTo)).toBe(false);
  });
});
