import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { run } from '../../lib/index.js';
import { CLI, launch } from './jobs.js';
import { machineFor, scratchFolder } from './machines.js';
import { python, sh, STREAMS, wrapped } from './shell.js';

const OOM = 'CUDA out of memory. Tried to allocate 2.00 GiB';
const codes = (notes: { code: string }[]) => notes.map(({ code }) => code);

describe.each(STREAMS)('with %s', (streams) => {
  test('a death by out-of-memory is explained', async () => {
    const argv = python(`for step in range(9): print('step', step)\nraise RuntimeError('${OOM}')`);
    const { seen, report } = await wrapped({ argv, streams });
    expect(seen.status).toBe(1);
    expect(report().oom).toMatchObject({ requestedBytes: 2 ** 31 });
  });

  test('the job outlives a killed gpuscope, its output arrives, and no temporary file stays', async () => {
    const argv = sh(`trap '' HUP; echo $$ >ready; until [ -e go ]; do sleep 0.02; done
      echo '{"step":1}' >>"$GPUSCOPE_EVENTS"; seq 50000 >&2 && echo finished >&9`);
    const steps = [['await', 'ready'], ['send', 'SIGKILL', 'command'], ['await exit'], ['touch', 'go']];
    const { seen, cwd, temporary } = await wrapped({ argv, streams, steps });
    expect(seen).toMatchObject({ status: 137, fd9: 'finished\n' });
    if (streams !== '/dev/null') expect(seen.err.match(/^\d+\r?$/gm)).toHaveLength(50_000);
    expect(readdirSync(cwd).filter((name) => /report|partial/.test(name))).toEqual([]);
    await expect.poll(() => readdirSync(temporary)).toEqual([]);
  });
});

describe('gpuscope run', () => {
  test('leaves no temporary file when its whole group is killed', async () => {
    const steps = [
      ['await', 'ready'],
      ['send', 'SIGKILL', 'group'],
    ];
    const argv = sh('echo last words >&2; ls "$GPUSCOPE_EVENTS" >ready; sleep 60');
    const { seen, temporary } = await wrapped({ argv, streams: 'pipes', steps });
    expect(seen).toMatchObject({ status: 137, err: 'last words\n' });
    await expect.poll(() => readdirSync(temporary)).toEqual([]);
  });

  test.each(['SIGKILL', 'SIGTERM'] as const)(
    'leaves nothing, and starts nothing, at %s during the baseline',
    async (name) => {
      const cwd = scratchFolder();
      const machine = machineFor();
      const fault = machine.inject({ effect: 'delay', calls: 'processes', delayMs: 3000 });
      const args = [CLI, 'run', '--html', 'a.html', '--', 'touch', 'ran'];
      const { child, done } = launch(process.execPath, args, {
        cwd,
        env: { ...process.env, ...machine.env, TMPDIR: cwd },
      });
      await expect.poll(() => fault.hits).toBeGreaterThan(0);
      child.kill(name);
      expect(await done).toMatchObject({ signal: name });
      expect(readdirSync(cwd)).toEqual([]);
    },
  );

  test('says that the ending is unknown when the supervisor is killed', async () => {
    const { seen, report } = await wrapped({
      argv: sh('sleep 0.3; kill -9 $PPID; sleep 1; echo on >&2'),
      streams: 'pipes',
    });
    expect(seen).toMatchObject({ status: 137, err: expect.stringMatching(/^on$/m) });
    expect(codes(report().warnings)).toContain('ended-early');
  });

  test("does not blame an earlier job's error in a file that is appended to", async () => {
    const { report } = await wrapped({ argv: sh('exit 1'), streams: 'appended file', earlier: `${OOM}\n` });
    expect(report().oom).toBeNull();
  });

  test('makes a note of an error that the job outlived', async () => {
    const argv = python(`import traceback
try: raise RuntimeError('${OOM}')
except RuntimeError: traceback.print_exc()
{}['label']`);
    const { seen, report } = await wrapped({ argv, streams: 'shared file' });
    expect(report().oom).toBeNull();
    expect(codes(report().warnings)).toContain('oom-survived');
    expect(seen.err).not.toContain('Out of GPU memory');
  });

  test("hands make's job server to a sub-make", () => {
    const cwd = scratchFolder();
    // Each half waits for the other, so they end only if the sub-make may run two at once.
    const half = (own: string, other: string) =>
      `${own}:\n\t@touch ${own}.on; until [ -e ${other}.on ]; do sleep 0.02; done\n`;
    const top = `top:\n\t+@"${process.execPath}" "${CLI}" run -- $(MAKE) -s a b 2>log\n`;
    writeFileSync(join(cwd, 'Makefile'), top + half('a', 'b') + half('b', 'a'));
    execFileSync('make', ['-j4'], { cwd, env: { ...process.env, ...machineFor().env }, timeout: 20_000 });
    expect(readFileSync(join(cwd, 'log'), 'utf8')).not.toContain('jobserver');
  });

  test.each([
    ['is missing', undefined],
    ['may not be executed', 0o644],
    ['cannot load its libraries', 0o755],
  ])('still runs and explains a job when the supervisor %s', async (_, mode) => {
    const build = scratchFolder();
    if (mode) writeFileSync(join(build, 'gpuscope_supervisor'), '#!/bin/sh\nexit 127\n', { mode });
    cpSync('build/Release/gpuscope.node', join(build, 'gpuscope.node'));
    const argv = sh(`seq 50000 >&2; echo '${OOM}' >&2; exit 4`);
    const { seen, report } = await wrapped({ argv, streams: 'pipes' }, { GPUSCOPE_BUILD_DIR: build });
    expect(seen).toMatchObject({ status: 4, err: expect.stringContaining(`49999\n50000\n${OOM}\n`) });
    expect(report().oom).toMatchObject({ requestedBytes: 2 ** 31 });
    expect(codes(report().warnings)).toContain('unsupervised');
  });

  test('keeps a SIGXCPU for its own processor time from the job', async () => {
    const cwd = scratchFolder();
    const burn = `process.on('SIGWINCH', () => { while (process.cpuUsage().user + process.cpuUsage().system < 2.2e6); fs.writeFileSync('burnt', ''); })`;
    writeFileSync(join(cwd, 'burn.cjs'), `const fs = require('fs'); ${burn}`);
    const job = 'kill -WINCH $GPUSCOPE; until [ -e burnt ]; do sleep 0.1; done; sleep 0.5';
    const line = `ulimit -S -t 2; GPUSCOPE=$$ exec "$0" -r ./burn.cjs "$1" run -- sh -c '${job}'`;
    const env = { ...process.env, ...machineFor().env };
    expect(await launch('sh', ['-c', line, process.execPath, CLI], { cwd, env }).done).toMatchObject({
      code: 0,
    });
  });
});

