import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { run, type RunOptions } from '../../../lib/index.js';
import { withNodeAgent } from '../../../lib/profiler/run/node-agent.js';
import { CLI, launch } from '../../profiler/jobs.js';
import { machineFor, MiB } from '../../profiler/machines.js';
import { IMPORT_TF, lineOf, project, REQUIRE_TF } from './support.js';

const NODE = process.execPath;

function runIn(cwd: string, [command, ...args]: string[], options: RunOptions = {}) {
  const env = { ...process.env, ...machineFor().env, ...options.env };
  const ending = new AbortController();
  onTestFinished(() => ending.abort());
  return run(command, args, { stdio: 'pipe', cwd, signal: ending.signal, ...options, env });
}

// A quick machine also earns a short job a warning about its power.
const agentWarnings = ({ warnings }) => warnings.filter(({ code }) => code.startsWith('agent-'));

describe('with no edit', () => {
  test('a job that never yields is told its line, and its holder as that is at the end', async () => {
    const cwd = project({
      'train.cjs': `${REQUIRE_TF}
        function train() {
          const history = [];
          const weight = tf.variable(tf.scalar(1));
          for (let step = 0; step < 50; step++) {
            tf.train.sgd(0.1).minimize(() => tf.customGrad((x) => ({ value: tf.clone(x), gradFunc: (dy) => dy }))(weight));
            history.push(tf.zeros([2 ** 16])); // LEAK
            Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 110);
          }
          // Once the line's last tensors have been listed, only a recount can show what follows.
          Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);
          tf.zeros([1]).dispose();
          history.push('done', 'saved');
          process.exit(3);
        }
        train();`,
    });
    const { report, exitCode, stderr } = await runIn(cwd, [NODE, 'train.cjs']);
    expect({ exitCode, stderr }).toEqual({ exitCode: 3, stderr: '' });
    expect(report.job).toMatchObject({ frameworks: ['tfjs'], steps: 50 });
    expect(report.allocations.grown[0]).toMatchObject({
      frame: { line: lineOf(join(cwd, 'train.cjs'), 'LEAK') },
      heldBy: expect.stringMatching(/^history, an array of \d+ items$/),
    });
    const [site] = report.findings.find(({ code }) => code === 'leak').evidence.sites;
    expect(site.heldBy).toBe('history, an array of 52 items');
  });

  test("a server's requests are tagged by route, and one that tags itself counts once", async () => {
    const cwd = project({
      'serve.mjs': `${IMPORT_TF}
        import { once } from 'node:events';
        import { createServer } from 'node:http';
        import { text } from 'node:stream/consumers';
        import { open } from 'gpuscope';
        const monitor = await open();
        const server = createServer(async (request, response) => {
          await text(request);
          if (request.url.startsWith('/users/')) tf.zeros([256]);
          if (request.url === '/tidy') tf.zeros([256]).dispose();
          if (request.url === '/own') tf.zeros([1]).dispose(), monitor.tag('/own', () => tf.zeros([16]));
          response.end();
        });
        await once(server.listen(0, '127.0.0.1'), 'listening');
        const post = async (path) => (await fetch('http://127.0.0.1:' + server.address().port + path, { method: 'POST', body: 'x' })).text();
        for (let id = 0; id < 10; id++) await Promise.all(['/users/' + id + '?key=1', '/tidy', '/own', '/health'].map(post));
        server.close();`,
    });
    const { report } = await runIn(cwd, [NODE, 'serve.mjs']);
    expect(report.allocations.tags.map(({ tag, calls, liveBytes }) => [tag, calls, liveBytes])).toEqual([
      ['/users/:id', 10, 10240],
      ['/own', 10, 640],
      ['/tidy', 10, 0],
    ]);
  });

  test('a worker thread is an allocator of its own, which goes with it', async () => {
    const cwd = project({
      'main.cjs': `#!/usr/bin/env node\n${REQUIRE_TF}
        const { isMainThread, Worker } = require('node:worker_threads');
        tf.zeros([isMainThread ? 2 ** 18 : 2 ** 19]);
        if (isMainThread) new Worker(__filename);`,
    });
    const { report } = await runIn(cwd, ['./main.cjs']);
    expect(report.allocations.allocators).toMatchObject([
      { name: 'tfjs', peakLiveBytes: MiB, retainedLiveBytes: MiB },
      { name: 'tfjs#2', peakLiveBytes: 2 * MiB, retainedLiveBytes: 0 },
    ]);
  });

  test('only `allocations` reaches a Node behind a launcher, and it gives the peak', async () => {
    const cwd = project({
      npm: `#!/bin/sh\n"${NODE}" job.cjs; echo "[$NODE_OPTIONS]"`,
      'job.cjs': `${REQUIRE_TF}\ntf.zeros([2 ** 18]).dispose(); console.log(process.title);`,
    });
    const command = ['./npm', 'start'];
    const env = { NODE_OPTIONS: '--title=mine' };
    const [plain, full] = await Promise.all([
      runIn(cwd, command, { env }),
      runIn(cwd, command, { env, allocations: true }),
    ]);
    expect(plain).toMatchObject({ stdout: 'mine\n[--title=mine]\n', report: { allocations: null } });
    expect(agentWarnings(plain.report)).toMatchObject([
      { message: expect.stringContaining('add --allocations') },
    ]);
    expect(agentWarnings(full.report)).toEqual([]);
    expect(full.stdout).toMatch(/^mine\n/);
    expect(full.report.allocations.peak).toMatchObject([{ liveBytes: MiB, frame: { line: 2 } }]);
  });
});

