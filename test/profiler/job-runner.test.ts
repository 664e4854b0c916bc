import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { run, type RunOptions } from '../../lib/index.js';
import { isRunning } from '../../lib/live/process-status.js';
import { CLI, launch, script } from './jobs.js';
import { GiB, machineFor } from './machines.js';

const codes = (notes: { code: string }[]) => notes.map(({ code }) => code);

function runScript(body: string, options: RunOptions = {}, machine = machineFor()) {
  return run(process.execPath, script(body), {
    stdio: 'pipe',
    env: { ...process.env, ...machine.env },
    ...options,
  });
}

describe('run, as a job runner', () => {
  test('kills a job that ignores SIGTERM, with its child and a daemon that has lost its parent', async () => {
    const holder = script(
      `process.on('SIGTERM', () => {}); allocate(10 * GiB); console.log(process.pid); await sleep(1e6);`,
    );
    const stop = new AbortController();
    const pids: number[] = [];
    const result = await runScript(
      `process.on('SIGTERM', () => {});
      const args = ${JSON.stringify(holder)};
      spawn(process.execPath, args, { stdio: 'inherit' });
      spawn('sh', ['-c', 'setsid "$@" &', 'sh', process.execPath, ...args], { stdio: 'inherit' });
      await sleep(1e6);`,
      {
        signal: stop.signal,
        onSpawn: ({ stdout }) =>
          stdout.on(
            'data',
            (text) => pids.push(...String(text).trim().split('\n').map(Number)) === 2 && stop.abort(),
          ),
      },
    );
    expect(result).toMatchObject({ exitCode: 137, signal: 'SIGKILL', aborted: true, timedOut: false });
    expect(pids.map(isRunning)).toEqual([false, false]);
    expect(codes(result.report.warnings)).toContain('job-stopped');
    expect(codes(result.report.findings)).not.toContain('not-released');
  });

  test('exits with 124 when the time is up, and not when the job ends first', async () => {
    const env = { ...process.env, ...machineFor().env };
    const wrapped = (timeout: string, ...job: string[]) =>
      launch(process.execPath, [CLI, 'run', '--timeout', timeout, '--', ...job], { env }).done;
    expect(await wrapped('50ms', 'sleep', '1000')).toMatchObject({
      code: 124,
      stderr: expect.stringContaining('were up'),
    });
    expect(await wrapped('1h', 'true')).toMatchObject({ code: 0 });
  });

  test('returns at its time limit though the reader of its output has stalled', async () => {
    const env = { ...process.env, ...machineFor().env };
    const onSpawn = ({ stdout }) => stdout.pause();
    const result = await run('yes', [], { env, stdio: 'pipe', timeoutMs: 300, onSpawn });
    expect(result).toMatchObject({ exitCode: 124, stdout: expect.stringMatching(/^y\n/) });
  });

  test("gives the job's streams, and collects what nobody reads", async () => {
    const heard: string[] = [];
    const { stdout, stderr } = await runScript(
      `console.log('ready'); await line(); console.error('x'.repeat(2 ** 21));`,
      {
        async onSpawn({ stdin, stdout }) {
          heard.push(String(await once(stdout, 'data')));
          stdin.end('go\n');
        },
      },
    );
    expect([heard, stdout, stderr.length]).toEqual([['ready\n'], 'ready\n', 2 ** 21 + 1]);
  });

  test('tells of a finding while the job can still act on it, and outlives a callback that throws', async () => {
    const machine = machineFor({ cards: [{ processes: [{ memoryBytes: 20 * GiB }] }] });
    let job;
    const { exitCode, report } = await runScript(
      'allocate(GiB); await line();',
      {
        onSpawn: (started) => (job = started),
        onFinding({ code }) {
          job.stdin.end('checkpoint\n');
          throw new Error(`saw ${code}`);
        },
      },
      machine,
    );
    expect(exitCode).toBe(0);
    expect(report.warnings).toContainEqual(
      expect.objectContaining({
        code: 'callback-failed',
        message: expect.stringContaining('saw other-process'),
      }),
    );
  });

  test("ends a process's phase when the process ends, and not that of a number that is no process", async () => {
    const worker = script(`emit({ phase: 'fetch', pid: process.pid }); allocate(GiB); await sleep(500);`);
    const { report } = await runScript(
      `emit({ phase: 'rank', pid: 2 ** 31 });
      await once(spawn(process.execPath, ${JSON.stringify(worker)}), 'exit');
      await sleep(1500);
      emit({ phase: 'after' });`,
    );
    const [rank, fetch, after] = report.phases.map(({ startMs, durationMs }) => [
      startMs,
      startMs + durationMs,
    ]);
    expect(fetch[1]).toBeLessThan(after[0]);
    expect(rank[1]).toBeGreaterThanOrEqual(after[0]);
  });
});
