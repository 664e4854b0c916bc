import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { beforeAll, describe, expect, it } from 'vitest';
import { DEMOS } from '../../lib/cli/demo/scenarios.js';
import { toText } from '../../lib/index.js';
import { GIB, MIB } from '../../lib/model/units.js';
import { machineFor } from '../profiler/machines.js';

// Whatever the machine that runs the tests has.
const NO_DRIVER = { GPUSCOPE_NVML: '/nonexistent/libnvidia-ml.so' };

const SAYS_LISTENING = `data:text/javascript,process.on('newListener', (name) => name === 'SIGINT' && setImmediate(console.error, 'listening'))`;

function launch(args: string[], env: object = NO_DRIVER) {
  const child = spawn(process.execPath, args, { env: { ...process.env, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'])
    child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  return { child, output, done: once(child, 'close').then(([status]) => ({ status, ...output })) };
}

const gpuscope = (...args: string[]) => launch(['dist/cli.js', ...args]);

// The long runs all start at once: they wait, and hardly compute.
let runs;
beforeAll(() => {
  runs = {
    ...Object.fromEntries(DEMOS.map(({ name }) => [name, gpuscope('demo', name, '--json').done])),
    start: gpuscope('start').done,
    piped: gpuscope('demo', 'oom').done,
    example: launch(['examples/custom-monitor.js']).done,
  };
});

async function reportOf(name: string) {
  const { status, stdout, stderr } = await runs[name];
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  const report = JSON.parse(stdout);
  expect(report.simulated).toBe(true);
  return { ...report, alarms: report.findings.filter(({ severity }) => severity !== 'info') };
}

describe('gpuscope demo', () => {
  it('lists the scenarios when it does not know the name', async () => {
    const { status, stdout, stderr } = await gpuscope('demo', 'nope\x1b').done;
    expect({ status, stdout }).toEqual({ status: 2, stdout: '' });
    expect(stderr).toContain('"nope\\x1b"');
    for (const { name } of DEMOS) expect(stderr).toContain(`\n  ${name} `);
  });

  it('still reports when it is stopped early', async () => {
    const { child, output, done } = launch([
      '--import',
      SAYS_LISTENING,
      'dist/cli.js',
      'demo',
      'shared-power',
    ]);
    await expect.poll(() => output.stderr).toContain('listening');
    child.kill('SIGINT');
    expect(await done).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('--verbose'),
      stderr: expect.stringContaining('stopped early'),
    });
  });

  it('profiles the cards that there are on start, with no demo', async () => {
    const machine = machineFor({ cards: [{ name: 'Own card', processes: [{ memoryBytes: 3 * GIB }] }] });
    const { status, stdout } = await launch(['dist/cli.js', 'start', '--duration', '1s'], machine.env).done;
    expect(status).toBe(0);
    expect(stdout).toMatch(
      /^Profiling a simulated machine's cards[^]*GPU 0 {2}memory 3 GiB[^]*No alarms[^]*GPU 0 {2}peak 3 GiB/,
    );
  });

  it("says that there is no driver on start, then gives the demo's report", async () => {
    const { status, stdout } = await runs.start;
    expect(status).toBe(0);
    expect(stdout).toMatch(
      /^There is no GPU to profile[^]*NO_DRIVER[^]*\nMemory leak on GPU 0[^]*Simulated:/,
    );
  });

  it('prints its report alone into a pipe', async () => {
    const { stdout, stderr } = await runs.piped;
    expect(stderr).toBe('');
    expect(stdout).toMatch(/^Out of GPU memory: another process holds it/);
    expect(stdout.match(/ollama/g)).toHaveLength(1);
  });

  it.each(DEMOS.map(({ name }) => name))(
    'fits %s on one screen, with advice for one framework at most',
    async (name) => {
      const text = toText(await reportOf(name));
      expect(text.split('\n').length).toBeLessThanOrEqual(30);
      expect(text).not.toMatch(/.{81}|TensorFlow|JAX|vLLM|gpuscope explain/);
    },
  );

  it('tells the leak from the cache', async () => {
    const { findings } = await reportOf('leak');
    expect(findings).toMatchObject([
      { code: 'leak', devices: [0], pids: [41_200] },
      { code: 'memory-cached', severity: 'info', devices: [1] },
    ]);
    expect(findings[0].evidence.sites).toMatchObject([
      { frame: { line: 41 }, heldBy: expect.stringContaining('meter.outputs') },
    ]);
    expect(Math.abs(findings[0].evidence.bytesPerSecond / (250 * MIB) - 1)).toBeLessThan(0.25);
  });

  it('finds what DataParallel gathers on GPU 0', async () => {
    const { alarms } = await reportOf('imbalance');
    expect(alarms).toMatchObject([{ code: 'memory-imbalance', evidence: { cause: 'gathered-on-first' } }]);
    expect(alarms[0].advice.join()).toContain('DistributedDataParallel');
  });

  it('blames the CPU for a starved card, and advises against a larger batch', async () => {
    const { alarms } = await reportOf('starvation');
    expect(alarms).toMatchObject([{ code: 'starvation', summary: expect.stringContaining('CPU') }]);
    expect(alarms[0].advice.join()).toMatch(/workers[^]*batch size alone/);
  });

  it('points at the supply that two slow cards share', async () => {
    const { alarms } = await reportOf('shared-power');
    expect(alarms).toMatchObject([
      { code: 'power-limit', devices: [0, 1], summary: expect.stringContaining('power supply') },
    ]);
  });

  it('settles each out-of-memory error on Windows', async () => {
    const [bare, loading, batch] = await Promise.all(['oom', 'oom-loading', 'oom-batch'].map(reportOf));
    expect(bare.oom).toMatchObject({ cause: 'other-process', pids: [7316] });
    expect(bare.findings).toContainEqual(
      expect.objectContaining({ evidence: expect.objectContaining({ cause: 'shared' }) }),
    );
    for (const { findings } of [loading, batch]) {
      expect(findings.map(({ summary }) => summary).join()).not.toContain('on purpose');
    }
    expect(loading.oom).toMatchObject({ cause: 'workload-too-large', stage: 'loading', nextBatchSize: null });
    expect(batch.oom).toMatchObject({ cause: 'workload-too-large', stage: 'forward' });
    expect(batch.oom.nextBatchSize).toBeGreaterThan(0);
    expect(batch.oom.nextBatchSize).toBeLessThan(12);
  });
});

it('runs the custom monitor example, labelled, to its end', async () => {
  const { status, stdout } = await runs.example;
  expect(status).toBe(0);
  expect(stdout).toMatch(
    /^There is no NVIDIA driver[^]*\[simulated\] opened fair-share[^]*closed fair-share/,
  );
});
