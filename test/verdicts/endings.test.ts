import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { analyze, checkGates, run, toText } from '../../lib/index.js';
import { INDEX_URL, launch, script } from '../profiler/jobs.js';
import { machineFor, monitored, scratchFolder } from '../profiler/machines.js';
import { GiB, MiB, outcome } from './runs.js';

const GATES = { failOn: ['leak', 'not-released'], maxMemoryBytes: 20 * GiB };
const recordingPath = () => join(scratchFolder(), 'run.gpuscope');
const warningsOf = ({ warnings }) => warnings.map(({ code }) => code);

/** What a job does before it ends, on which kind of machine. */
const anyJob = fc.record({
  scenario: fc.record({
    cards: fc.integer({ min: 1, max: 2 }),
    driver: fc.record({ wddm: fc.boolean() }),
    callCostsUs: fc.constantFrom({}, 'published'),
  }),
  steps: fc.array(fc.record({ bytes: fc.integer({ min: 1, max: GiB }), frees: fc.boolean() }), {
    minLength: 1,
    maxLength: 3,
  }),
});
const forAnyJob = (seed, check) =>
  fc.assert(fc.asyncProperty(anyJob, check), { seed, numRuns: 2, endOnFailure: true });

const ORPHAN = script('allocate(2 * GiB); console.log(process.pid); setInterval(() => {}, 1000);');

describe('the recording of a run gives the live report', () => {
  const endings = {
    success: { code: '', job: { exitCode: 0, signal: null }, headline: /^No alarms/ },
    failure: { code: 'process.exit(3)', job: { exitCode: 3 }, headline: /^The job failed with exit code 3/ },
    signal: {
      code: 'process.kill(process.pid, "SIGKILL")',
      job: { exitCode: 137, signal: 'SIGKILL' },
      headline: /^The job was ended by SIGKILL/,
    },
    'out of memory': { code: 'allocate(30 * GiB)', job: { exitCode: 1 }, headline: /^Out of GPU memory/ },
    orphans: {
      code: `const child = spawn(process.execPath, ${JSON.stringify(ORPHAN)}, { detached: true, stdio: ['ignore', 'pipe', 'ignore'] });
        fs.writeSync(1, (await once(child.stdout, 'data'))[0]);
        process.exit(0);`,
      job: { exitCode: 0 },
      headline: /^Memory not released|^No alarms, but[^]*outlived\s+the\s+job/,
    },
    'a lost card': {
      code: 'fs.writeFileSync(READY, ""); while (fs.existsSync(READY)) await sleep(10);',
      job: { exitCode: 0 },
      headline: /^Device fault/,
    },
    'no driver': { code: '', job: { exitCode: 0 }, headline: /^No readings/ },
  };

  test.each(Object.keys(endings).map((name, seed) => [name, seed]))('after %s', (name, seed) =>
    forAnyJob(seed, async ({ scenario, steps }) => {
      const { code, job, headline } = endings[name];
      const machine = machineFor(scenario);
      const recordTo = recordingPath();
      const ready = `${recordTo}.ready`;
      const work = `const READY = ${JSON.stringify(ready)};
        for (const [step, { bytes, frees }] of ${JSON.stringify(steps)}.entries()) {
          emit({ phase: 'part ' + step, step, counter: 'liveBytes', value: bytes, pid: process.pid });
          const held = allocate(bytes);
          await sleep(60);
          if (frees) held.free();
        }`;
      const running = run(process.execPath, script(work + code), {
        env: { ...process.env, ...machine.env },
        ...(name === 'no driver' && { library: `${recordTo}.so` }),
        ...{ stdio: 'pipe', recordTo, gates: GATES },
      });
      if (name === 'a lost card') {
        await expect.poll(() => existsSync(ready)).toBe(true);
        machine.card(0).set({ status: 'lost' });
        rmSync(ready);
      }
      const { report, gateFailures, stdout } = await running;
      if (stdout) onTestFinished(() => void process.kill(Number(stdout), 'SIGKILL'));

      const replayed = await analyze(recordTo);
      expect(replayed).toEqual(report);
      expect(checkGates(replayed, GATES)).toEqual(gateFailures);
      expect(report.job).toMatchObject(job);
      expect(toText(replayed)).toMatch(headline);
      if (['out of memory', 'orphans', 'a lost card', 'no driver'].includes(name))
        expect(gateFailures).not.toEqual([]);
    }),
  );
});

