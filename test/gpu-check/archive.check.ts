import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { analyze } from '../../lib/index.js';
import { installPyTorch, PYTHON } from '../frameworks/pytorch/install.js';

const run = promisify(execFile);
const PACK = ['--import', 'tsx', 'test/gpu-check/pack.js'];
const scratch = mkdtempSync(join(tmpdir(), 'gpu check '));
const archive = join(scratch, 'archive.tgz');
const bin = join(scratch, 'bin');
const pathOf = (program) => execFileSync('sh', ['-c', `command -v ${program}`], { encoding: 'utf8' }).trim();

beforeAll(async () => {
  installPyTorch();
  // Only the prebuild: other checks are using dist/.
  await run(process.execPath, ['scripts/prebuild.js', 'linux-x64']);
  await run(process.execPath, [...PACK, '--no-build', '--out', archive]);
  await run('tar', ['-xzf', archive, '-C', scratch]);
  mkdirSync(bin);
  symlinkSync(pathOf('tar'), join(bin, 'tar'));
  symlinkSync(PYTHON, join(bin, 'python3'));
}, 1_800_000);

afterAll(() => rmSync(scratch, { recursive: true, force: true }));

/** Starts the unpacked check, with nothing on the PATH but Python and tar. */
function start(args: string[], env = {}) {
  const out = mkdtempSync(join(scratch, 'out-'));
  const child = spawn(join(scratch, 'gpu-check/run'), ['--python', 'python3', ...args], {
    cwd: out,
    env: { PATH: bin, OUT: out, ...env },
  });
  let text = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (text += chunk));
  const read = () => JSON.parse(readFileSync(join(out, 'results.json'), 'utf8'));
  const ended = once(child, 'close').then(([exitCode]) => {
    const results = existsSync(join(out, 'results.json')) ? read() : { steps: [] };
    const named = (wanted) =>
      results.steps.flatMap((step) =>
        step.checks.filter(({ outcome }) => outcome === wanted).map(({ name }) => `${step.name}: ${name}`),
      );
    return {
      exitCode,
      text,
      out,
      results,
      passed: named('passed'),
      failed: named('failed'),
      notShown: named('not-shown'),
    };
  });
  return { child, ended, read };
}

const rehearse = (machine, steps, ...args) =>
  start(['--rehearse', machine, '--quick', '--steps', steps, ...args]).ended;

/** A Python that runs a line of shell first, when it is started for the workload with this number. */
function troubledPython(name, nth, trouble) {
  const path = join(scratch, name);
  const script = `#!/bin/sh
case $1 in *workloads.py)
  echo >> "$0.starts"
  if [ "$(${pathOf('wc')} -l < "$0.starts")" = ${nth} ]; then echo $$ > "$0.pid"; ${trouble}; fi
esac
exec python3 "$@"
`;
  writeFileSync(path, script, { mode: 0o755 });
  return { path, pid: () => Number(readFileSync(`${path}.pid`, 'utf8')) };
}

function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

