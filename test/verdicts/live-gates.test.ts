import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Registry } from 'prom-client';
import { describe, expect, test } from 'vitest';
import { analyze, run } from '../../lib/index.js';
import { registerMetrics } from '../../lib/output/prometheus/index.js';
import { matchers } from '../../lib/testing/index.js';
import { CLI, INDEX_URL, launch, script } from '../profiler/jobs.js';
import { machineFor, monitored, scratchFolder } from '../profiler/machines.js';
import { GiB, leakGate, memoryGate, MiB } from './runs.js';

expect.extend(matchers);

const GATES = { failOn: ['leak'], maxMemoryBytes: 2 * GiB };
const LEVEL_JOB = 'allocate(GiB); await sleep(800);';
const CALLS_PER_LIST = 3;
const envOf = (machine) => ({ ...process.env, ...machine.env });
const runOn = (scenario, job, options = {}) =>
  run(process.execPath, script(job), { env: envOf(machineFor(scenario)), gates: GATES, ...options });
const beside = (memoryBytes, more = {}) => ({ cards: [{ processes: [{ memoryBytes, ...more }] }] });

const MACHINES = {
  Linux: {},
  Windows: { driver: { wddm: true }, ...beside(3 * GiB, { name: 'dwm.exe', kind: 'graphics' }) },
  ...Object.fromEntries(
    ['host-pids', 'no-processes', 'no-memory', 'host-utilization', 'own-pids'].map((container) => [
      `a container with ${container}`,
      { container, ...beside(6 * GiB, { outside: true }) },
    ]),
  ),
};

describe.each(Object.entries(MACHINES))('on %s, with the published call costs', (_, machine) => {
  const scenario = { ...machine, callCostsUs: 'published' };

  test('a level job passes', async () => {
    expect((await runOn(scenario, LEVEL_JOB)).gateFailures).toEqual([]);
  });

  test('a spike after the lists have spent their budget does not', async () => {
    const job = `allocate(GiB / 2);
      for (let turn = 0; turn < 60; turn++) { const held = allocate(2 ** 21); await sleep(5); held.free(); await sleep(5); }
      const spike = allocate(10 * GiB); await sleep(60); spike.free(); await sleep(100);`;
    const { report } = await runOn(scenario, job, { processBudgetPercent: 0.5 });
    expect(memoryGate(report, 2 * GiB)).not.toBe('pass');
  });

  test('a job on a card that is not watched does not', async () => {
    const cards = [machine.cards?.[0] ?? {}, {}];
    const job = 'allocate(10 * GiB, { device: 1 }); await sleep(400);';
    const { report } = await runOn({ ...scenario, cards }, job, { devices: [0] });
    expect([leakGate(report), memoryGate(report, 2 * GiB)]).toEqual(['undecided', 'undecided']);
  });

  test('the matchers pass level work, and fail a peak of 30 ms', async () => {
    const { monitor, card } = await monitored(scenario);
    const holding = (bytes) => async () => {
      const held = card.allocate(bytes);
      await sleep(30);
      held.free();
    };
    // With the host's PIDs, this process may be the one that holds 6 GiB.
    const limit = machine.container === 'host-pids' ? '7GiB' : '1GiB';
    await expect(holding(100 * MiB)).toPeakBelow(limit, { monitor });
    await expect(expect(holding(10 * GiB)).toPeakBelow(limit, { monitor })).rejects.toThrow(/1\d GiB/);
    await expect(holding(100 * MiB)).toNotLeakGpuMemory({ monitor, iterations: 12 });
    // A real context holds something, and only a driver that says how much can tell it from the others' memory.
    card.allocate(MiB);
    const hidesMemory = machine.driver?.wddm || ['host-pids', 'no-memory'].includes(machine.container);
    await expect(holding(100 * MiB)).toPeakBelow(limit, { monitor, allowUndecided: hidesMemory });
  });
});

test("a level job passes beside a stranger's pool", async () => {
  const { gateFailures } = await runOn({ ...beside(20 * GiB), callCostsUs: 'published' }, LEVEL_JOB);
  expect(gateFailures).toEqual([]);
});

test.each([
  ['leak', { shape: 'ramp', from: GiB, perSecond: 300 * MiB }],
  ['churn', { shape: 'noise', from: 8 * GiB, amplitude: 200 * MiB, everyMs: 20 }],
])("a level job passes beside a stranger's %s", async (_, memoryBytes) => {
  const machine = machineFor({ ...beside(memoryBytes), callCostsUs: 'published' });
  const held = join(scratchFolder(), 'held');
  const job = `${LEVEL_JOB} fs.writeFileSync(process.argv[1], ''); while (fs.existsSync(process.argv[1])) await sleep(20);`;
  const running = run(process.execPath, [...script(job), held], { env: envOf(machine), gates: GATES });
  // The stranger spends the lists' budget, so on a busy machine the job could come and go between two.
  await expect.poll(() => existsSync(held)).toBe(true);
  const listCalls = () => machine.callCount({ calls: 'processes' });
  await expect.poll(listCalls).toBeGreaterThan(listCalls() + CALLS_PER_LIST);
  rmSync(held);
  expect((await running).gateFailures).toEqual([]);
});

