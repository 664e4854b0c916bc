import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { CLI, launch, script } from './jobs.js';
import { GiB, machineFor, scratchFolder } from './machines.js';

function setUp() {
  const machine = machineFor();
  const cwd = scratchFolder();
  const options = { cwd, env: { ...process.env, ...machine.env } };
  return {
    cwd,
    options,
    gpuscope: (args: string[], more = {}) =>
      launch(process.execPath, [CLI, 'run', ...args], { ...options, ...more }),
    read: (name: string) => readFileSync(join(cwd, name), 'utf8'),
  };
}

// It ends at SIGUSR2, which is forwarded after any second copy of the signal before it would have been.
const COUNTS_SIGNALS = [
  process.execPath,
  '-e',
  `for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => console.log('got', name));
   process.on('SIGUSR2', () => setTimeout(() => process.exit(7), 100));
   console.log('ready', process.ppid, process.stdin.isTTY); setInterval(() => {}, 1000);`,
];

// Runs its arguments on a new terminal, which it connects to its own standard input and output.
const ON_TERMINAL = 'import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))';

describe('gpuscope run', () => {
  test('leaves arguments, input and output to the job, and reports after its standard error', async () => {
    const { gpuscope, read } = setUp();
    const job = script(`allocate(2 * GiB); await sleep(400);
      console.log(JSON.stringify([process.argv.slice(1), fs.readFileSync(0, 'utf8')])); console.error('from the job');`);
    const args = ['$HOME *', '--html', ''];
    const flags = ['--report', 'r.json', '--html', 'r.html', '-o', 'r.gpuscope', '--max-memory', '1GiB'];
    const { child, done } = gpuscope([...flags, '--', process.execPath, ...job, '--', ...args]);
    child.stdin.end('typed');
    const { code, stdout, stderr } = await done;
    expect(stdout).toBe(`${JSON.stringify([args, 'typed'])}\n`);
    expect(stderr).toMatch(
      /^from the job\n[^]*Simulated[^]*gate failed: The job's own memory had a sampled peak of 2 GiB/,
    );
    expect(code).toBe(1);
    expect(JSON.parse(read('r.json')).devices[0].subject.peakMemoryBytes).toBe(2 * GiB);
    expect(read('r.html')).toContain('<!doctype html>');
  });

  test('passes on every byte of standard error, also through /dev/stderr', async () => {
    const { gpuscope } = setUp();
    const { code, stderr } = await gpuscope(['sh', '-c', 'seq 300000 > /dev/stderr; exit 3']).done;
    expect(stderr.startsWith(Array.from({ length: 300_000 }, (_, line) => `${line + 1}\n`).join(''))).toBe(
      true,
    );
    expect(code).toBe(3);
  });

  test('still writes its files when nobody reads standard error any more', async () => {
    const { gpuscope, read } = setUp();
    const { child, done } = gpuscope(['--report', 'r.json', 'sh', '-c', 'seq 100000 >&2 || echo refused']);
    child.stderr.destroy();
    expect(await done).toMatchObject({ code: 0, stdout: 'refused\n' });
    expect(JSON.parse(read('r.json')).simulated).toBe(true);
  });

  test.each(['KILL', 'PIPE', 'TERM'])(
    'dies of SIG%s if the job did, after writing the report',
    async (name) => {
      const { gpuscope, cwd } = setUp();
      const { signal, stderr } = await gpuscope(['--report', 'r.json', 'sh', '-c', `kill -${name} $$`]).done;
      expect(signal).toBe(`SIG${name}`);
      expect(stderr).toContain('Simulated');
      expect(readdirSync(cwd)).toEqual(['r.json']);
    },
  );

  test.each([
    ['to us alone', 1, []],
    ['to the whole group', -1, []],
    ['to a group that the job has left', -1, ['setsid']],
  ])('gives the job each signal once when it is sent %s', async (_, sign, launcher) => {
    const { gpuscope } = setUp();
    const { child, seen, done } = gpuscope(['--', ...launcher, ...COUNTS_SIGNALS], { detached: true });
    await expect.poll(() => seen.stdout).toContain('ready');
    process.kill(sign * child.pid, 'SIGTERM');
    await expect.poll(() => seen.stdout).toContain('got SIGTERM');
    child.kill('SIGUSR2');
    const { code, stdout } = await done;
    expect(stdout.match(/got/g)).toHaveLength(1);
    expect(code).toBe(7);
  });

  test.each(['Ctrl-C', 'kill'])(
    'on a terminal, the job keeps it and gets SIGINT once from %s',
    async (how) => {
      const { options, read } = setUp();
      const args = [
        '-c',
        ON_TERMINAL,
        process.execPath,
        CLI,
        'run',
        '--report',
        'r.json',
        '--',
        ...COUNTS_SIGNALS,
      ];
      const { child, seen, done } = launch('python3', args, {
        ...options,
        env: { ...options.env, FORCE_COLOR: '0' },
      });
      await expect.poll(() => seen.stdout).toMatch(/ready \d+ true/);
      const pid = Number(/ready (\d+)/.exec(seen.stdout)[1]);
      if (how === 'kill') process.kill(pid, 'SIGINT');
      else child.stdin.write('\x03');
      await expect.poll(() => seen.stdout).toContain('got SIGINT');
      process.kill(pid, 'SIGUSR2');
      const { code, stdout } = await done;
      expect(stdout.match(/got SIG/g)).toHaveLength(1);
      expect(code).toBe(7);
      expect(JSON.parse(read('r.json')).simulated).toBe(true);
    },
  );

  test('says so and runs the job when there is no driver', async () => {
    const { gpuscope, options, cwd } = setUp();
    const env = { ...options.env, GPUSCOPE_NVML: join(cwd, 'missing.so') };
    const { code, stdout, stderr } = await gpuscope(['echo', 'ran'], { env }).done;
    expect({ code, stdout }).toEqual({ code: 0, stdout: 'ran\n' });
    expect(stderr).toMatch(/^gpuscope: No card is measured/);
  });

  test('exits as a shell does for a command that is missing or cannot be run', async () => {
    const { gpuscope, cwd } = setUp();
    writeFileSync(join(cwd, 'data'), '');
    expect((await gpuscope(['--report', 'r.json', 'gpuscope-no-such-command']).done).code).toBe(127);
    expect((await gpuscope(['./data']).done).code).toBe(126);
    expect(readdirSync(cwd)).toEqual(['data']);
  });

  test.each([
    ['--report', 'nowhere/r.json'],
    ['-o', 'taken'],
    ['--report', 'same', '--html', './same'],
  ])('refuses %s %s before the job starts', async (...flags) => {
    const { gpuscope, cwd } = setUp();
    writeFileSync(join(cwd, 'taken'), 'precious');
    expect((await gpuscope([...flags, 'touch', 'ran']).done).code).toBe(2);
    expect(existsSync(join(cwd, 'ran'))).toBe(false);
  });

  test("keeps the job's exit code when the report cannot be written after all", async () => {
    const { gpuscope, cwd } = setUp();
    mkdirSync(join(cwd, 'out'));
    const { code, stderr } = await gpuscope(['--report', 'out/r.json', 'sh', '-c', 'rm -r out; exit 9']).done;
    expect(code).toBe(9);
    expect(stderr).toContain('Cannot write out/r.json');
  });
});
