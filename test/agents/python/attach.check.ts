// Needs python3. The framework here is a stand-in for CuPy: pytorch.check.ts has a real one.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, existsSync, readdirSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { run } from '../../../lib/index.js';
import { packageFile } from '../../../lib/model/package-files.js';
import { MIB } from '../../../lib/model/units.js';
import { pythonPathWithAgent } from '../../../lib/profiler/run/python-agent.js';
import { simulate } from '../../../lib/testing/index.js';
import { describeHarmlessStart, folderWith } from './attach-suite.js';
import { PROGRAMS, runBare, runWithAgent } from './with-agent.js';

const AGENT = pythonPathWithAgent(undefined);
const CUPY = `
__version__ = '13.0'
class Card:
    used_bytes = lambda self: 5 * 2**20
    total_bytes = lambda self: 8 * 2**20
get_default_memory_pool = lambda: [(Card(),)]`;

function machineEnv(cupy = CUPY) {
  const machine = simulate({ cards: [{}] });
  onTestFinished(() => machine.close());
  return { ...process.env, ...machine.env, PYTHONPATH: folderWith({ 'cupy.py': cupy }) };
}

describeHarmlessStart(() => 'python3');

test('its decisions and its bounds hold', async () => {
  const env = { PYTHONPATH: packageFile('lib/agents/python') };
  const { exitCode, stderr } = await runBare('python3', ['-B', '-S', join(PROGRAMS, 'decisions.py')], env);
  expect(exitCode, stderr).toBe(0);
});

test('until a framework is imported, it loads next to nothing, and looking for one is no import', async () => {
  const args = [
    '-B',
    '-c',
    "import importlib.util, sys; importlib.util.find_spec('cupy'); print(*sys.modules)",
  ];
  const env = { PYTHONPATH: folderWith({ 'cupy.py': CUPY }) };
  const alone = (await runBare('python3', args, env)).stdout.split(/\s/);
  const { ending, messages } = await runWithAgent('python3', args, env);
  const added = ending.stdout.split(/\s/).filter((name) => !alone.includes(name));
  expect(added.filter((name) => name !== '__future__')).toEqual(['_gpuscope', '_gpuscope.attach']);
  expect(messages).toEqual([]);
});

test('run attaches it to a Python behind a shell, and writes nothing into the install', async () => {
  const installed = readdirSync(packageFile('dist'), { recursive: true });
  const job = ['-c', 'python3 -c "import cupy"; exit 4'];
  const { exitCode, report } = await run('sh', job, { env: machineEnv(), stdio: 'pipe' });
  expect(exitCode).toBe(4);
  expect(report.job?.frameworks).toEqual(['cupy']);
  expect(report.allocations?.allocators).toMatchObject([
    { name: 'cupy', device: 0, peakLiveBytes: 5 * MIB, peakReservedBytes: 8 * MIB },
  ]);
  expect(readdirSync(packageFile('dist'), { recursive: true })).toEqual(installed);
});

test('it calls none of the mocks that a job puts in standard modules', async () => {
  const program = `
import cupy, threading
from unittest import mock
names = ['time.time', 'time.monotonic', 'time.sleep', 'json.dumps', 'os.open', 'os.getpid']
read = threading.Semaphore(0)
cupy.Card.used_bytes = lambda self, sizes=iter(range(1, 10**6)): read.release() or next(sizes)
mocks = [mock.patch(name).start() for name in names]
for _ in range(3):
    read.acquire(timeout=10)
print(sum(each.call_count for each in mocks))`;
  const env = { PYTHONPATH: folderWith({ 'cupy.py': CUPY }) };
  const { ending, messages } = await runWithAgent('python3', ['-c', program], env);
  expect(ending).toEqual({ exitCode: 0, stdout: '0\n', stderr: '' });
  expect(messages.filter(({ usage }) => usage).length).toBeGreaterThan(2);
});

test('it attaches once under one run inside another', async () => {
  const env = { PYTHONPATH: pythonPathWithAgent(folderWith({ 'cupy.py': CUPY })) };
  const { messages } = await runWithAgent('python3', ['-c', 'import cupy'], env);
  expect(messages.flatMap(({ agent }) => agent ?? [])).toEqual([{ framework: 'cupy', version: '13.0' }]);
});

test.each([
  ['attaching', 'pass'],
  ['reading the allocator', CUPY.replace('5 * 2**20', '1 / 0')],
])('a failure in %s is in the report, and not in the job', async (doing, cupy) => {
  const options = { env: machineEnv(cupy), stdio: 'pipe' } as const;
  const { exitCode, stdout, stderr, report } = await run('python3', ['-c', 'import cupy; print(1)'], options);
  expect({ exitCode, stdout, stderr }).toEqual({ exitCode: 0, stdout: '1\n', stderr: '' });
  const failures = report.warnings.filter(({ code }) => code === 'agent-failed');
  expect(failures.map(({ message }) => message)).toEqual([expect.stringContaining(`${doing} failed`)]);
});

test('a job, and a child that it starts later, outlive a killed gpuscope', async () => {
  const job = `
import cupy, os, subprocess, sys
print('started', flush=True)
sys.stdin.read()
print(subprocess.call([sys.executable, '-c', 'import cupy; print("child")']))`;
  const cli = [packageFile('dist/cli.js'), 'run', '--', 'python3', '-c', job];
  // Node closes a child's standard input when it exits, which is what lets the job go on.
  const gpuscope = spawn(process.execPath, cli, { env: machineEnv() });
  await once(gpuscope.stdout, 'readable');
  const output = Promise.all([text(gpuscope.stdout), text(gpuscope.stderr)]);
  gpuscope.kill('SIGKILL');
  expect(await output).toEqual(['started\nchild\n0\n', '']);
});

test('it neither makes the events file again nor adds to one that nobody reads', async () => {
  const folder = folderWith({ 'cupy.py': CUPY, full: '' });
  truncateSync(join(folder, 'full'), 17 * MIB);
  for (const name of ['gone', 'full']) {
    const env = { PYTHONPATH: pythonPathWithAgent(folder), GPUSCOPE_AGENT_EVENTS: join(folder, name) };
    expect(await runBare('python3', ['-c', 'import cupy'], env)).toEqual({
      exitCode: 0,
      stdout: '',
      stderr: '',
    });
  }
  expect(existsSync(join(folder, 'gone'))).toBe(false);
  expect(statSync(join(folder, 'full')).size).toBe(17 * MIB);
});

test('a job, and a child that it starts later, outlive the agent being uninstalled', async () => {
  const folder = folderWith({ 'cupy.py': CUPY, events: '' });
  const copy = join(folder, 'agent.zip');
  copyFileSync(AGENT, copy);
  const job = `
import os, subprocess, sys
os.remove(sys.argv[1])
import cupy
sys.exit(subprocess.call([sys.executable, '-c', 'import cupy']))`;
  const env = { PYTHONPATH: `${copy}:${folder}`, GPUSCOPE_AGENT_EVENTS: join(folder, 'events') };
  expect(await runBare('python3', ['-c', job, copy], env)).toEqual({ exitCode: 0, stdout: '', stderr: '' });
});