describe('the recording of a profile gives the live report', () => {
  const endings = {
    success: () => {},
    failure: () => Promise.reject(new Error('It broke.')),
    'out of memory': ({ card }) => card.allocate(30 * GiB),
    'a lost card': ({ card }) => card.set({ status: 'lost' }),
    'a blocked event loop': () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200),
    'an abort': ({ controller }) => controller.abort(),
    'a closed monitor': ({ monitor }) => monitor.close(),
  };

  test.each(Object.keys(endings).map((name, seed) => [name, seed]))('after %s', (name, seed) =>
    forAnyJob(seed, async ({ scenario, steps }) => {
      const { monitor, card } = await monitored(scenario);
      const controller = new AbortController();
      const recordTo = recordingPath();
      let report;
      const work = async (scope) => {
        for (const { bytes, frees } of steps) {
          const held = await scope.phase('part', () => card.allocate(bytes));
          scope.counter('liveBytes', bytes, { allocator: 'own' });
          scope.step();
          if (frees) held.free();
        }
        await endings[name]({ monitor, card, controller });
      };
      const onReport = (given) => (report = given);
      await monitor.profile(work, { recordTo, signal: controller.signal, onReport }).catch(() => {});

      expect(await analyze(recordTo)).toEqual(report);
      expect(report.oom !== null).toBe(name === 'out of memory');
      const endedEarly = name === 'an abort' || name === 'a closed monitor';
      expect(warningsOf(report).filter((code) => code === 'ended-early')).toHaveLength(Number(endedEarly));
      if (endedEarly || name === 'a lost card') expect(outcome(report, GATES)).toBe('undecided');
    }),
  );
});

test.each([
  ['exits', 'process.exit(0)'],
  ['is killed', 'process.kill(process.pid, "SIGKILL")'],
])('the recording of a profile whose process %s passes no gate', async (_, ending) => {
  const recordTo = recordingPath();
  const program = `const monitor = await (await import(${INDEX_URL})).open();
    await monitor.profile(async () => { allocate(GiB); await sleep(700); ${ending}; }, { recordTo: ${JSON.stringify(recordTo)} });`;
  await launch(process.execPath, script(program), { env: { ...process.env, ...machineFor().env } }).done;
  const report = await analyze(recordTo);
  expect(report.devices[0].samples).toBeGreaterThan(0);
  expect(outcome(report, GATES)).toBe('undecided');
});

test('a profile outlasts a full disk, and says that its recording did not', async () => {
  const recordTo = recordingPath();
  const program = `process.on('SIGXFSZ', () => {});
    const monitor = await (await import(${INDEX_URL})).open({ library: process.env.GPUSCOPE_NVML });
    const { report } = await monitor.profile(async (scope) => {
      while (fs.statSync(${JSON.stringify(recordTo)}).size < 8192) {
        for (let turn = 0; turn < 200; turn++) scope.counter('noise', Math.random());
        await sleep(20);
      }
      await scope.phase('after', () => sleep(600));
    }, { recordTo: ${JSON.stringify(recordTo)} });
    console.log(JSON.stringify(report));`;
  const limited = ['-c', 'ulimit -f 16; exec "$@"', 'sh', process.execPath, ...script(program)];
  const { stdout } = await launch('sh', limited, { env: { ...process.env, ...machineFor().env } }).done;
  const report = JSON.parse(stdout);
  expect(report.phases).toMatchObject([{ name: 'after' }]);
  expect(warningsOf(report)).toContain('recording-failed');
  expect(readFileSync(recordTo)).toHaveLength(8192);
  expect(outcome(await analyze(recordTo), { maxMemoryBytes: MiB })).toBe('undecided');
});
