import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { analyze, checkGates, run, toText } from '../../lib/index.js';
import {
  doctorCodes,
  firstThat,
  GIB,
  machineOf,
  MIB,
  monitorOf,
  reportOn,
  runScript,
  scratchFolder,
  start,
} from './support.js';

const instance = (memoryBytes, more = {}) => ({
  memoryTotalBytes: 10 * GIB,
  processes: [{ memoryBytes }],
  ...more,
});
const divided = (instances, privileged = false) => ({
  memoryTotalBytes: 80 * GIB,
  mig: { instances, privileged },
});
const indicesOf = ({ devices }) => devices.map(({ index }) => index);

describe.each([false, true])('with privileged: %s', (privileged) => {
  test('each instance has its own memory, capacity and processes, and cards keep their indices', async () => {
    const cards = [
      divided([instance(GIB), null, instance(3 * GIB, { memoryTotalBytes: 20 * GIB })], privileged),
      { baseMemoryBytes: GIB },
    ];
    const { machine, monitor } = await start({ cards });
    const [first, second] = machine.card(0).instances;
    expect((await monitor.snapshot()).devices).toMatchObject([
      {
        index: 0,
        status: 'ok',
        migInstances: [1000, 1002],
        powerWatts: 60,
        processes: null,
        memoryUsedBytes: privileged ? 4 * GIB : null,
      },
      { index: 1, uuid: machine.card(1).uuid, memoryUsedBytes: GIB },
      {
        index: 1000,
        uuid: first.uuid,
        memoryTotalBytes: 10 * GIB,
        memoryFreeBytes: 9 * GIB,
        processes: [{ memoryBytes: GIB }],
        powerWatts: null,
      },
      {
        index: 1002,
        uuid: second.uuid,
        status: 'ok',
        memoryUsedBytes: 3 * GIB,
        processes: [{ pid: second.processes[0].pid }],
        mig: { parent: 0, gpuInstanceId: 3, computeInstanceId: 0, profile: '1g.20gb' },
      },
    ]);
    expect(await monitor.waitForMemory({ freeBytes: 10 * GIB, count: 2 })).toEqual([
      machine.card(1).uuid,
      second.uuid,
    ]);
  });

  test("a full instance is a finding on it alone, and its card's heat bears on the job", async () => {
    const hot = { clockReasons: 0x40, smClockMhz: 600, temperatureCelsius: 95 };
    const { machine, monitor } = await start({
      cards: [{ ...divided([instance(GIB), instance(9.9 * GIB)], privileged), ...hot }],
    });
    const recording = join(scratchFolder(), 'mig.gpuscope');
    const recorder = await monitor.record(recording);
    const pids = [machine.card(0).instances[1].processes[0].pid];
    const report = await reportOn(monitor, 1500, { pids });
    await recorder.stop();
    for (const { findings, undecided } of [report, await analyze(recording)]) {
      expect(findings).toMatchObject([
        { code: 'thermal-limit', devices: [0] },
        { code: 'memory-pressure', devices: [1001], evidence: { capacityBytes: 10 * GIB } },
      ]);
      expect(undecided.filter(({ devices }) => devices.includes(0))).toEqual([]);
      expect(JSON.stringify(undecided)).not.toMatch(/Record /);
    }
    expect(
      checkGates(report, { failOn: ['thermal-limit', 'device-fault'], maxMemoryBytes: 10 * GIB }),
    ).toMatchObject([{ code: 'thermal-limit', reason: 'found' }]);
    expect(toText(report)).toContain('GPU 0:1');
  });
});

test("a leak's forecast is for its instance", async () => {
  const leak = { shape: 'ramp', from: GIB, perSecond: 100 * MIB };
  const { monitor } = await start({ cards: [divided([instance(GIB), instance(leak)], true)] });
  const thresholds = { frameMs: 20, leakSuspectMs: 1000 };
  const { finding } = await firstThat(
    monitor.findings({ intervalMs: 10, thresholds }),
    ({ finding }) => finding.code === 'leak',
  );
  expect(finding.devices).toEqual([1001]);
  expect(finding.evidence.secondsToOom).toBeLessThan(93);
});

test('a UUID selects an instance, and a card brings all of its own', async () => {
  const machine = machineOf({ cards: [divided([instance(GIB)]), divided([instance(GIB), instance(GIB)])] });
  const { uuid } = machine.card(1).instances[1];
  const alone = await monitorOf(machine, { devices: [uuid] });
  expect(indicesOf(await alone.snapshot())).toEqual([2001]);
  expect(machine.callCount({ calls: 'nvmlDeviceGetHandleByIndex_v2', device: 0 })).toBe(0);
  expect(checkGates(await reportOn(alone, 400), { failOn: ['device-fault'] })).toMatchObject([
    { reason: 'undecided' },
  ]);
  for (const wanted of [uuid.slice(0, 12), 2001, `MIG-${machine.card(1).uuid}/2/0`]) {
    expect(indicesOf(await monitorOf(machine, { devices: [wanted] }))).toEqual([2001]);
  }
  expect(indicesOf(await monitorOf(machine, { devices: [1] }))).toEqual([1, 2000, 2001]);
  const script = `import { open } from 'gpuscope';
    console.log(JSON.stringify((await open({ devices: 'visible' })).devices));`;
  const { stdout } = await runScript(script, { ...machine.env, CUDA_VISIBLE_DEVICES: uuid });
  expect(JSON.parse(stdout)).toMatchObject([{ index: 2001, cudaIndex: 0 }]);
  expect(await doctorCodes(machine)).toContain('mig');
});

test("an agent's message finds its instance, by its UUID or by its card's", async () => {
  const machine = machineOf({ cards: [divided([{}, {}])] });
  const { uuid } = machine.card(0).instances[1];
  const lines = [uuid, machine.card(0).uuid].map((named, value) =>
    JSON.stringify({ counter: `c${value}`, value, uuid: named, cudaIndex: 0 }),
  );
  const job = `require('fs').appendFileSync(process.env.GPUSCOPE_EVENTS, ${JSON.stringify(`${lines.join('\n')}\n`)})`;
  const env = { ...process.env, CUDA_VISIBLE_DEVICES: uuid };
  const { report } = await run(process.execPath, ['-e', job], { library: machine.library, env });
  expect(report.counters).toMatchObject([{ device: 1001 }, { device: 1001 }]);
});

test('a destroyed instance is lost by itself, and is read again once it is remade', async () => {
  const { machine, monitor } = await start({ cards: [divided([instance(GIB), instance(GIB)])] });
  const stream = monitor.snapshots({ intervalMs: 20 });
  const statuses = ({ devices }) => devices.map(({ status }) => status).join();
  machine.card(0).instances[0].set({ status: 'lost' });
  await firstThat(stream, (snapshot) => statuses(snapshot) === 'ok,lost,ok');
  machine.card(0).reset();
  await firstThat(
    stream,
    ({ devices }) => devices[1].memoryUsedBytes === GIB && devices[2].memoryUsedBytes === GIB,
  );
});
