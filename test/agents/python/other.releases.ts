// `npm run test:releases`: the Python agent on other frameworks, older PyTorch and older Python.
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { MIB } from '../../../lib/model/units.js';
import { simulateMachine } from '../../frameworks/simulated-machine.js';
import { describeHarmlessStart, folderWith } from './attach-suite.js';
import { installRelease } from './install-release.js';
import { describeAgentOnPyTorch } from './pytorch-suite.js';
import { PROGRAMS, runWithAgent } from './with-agent.js';

// The first run installs each.
const timeout = 1_800_000;

describe.each(['python-2.7', 'python-3.6'] as const)('%s', (name) => {
  describeHarmlessStart(() => installRelease(name));
});

describe('PyTorch 2.3 on Python 3.10', () => {
  describeAgentOnPyTorch(() => installRelease('pytorch-2.3'));
});

async function runProgram(name: 'cupy' | 'jax' | 'tensorflow', env = {}) {
  const { ending, messages } = await runWithAgent(
    installRelease(name),
    [join(PROGRAMS, `with_${name}.py`)],
    env,
  );
  expect(ending.exitCode, ending.stderr).toBe(0);
  expect(messages.flatMap(({ agent }) => agent ?? [])).toEqual([
    { framework: name, version: expect.stringMatching(/^\d+\./) as string },
  ]);
  return { facts: JSON.parse(ending.stdout) as unknown, readings: messages.filter(({ usage }) => usage) };
}

/** CuPy links to driver functions for compiling kernels, which the stand-in lacks and this job never calls. */
function stubDriverCalls(python: string): string {
  const api = join(python, '../../lib/python3.10/site-packages/cupy_backends/cuda/api');
  const libraries = readdirSync(api).flatMap((name) => (name.endsWith('.so') ? join(api, name) : []));
  const names = new Set(
    execFileSync('nm', ['-D', '-u', ...libraries], { encoding: 'utf8' }).match(/\bcu[A-Z]\w+/g),
  );
  const folder = folderWith({
    'stubs.c': [...names].map((name) => `int ${name}() { return 801; }`).join('\n'),
  });
  execFileSync('cc', ['-shared', '-fPIC', '-o', 'stubs.so', 'stubs.c'], { cwd: folder });
  return join(folder, 'stubs.so');
}

test("CuPy's pool is read on the card that it is on", { timeout }, async ({ onTestFinished }) => {
  const machine = simulateMachine({ backend: 'cuda', hardware: { cards: 2 } });
  onTestFinished(machine.close);
  const LD_PRELOAD = `${machine.env.LD_PRELOAD ?? ''}:${stubDriverCalls(installRelease('cupy'))}`;
  const { facts, readings } = await runProgram('cupy', { ...machine.env, LD_PRELOAD });
  expect(facts).toEqual([0, 1]);
  expect(readings.filter(({ cudaIndex }) => cudaIndex !== 1)).toEqual([]);
  expect(readings.at(-1)?.usage).toEqual({ liveBytes: 5 * MIB, reservedBytes: 8 * MIB, atBoundary: false });
});

test("JAX's back end is read, and never started", { timeout }, async () => {
  const { facts, readings } = await runProgram('jax');
  expect(facts).toEqual({ started: false, sum: 6 });
  expect(readings.at(-1)?.usage).toMatchObject({ liveBytes: 5, peakLiveBytes: 6, reservedBytes: 8 });
});

test("TensorFlow's counters are read, and its back end is never started", { timeout }, async () => {
  const { facts, readings } = await runProgram('tensorflow');
  const { started, current, peak } = facts as { started: boolean; current: number; peak: number };
  expect(started).toBe(false);
  expect(current).toBeGreaterThanOrEqual(4 * MIB);
  expect(readings.at(-1)?.usage).toMatchObject({ liveBytes: current, peakLiveBytes: peak });
});