test("a job's own phases, steps, counters and tracker reach the run, and count once", async () => {
  const cwd = project({
    'job.mjs': `${IMPORT_TF}
      import { open } from 'gpuscope';
      const monitor = await open();
      monitor.track(tf);
      await monitor.phase('load');
      tf.zeros([2 ** 18]);
      await monitor.phase('serve');
      const { report } = await monitor.profile((scope) => scope.phase('inner', () => {
        tf.zeros([2 ** 19]);
        scope.step();
      }));
      monitor.step();
      monitor.counter('queue', 7, { device: 0 });
      console.log(report.allocations.allocators[0].peakLiveBytes);
      await monitor.close();`,
  });
  const [attached, outside] = await Promise.all([
    runIn(cwd, [NODE, 'job.mjs']),
    runIn(cwd, [NODE, 'job.mjs'], { agent: false }),
  ]);
  for (const { report, stdout } of [attached, outside]) {
    expect(stdout).toBe(`${3 * MiB}\n`);
    expect(report.phases.map(({ name }) => name)).toEqual(['load', 'serve', 'inner']);
    expect(report.job.steps).toBe(2);
    expect(report.counters).toContainEqual(expect.objectContaining({ name: 'queue', device: 0, last: 7 }));
  }
  const { allocators, phases } = attached.report.allocations;
  expect(allocators).toMatchObject([{ name: 'tfjs', peakLiveBytes: 3 * MiB }]);
  const retained = Object.fromEntries(
    phases.map(({ name, retainedLiveBytes }) => [name, retainedLiveBytes / MiB]),
  );
  expect(retained).toEqual({ load: 1, serve: 2, inner: 2 });
  expect(outside.report.allocations).toBeNull();
});