describe('run', () => {
  const runSh = (text: string, options = {}) =>
    run('sh', ['-c', text], { library: machineFor().library, stdio: 'pipe', ...options });

  test('reports a signal that has no name', async () => {
    expect(await runSh('kill -35 $$')).toMatchObject({ exitCode: 163, signal: 'SIG35' });
  });

  test('gives the job exactly its environment, and no descriptor of ours', async () => {
    const env = { PATH: process.env.PATH, 'odd name': 'a=b', LD_PRELOAD: '/missing.so', GONE: undefined };
    const options = { library: machineFor().library, stdio: 'pipe', env, agent: false } as const;
    const { stdout, stderr } = await run('env', [], options);
    expect(stdout.replace(/GPUSCOPE_EVENTS=.*\n/, '')).toBe(
      `PATH=${env.PATH}\nodd name=a=b\nLD_PRELOAD=/missing.so\n`,
    );
    expect(stderr.match(/missing\.so/g)).toHaveLength(1);
    expect((await runSh('ls /proc/$$/fd; true')).stdout).toBe(
      execFileSync('sh', ['-c', 'ls /proc/$$/fd; true']).toString(),
    );
  });

  test('lets the job write while the event loop is blocked, and keeps the last 16 MiB', async () => {
    const cwd = scratchFolder();
    const running = runSh(
      'touch ready; until [ -e go ]; do sleep 0.02; done; seq 3000000; seq 3000000 >&2; touch done',
      { cwd },
    );
    await expect.poll(() => existsSync(join(cwd, 'ready'))).toBe(true);
    execFileSync('sh', ['-c', 'touch go; until [ -e done ]; do sleep 0.02; done'], { cwd, timeout: 20_000 });
    const { stdout, stderr } = await running;
    const expected = execFileSync('seq', ['3000000'], { maxBuffer: Infinity })
      .toString()
      .slice(-(2 ** 24));
    expect([stdout === expected, stderr === expected]).toEqual([true, true]);
  });

  test('finds the error among megabytes of other output', async () => {
    const { report } = await runSh(`exec >&2; seq 3000000; echo '${OOM}'; seq -f %80g 40000; exit 1`);
    expect(report.oom).toMatchObject({ requestedBytes: 2 ** 31 });
  });

  test('leaves no process behind', async () => {
    const { stdout } = await runSh('echo $PPID $(cat /proc/$PPID/task/$PPID/children)');
    const pids = stdout.trim().split(' ');
    expect(pids).toHaveLength(5);
    await expect.poll(() => pids.filter((pid) => existsSync(`/proc/${pid}`))).toEqual([]);
  });

  test.each([
    ['at once', 'a >"$F"; b >"$F"'],
    ['with a line of the same length', 'a >>"$F"; sleep 0.4; b >"$F"'],
  ])('reads events that overwrite others %s, and warns', async (_, writes) => {
    const { report } = await runSh(
      `F=$GPUSCOPE_EVENTS; a() { echo '{"phase":"a"}'; }; b() { echo '{"phase":"b"}'; }; ${writes}; sleep 0.2`,
    );
    expect(report.phases.at(-1).name).toBe('b');
    expect(codes(report.warnings)).toContain('events-overwritten');
  });

  test('warns when the events file is replaced', async () => {
    const { report } = await runSh(`rm "$GPUSCOPE_EVENTS"; echo '{"phase":"a"}' >"$GPUSCOPE_EVENTS"`);
    expect(codes(report.warnings)).toContain('events-overwritten');
  });
});