test('a thousand short children are never taken for strangers', async () => {
  const machine = machineFor({ callCostsUs: 'published' });
  const [pidFile, recordTo] = ['pid', 'run.gpuscope'].map((name) => join(scratchFolder(), name));
  const job = ['-c', 'echo $$ > "$0"; while [ -e "$0" ]; do sleep 0.05; done', pidFile];
  const gates = { failOn: ['other-process'] };
  const running = run('sh', job, { env: envOf(machine), recordTo, gates, processBudgetPercent: 100 });
  await expect.poll(() => readFileSync(pidFile, 'utf8')).toMatch(/\n/);
  const parentPid = Number(readFileSync(pidFile, 'utf8'));
  for (let started = 0; started < 1000; started += 20) {
    const start = () => machine.card(0).startProcess({ parentPid, memoryBytes: (100 + (started % 7)) * MiB });
    const children = machine.atomically(() => Array.from({ length: 20 }, start));
    await sleep(started % 100);
    machine.atomically(() => children.forEach((child) => child.exit()));
  }
  rmSync(pidFile);
  const { report, gateFailures } = await running;
  expect(report.processes).not.toEqual([]);
  expect(report.processes.filter(({ subject }) => !subject)).toEqual([]);
  expect([report.disturbances.filter(({ code }) => code !== 'gap'), gateFailures]).toEqual([[], []]);
  expect(await analyze(recordTo)).toEqual(report);
});

test('the page shows two counters from each of eight ranks, and the memory gate reads them', async () => {
  const html = join(scratchFolder(), 'run.html');
  const job = script(`for (let turn = 0; turn < 3; turn++, await sleep(100))
    for (let rank = 0; rank < 8; rank++)
      for (const counter of ['liveBytes', 'reservedBytes']) emit({ counter, value: rank * GiB, cudaIndex: rank, pid: 100 + rank });`);
  const args = [CLI, 'run', '--html', html, '--max-memory', '6GiB', '--', process.execPath, ...job];
  const { code, stderr } = await launch(process.execPath, args, { env: envOf(machineFor({ cards: 8 })) })
    .done;
  const { counters } = JSON.parse(/id="chart-data">(.*?)<\/script>/s.exec(readFileSync(html, 'utf8'))[1]);
  expect(counters.map(({ label }) => label)).toContain('reservedBytes, GPU 7, PID 107');
  expect(counters).toHaveLength(16);
  expect({ code, stderr }).toEqual({
    code: 1,
    stderr: expect.stringMatching(/counters\s+peaked\s+at\s+7\s/),
  });
});

test("metrics carry counters, and findings under a user's code", async () => {
  const { monitor } = await monitored({ cards: 8 });
  const start = ({ report }) => ({ push: () => report('a', { severity: 'warning', summary: 'It is hot.' }) });
  const findings = monitor.findings({
    detectors: [{ code: 'too-hot', metrics: ['powerWatts'], start }],
    ref: false,
  });
  const registry = new Registry();
  await registerMetrics(monitor, registry, { intervalMs: 20, findings }).ready;
  monitor.counter('liveBytes', 123, { device: 7, allocator: 'torch' });
  await expect.poll(() => registry.metrics()).toMatch(/name="liveBytes".*allocator="torch".* 123$/m);
  await expect.poll(() => registry.metrics()).toMatch(/findings_open.*code="too-hot".* 1$/m);
});

test('the command line says what would decide a gate, and --allow-undecided passes it', async () => {
  const env = envOf(machineFor({ cards: 2 }));
  const gated = (...flags) => {
    const job = script('allocate(GiB, { device: 1 })');
    const args = ['run', '--devices', '0', '--max-memory', '2GiB', ...flags, '--', process.execPath, ...job];
    return launch(process.execPath, [CLI, ...args], { env }).done;
  };
  expect(await gated()).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Include\s+its\s+card[^]*--allow-undecided/),
  });
  expect(await gated('--allow-undecided')).toMatchObject({ code: 0 });
});

describe('checkLeak is undecided, or worse,', () => {
  const iterations = 12;

  test.each(Object.entries(MACHINES))('about work that nothing saw, on %s', async (_, scenario) => {
    const { monitor } = await monitored({ ...scenario, cards: 1 });
    for (const counter of [undefined, () => 0]) {
      expect(await monitor.checkLeak(() => {}, { iterations, counter })).toMatchObject({
        verdict: 'undecided',
      });
    }
  });

  test.each([
    ['lost', { status: 'lost' }],
    ['forbidden', { status: 'forbidden' }],
    ['without memory figures', { unsupported: ['memory', 'processes'] }],
  ])('about a card that is %s', async (_, unreadable) => {
    for (const cards of [[unreadable], [unreadable, {}]]) {
      const { monitor } = await monitored({ cards });
      expect(await monitor.checkLeak(() => {}, { iterations })).toMatchObject({ verdict: 'undecided' });
      await expect(expect(() => {}).toNotLeakGpuMemory({ monitor, iterations })).rejects.toThrow(/undecided/);
    }
  });

  test.each(Object.entries(MACHINES))(
    'with a constant counter beside a filling card, on %s',
    async (_, scenario) => {
      const { monitor, card } = await monitored(scenario);
      for (const bytes of [0, GiB]) {
        const check = await monitor.checkLeak(() => card.allocate(64 * MiB), {
          iterations,
          counter: () => bytes,
        });
        expect(check.verdict).not.toBe('no-growth');
      }
    },
  );
});

test('fast sampling for peaks keeps no process alive', async () => {
  const program = `await (await (await import(${INDEX_URL})).open()).start(); process.on('beforeExit', () => console.log(process.getActiveResourcesInfo().includes('Timeout')));`;
  const { code, stdout } = await launch(process.execPath, script(program), { env: envOf(machineFor()) }).done;
  expect({ code, stdout }).toEqual({ code: 0, stdout: 'false\n' });
});