describe('the job is as it would have been alone', () => {
  const SHOW = `JSON.stringify([process.execArgv, process.argv, process.env.NODE_OPTIONS, Object.keys(globalThis), Math.random()])`;

  test.each([
    ['its flags, children and workers', ['--random-seed=7', '--no-warnings', 'family.cjs', '--require', 'x']],
    ['an error thrown inside the framework', ['throws.cjs']],
    ['a tensor that it drops', ['--expose-gc', 'drops.cjs']],
    ['a Node that may read no file', ['--experimental-permission', '--no-warnings', '-p', '1']],
    ['frozen intrinsics', ['--frozen-intrinsics', '--no-warnings', '-p', '1']],
  ])('%s', async (_, args) => {
    const cwd = project({
      'family.cjs': `const { isMainThread, Worker } = require('node:worker_threads');
        console.log(isMainThread ? ${SHOW} : JSON.stringify(process.execArgv));
        if (isMainThread && !process.send)
          require('node:child_process').fork(__filename).on('exit', () => new Worker(__filename));`,
      'throws.cjs': `${REQUIRE_TF}
        console.log(Object.keys(tf.engine()), Object.getOwnPropertyDescriptor(globalThis, '_tfengine').writable);
        tf.tidy(() => tf.grad(() => { throw new Error('mine'); })(tf.scalar(1)));`,
      'drops.cjs': `${REQUIRE_TF}
        globalThis.registry = new FinalizationRegistry(() => { console.log('collected'); clearInterval(timer); });
        (() => { const input = tf.zeros([4]); registry.register(input.dataId); tf.neg(input); })();
        const timer = setInterval(gc, 20);`,
    });
    const env = { ...process.env, NODE_OPTIONS: undefined };
    const [alone, wrapped] = await Promise.all([
      launch(NODE, args, { cwd, env }).done,
      runIn(cwd, [NODE, ...args], {
        env: { NODE_OPTIONS: undefined },
        allocations: args.includes('drops.cjs'),
      }),
    ]);
    expect(wrapped).toMatchObject({ exitCode: alone.code, stdout: alone.stdout, stderr: alone.stderr });
    expect(alone.stdout + alone.stderr).not.toBe('');
  });

  test('after gpuscope is killed, and in a child that starts once its files are gone', async () => {
    const cwd = project({
      'job.cjs': `${REQUIRE_TF}
        const fs = require('node:fs');
        const events = process.env.GPUSCOPE_AGENT_EVENTS;
        if (process.argv[2]) return void fs.appendFileSync('out', 'child ' + tf.ones([2]).dataSync() + '\\n');
        fs.writeFileSync('events', events);
        const timer = setInterval(() => {
          tf.zeros([4]);
          if (fs.existsSync(events)) return;
          clearInterval(timer);
          const { status, stderr } = require('node:child_process').spawnSync(process.execPath, [__filename, 'child']);
          tf.zeros([4]);
          process.on('exit', (code) => fs.appendFileSync('out', [status, stderr.length, code, fs.existsSync(events)] + '\\n'));
        }, 20);`,
      events: '',
      out: '',
    });
    const read = (name: string) => readFileSync(join(cwd, name), 'utf8');
    const env = { ...process.env, ...machineFor().env };
    const { child } = launch(NODE, [CLI, 'run', '--allocations', '--', NODE, 'job.cjs'], { cwd, env });
    await expect.poll(() => read('events')).not.toBe('');
    child.kill('SIGKILL');
    // The supervisor leaves the file for as long as the job lasts.
    rmSync(read('events'), { force: true });
    await expect.poll(() => read('out')).toBe('child 1,1\n0,0,0,false\n');
  });

  test('on a Node that is too old, of which the report warns', async () => {
    const cwd = project({
      'old.cjs': `Object.defineProperty(process.versions, 'node', { value: '12.22.0' });`,
    });
    const { stdout, report } = await runIn(cwd, [NODE, '-p', '1'], {
      env: { NODE_OPTIONS: '--require ./old.cjs' },
    });
    expect(stdout).toBe('1\n');
    expect(agentWarnings(report)).toMatchObject([
      { code: 'agent-failed', message: expect.stringContaining('12.22.0') },
    ]);
  });
});

test("with allocations, the NODE_OPTIONS in a job's env file still count", async () => {
  const cwd = project({ '.env': 'NODE_OPTIONS=--title=from-file' });
  const env = { ...process.env, NODE_OPTIONS: undefined };
  const job = { command: NODE, args: ['--env-file=.env', '-p', 'process.title'], env };
  const { command, args, env: attached } = withNodeAgent(job, cwd, true);
  expect(args).toContain('--require');
  expect(execFileSync(command, args, { cwd, env: attached, encoding: 'utf8' })).toBe('from-file\n');
});

test('only Node, or a script that names Node alone, is given the preload', () => {
  const cwd = project({
    plain: '#!/usr/bin/env node\n',
    flags: '#!/usr/bin/env -S node --x\n',
    shell: '#!/bin/sh\n',
  });
  writeFileSync(join(cwd, 'unrunnable'), '#!/usr/bin/env node\n');
  const isGiven = (command: string) =>
    withNodeAgent({ command, args: [], env: { PATH: cwd } }, cwd, false).args.includes('--require');
  const commands = [
    'node',
    '/opt/nodejs',
    'node22',
    'plain',
    './plain',
    'nodemon',
    './flags',
    './shell',
    './unrunnable',
  ];
  expect(commands.filter(isGiven)).toEqual(['node', '/opt/nodejs', 'node22', 'plain', './plain']);
});
