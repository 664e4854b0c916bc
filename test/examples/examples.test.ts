import { execFile } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { replay, run } from '../../lib/index.js';
import { GiB, machineFor, scratchFolder } from '../profiler/machines.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const EXAMPLES = join(ROOT, 'examples');

// A library that is not there, so that examples fall back to the simulator even on a machine with a GPU.
const env = {
  ...process.env,
  GPUSCOPE_NVML: join(EXAMPLES, 'no-driver'),
  NO_COLOR: '1',
  FORCE_COLOR: undefined,
};
const node = (args: string[], more = {}) =>
  promisify(execFile)(process.execPath, args, { cwd: ROOT, env: { ...env, ...more }, timeout: 100_000 });

const EXPECTED: Record<string, RegExp> = {
  'quick-start.js': /23\.0 GiB of 24\.0 GiB[^]*\(python\)[^]*memory-pressure opened/,
  'pipeline.js': /other-process: .*jupyter[^]*Waiting for room[^]*Done, at batch size 32/,
  'queued-service.js': /12 requests of 4 GiB: 0 failed, and at most [2-5] ran at once/,
  'harness.js': /'batch 8' .*│ 512 .*'counter'[^]*'batch 32' .*│ 2048 .*'counter'/,
};

test.each(readdirSync(EXAMPLES).filter((name) => name.endsWith('.js')))(
  '%s runs, and says that it is simulated',
  async (name) => {
    const { stdout, stderr } = await node([join(EXAMPLES, name)]);
    expect(stdout + stderr).toMatch(/simulated/i);
    if (name in EXPECTED) expect(stdout).toMatch(EXPECTED[name]);
  },
);

test('the vitest benchmark passes against its stored baseline, and fails with twice the batch', async () => {
  const vitest = [
    join(ROOT, 'node_modules/vitest/vitest.mjs'),
    'bench',
    '--run',
    '--no-cache',
    '--root',
    'examples/vitest-bench',
  ];
  const gate = async (BATCH_SIZE: string) => {
    const REPORT = join(scratchFolder(), 'report.json');
    await node(vitest, { BATCH_SIZE, REPORT });
    return node([
      'dist/cli.js',
      'compare',
      'examples/vitest-bench/baseline.json',
      REPORT,
      '--max-increase',
      'peak=5%',
    ]);
  };
  expect((await gate('32')).stdout).toContain("The job's peak stayed at 2 GiB");
  await expect(gate('64')).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringContaining('from 2 GiB to 4 GiB'),
  });
});

test('the leak test passes under vitest', async () => {
  const { stdout } = await node([
    join(ROOT, 'node_modules/vitest/vitest.mjs'),
    'run',
    '--root',
    'examples/leak-test',
    '--no-cache',
  ]);
  expect(stdout).toMatch(/Tests +3 passed/);
});

test('the Python helper sends phases, steps and live bytes, here from a stand-in for torch', async () => {
  const machine = machineFor({ cards: 2 });
  const cwd = scratchFolder();
  writeFileSync(
    join(cwd, 'torch.py'),
    `class cuda:\n    memory_allocated = staticmethod(lambda: ${3 * GiB})\n    current_device = staticmethod(lambda: 1)\n`,
  );
  const job = "import os, gpuscope_events as e; e.phase('train'); e.step(1); print(os.getpid())";
  const recordTo = join(cwd, 'job.gpuscope');
  const PYTHONPATH = [cwd, join(EXAMPLES, 'python')].join(delimiter);
  const options = { env: { ...process.env, ...machine.env, PYTHONPATH }, recordTo, stdio: 'pipe' } as const;
  const { stdout, stderr, report } = await run('python3', ['-B', '-c', job], options);
  expect(stderr).toBe('');
  expect(report.phases.map(({ name }) => name)).toEqual(['train']);
  const marks = [];
  for await (const batch of replay(recordTo)) marks.push(...batch.marks);
  expect(marks.filter(({ kind }) => kind !== 'phase')).toMatchObject([
    { kind: 'step', value: 1 },
    { name: 'liveBytes', value: 3 * GiB, device: 1, pid: Number(stdout) },
  ]);
});

test('the service with three routes is told which leaks, where, and how much a request', async () => {
  const { stdout } = await node([join(EXAMPLES, 'routes/service.js')]);
  expect(stdout).toMatch(/leak[^]*\/rerank/i);
  expect(stdout).toMatch(/256 KiB[^]*service\.js:17/);
});