// Each step imports PyTorch afresh, so one rehearsal serves several ends. The longest come first.
describe.concurrent('the unpacked archive', { timeout: 600_000 }, () => {
  test("scores the suite's jobs on a card ten times the size of theirs, and names those left out", async () => {
    const scored = ['pytorch/crowded-out', 'pytorch/weights-too-large'];
    const jobs = [...scored, 'pytorch/two-ranks', 'tfjs/service'];
    const { text, out, results, notShown } = await rehearse('server', 'jobs', '--jobs', jobs.join());
    const { checks, data } = results.steps.at(-1);
    // A cap on the pool stops this one while the card has room, so its cause is rightly left open.
    expect(notShown, text).toEqual(['jobs: pytorch/weights-too-large']);
    expect(checks.map(({ name }) => name).sort()).toEqual(scored);
    expect(Object.keys(data.scores).sort(), text).toEqual(scored);
    expect(data.leftOut).toEqual({
      'the check uses one card': ['pytorch/two-ranks'],
      'the Node frameworks are not installed': ['tfjs/service'],
    });

    await run('tar', ['-xf', 'recordings.tar'], { cwd: out });
    const kept = (name) => join(out, 'jobs.recordings/pytorch', name);
    expect(readFileSync(kept('weights-too-large.txt'), 'utf8')).toContain('3.64 GiB allowed');
    const [card] = (await analyze(kept('crowded-out.gpuscope'))).devices;
    expect(card.baselineMemoryBytes).toBeGreaterThan(76 * 2 ** 30);
  });

  test('measures what process lists and the agent cost a step', async () => {
    const { exitCode, text, passed } = await rehearse('server', 'list-cost,agent-cost');
    expect(exitCode, text).toBe(0);
    expect(passed).toContain('agent-cost: the agent counts steps, unless it is turned off');
    expect(text).toMatch(/with lists at 50 Hz: -?[\d.]+% slower .* -?[\d.]+ ms of training a list/);
    expect(text).toMatch(/with the agent: -?[\d.]+% slower .* -?\d+ µs a step/);
  });

  test('rehearses every reading, and labels the results as simulated', async () => {
    const steps = ['readings', 'allocation', 'sensors', 'wrapped', 'overhead'];
    const { exitCode, text, out, results, passed } = await rehearse('server', steps.join());
    expect(exitCode, text).toBe(0);
    expect(results).toMatchObject({ verdict: 'passed', simulated: true, quick: true });
    expect(results.stepsLeftOut).toContain('jobs');
    expect(passed).toEqual(
      expect.arrayContaining([
        'readings: power under load agrees with nvidia-smi',
        'readings: process memory under load agrees with pynvml',
        'allocation: it is attributed to its PID',
        "allocation: a 20 ms spike shows in the card's peak",
        'wrapped: its process alone is the job',
      ]),
    );
    expect(text).toMatch(/latency of process list: [\d.]+ ms; through pynvml/);
    expect(text).toMatch(/refresh of energy: [\d.]+ ms/);
    const { checks, data } = results.steps.at(-1);
    expect(checks).toEqual([]);
    expect(new Set(data.rounds.map((round) => Object.keys(round).join())).size).toBe(6);
    expect(text).toMatch(/under 0.5%: -?[\d.]+% slower \(95% interval .*not judged in a rehearsal/);
    expect(text).toMatch(/^SIMULATED[^]*\nSIMULATED.*\n$/);
    expect(readFileSync(join(out, 'results.txt'), 'utf8')).toBe(text);

    expect(readdirSync(out).sort()).toEqual(['recordings.tar', 'results.json', 'results.txt']);
    await run('tar', ['-xf', 'recordings.tar'], { cwd: out });
    for (const step of steps) {
      // The first card is nearly full, so the check takes the second.
      const report = await analyze(join(out, `${step}.gpuscope`));
      expect(report).toMatchObject({ simulated: true, devices: [{ index: 1 }] });
    }
  });

  test('fails on a wrong value from nvidia-smi, and when a workload takes less than it says', async () => {
    const halve = `${pathOf('sed')} -u s/${2 ** 30}/${2 ** 29}/ | python3 "$@"; exit`;
    const python = troubledPython('halved', 3, halve);
    const { exitCode, failed } = await rehearse(
      'server',
      'readings,allocation',
      '--wrong',
      '--python',
      python.path,
    );
    expect(failed).toEqual([
      'readings: used memory at rest agrees with nvidia-smi',
      'readings: used memory under load agrees with nvidia-smi',
      'allocation: an allocation shows on the card',
      'allocation: it is attributed to its PID',
      "allocation: a 20 ms spike shows in the card's peak",
    ]);
    expect(exitCode).toBe(1);
  });

  test("says what the host's PIDs hide, and does not pass", async () => {
    const { exitCode, text, results, failed, notShown } = await rehearse(
      'host-pids',
      'allocation,jobs',
      '--jobs',
      'pytorch/two-ranks',
    );
    expect(failed, text).toEqual([]);
    expect(notShown).toEqual(['allocation: it is attributed to its PID', 'jobs: verdicts']);
    expect([results.verdict, exitCode]).toEqual(['incomplete', 4]);
  });

  test.for([
    ['no driver', [], { GPUSCOPE_NVML: join(scratch, 'absent.so') }],
    ['a driver with no card', ['--rehearse', 'empty'], {}],
  ])('says so and fails with %s', async ([, args, env]) => {
    const { exitCode, text, results, passed } = await start(args, env).ended;
    expect(text).toContain('No usable NVIDIA card was found');
    expect([results.verdict, exitCode, passed]).toEqual(['no-card', 3, []]);
  });

  test('carries on after a step crashes, and ends what that step started', async ({ expect }) => {
    const python = troubledPython('crash', 2, `kill -KILL $PPID; exec ${pathOf('sleep')} 300`);
    const { exitCode, failed, passed } = await rehearse(
      'server',
      'allocation,wrapped',
      '--python',
      python.path,
    );
    expect(failed).toEqual(['allocation: the step runs to its end']);
    expect(passed).toContain('wrapped: its process alone is the job');
    expect(exitCode).toBe(1);
    await expect.poll(() => isRunning(python.pid())).toBe(false);
  });

  test('ends a hung step at the limit', async () => {
    const python = join(scratch, 'hang');
    writeFileSync(python, `#!/bin/sh\nexec ${pathOf('sleep')} 600\n`, { mode: 0o755 });
    const { exitCode, text } = await rehearse('server', 'readings', '--python', python, '--limit', '4');
    expect(text).toContain('it passed its limit');
    expect(exitCode).toBe(1);
  });

  test('has its results on disk while it runs, and leaves the card when interrupted', async ({ expect }) => {
    const python = troubledPython('stall', 2, `exec ${pathOf('sleep')} 300`);
    const { child, ended, read } = start([
      '--rehearse',
      '--steps',
      'allocation,jobs',
      '--python',
      python.path,
    ]);
    await expect.poll(python.pid).toBeGreaterThan(0);
    expect(read()).toMatchObject({ verdict: 'unfinished', steps: [{ name: 'machine' }] });
    child.kill('SIGINT');
    const { exitCode, failed, notShown } = await ended;
    expect([failed, notShown]).toEqual([
      ['allocation: the step runs to its end'],
      ['jobs: the step runs to its end'],
    ]);
    expect(exitCode).toBe(1);
    await expect.poll(() => isRunning(python.pid())).toBe(false);
  });

  test('leaves the card even when it is killed outright', async ({ expect }) => {
    const python = troubledPython('orphan', 1, `exec ${pathOf('sleep')} 300`);
    const { child } = start(['--rehearse', '--python', python.path], { TMPDIR: scratch });
    await expect.poll(python.pid).toBeGreaterThan(0);
    child.kill('SIGKILL');
    await expect.poll(() => isRunning(python.pid())).toBe(false);
  });

  test('refuses an unknown step or job, and a folder that holds results', async () => {
    const unknown = await start(['--steps', 'leek']).ended;
    expect([unknown.exitCode, unknown.text]).toEqual([2, expect.stringContaining('The steps are')]);
    const noJob = await start(['--jobs', 'pytorch/leek']).ended;
    expect([noJob.exitCode, noJob.text]).toEqual([2, expect.stringContaining('no job')]);
    const { out } = await start(['--rehearse', 'empty']).ended;
    const again = await start(['--rehearse', 'empty', '--out', out]).ended;
    expect([again.exitCode, again.text]).toEqual([2, expect.stringContaining('already holds results')]);
  });

  test('is under 50 MB, with the licences of what it carries', () => {
    expect(statSync(archive).size).toBeLessThan(50e6);
    const licence = (part) => readFileSync(join(scratch, 'gpu-check', part, 'LICENSE'), 'utf8');
    expect(licence('nvidia-ml-py')).toMatch(/^Copyright .* NVIDIA[^]*SUCH DAMAGE\.\n$/);
    expect(licence('node')).toContain('Node.js');
  });
});

test('packing says where it looked for pynvml', async () => {
  const env = { ...process.env, GPUSCOPE_NVIDIA_PREFIX: bin };
  await expect(run(process.execPath, [...PACK, '--no-build'], { env })).rejects.toThrow(
    `pynvml.py is not in ${bin}`,
  );
});
