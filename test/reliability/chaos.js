// Makes driver calls fail, stall and return nonsense, resets cards and reloads the driver, while monitors,
// streams and workers open and close, and so shut NVML down and initialise it again.
// Arguments: how many faults, and a seed. Any value that the machine does not have ends it with an error.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { GpuscopeError, METRICS, open } from 'gpuscope';
import { simulate } from 'gpuscope/testing';

const GIB = 2 ** 30;
const READINGS = {
  utilizationPercent: 61,
  memoryBusyPercent: 17,
  powerWatts: 212,
  powerLimitWatts: 280,
  temperatureCelsius: 66,
  smClockMhz: 1410,
  memoryClockMhz: 5001,
  clockReasons: 4,
  linkWidth: 8,
};
const TRUTH = { ...READINGS, memoryUsedBytes: 3 * GIB, peakMemoryBytes: 3 * GIB, memoryFreeBytes: 13 * GIB };
const INFO = {
  name: 'Chaos card',
  memoryTotalBytes: 16 * GIB,
  maxSmClockMhz: 1800,
  maxLinkWidth: 16,
  driverVersion: '580.82.07',
};
const CARDS = 3;
const UPSET_EVERY_MS = 600;
// NVML is initialised anew at most every 2 s, and little is read until it has been.
const RESETS_PER_RELOAD = 12;
let checked = 0;

function checkValue(name, value, truth) {
  if (value === null || Number.isNaN(value)) return;
  checked++;
  if (name === 'energyJoules') assert.ok(value >= 0 && value < 1e9, `energy ${value}`);
  else assert.equal(value, truth, name);
}

function checkDevice(device) {
  for (const [name, truth] of Object.entries(INFO)) checkValue(name, device[name], truth);
  checkValue('uuid', device.uuid, `GPU-${device.index}`);
  for (const metric of METRICS) {
    for (const value of ArrayBuffer.isView(device[metric]) ? device[metric] : [device[metric] ?? null])
      checkValue(metric, value, TRUTH[metric]);
    if (device[metric] === null) assert.ok(device.unavailable[metric], `${metric} has no reason`);
  }
}

function checkList(list, device) {
  if (!list) return;
  assert.deepEqual(
    list.map(({ pid }) => pid),
    [5_000_000 + 2 * device, 5_000_001 + 2 * device],
  );
  for (const [place, { name, memoryBytes, utilizationPercent }] of list.entries()) {
    checkValue('name', name, 'python');
    checkValue('process memory', memoryBytes, (place + 1) * GIB);
    // One of chaos's errors is "not found", which is how the driver says that every process is idle.
    if (utilizationPercent !== 0) checkValue('process utilisation', utilizationPercent, 30);
  }
}

function checkSnapshot({ devices }) {
  assert.equal(devices.length, CARDS);
  for (const device of devices) {
    checkDevice(device);
    checkList(device.processes, device.index);
  }
}

function checkBatch({ devices, processes, events }) {
  devices.forEach(checkDevice);
  for (const { list, device } of processes) checkList(list, device);
  assert.deepEqual(
    events.filter(({ kind }) => kind === 'xid' || kind === 'ecc'),
    [],
  );
}

function seeded(seed) {
  let state = seed;
  return (below) => ((state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0) >>> 8) % below;
}

async function useMonitor(library, draw, onOpen) {
  const monitor = await open({ library }).catch((error) => assert.ok(error instanceof GpuscopeError, error));
  onOpen?.();
  if (!monitor) return;
  const signal = AbortSignal.timeout(draw(400));
  const options = () => ({
    intervalMs: [1, 5, 50][draw(3)],
    processIntervalMs: draw(2) ? 5 : undefined,
    signal,
  });
  const read = async (stream, check) => {
    for await (const item of stream) check(item);
  };
  const streams = Promise.all([
    read(monitor.batches(options()), checkBatch),
    read(monitor.snapshots(options()), checkSnapshot),
    read(monitor.findings(options()), ({ finding }) => assert.notEqual(finding.code, 'leak')),
  ]);
  for (let turn = draw(6); turn > 0; turn--) {
    checkSnapshot(await monitor.snapshot());
    await monitor.phase(`turn ${turn}`);
  }
  if (draw(2)) await streams;
  await monitor.close();
  await streams;
}

async function useWorker(library, draw) {
  const worker = new Worker(new URL(import.meta.url), { workerData: { library, seed: draw(1e6) } });
  await once(worker, 'message');
  await sleep(draw(200));
  await worker.terminate();
}

async function main(faults, seed) {
  const machine = simulate({
    sensors: 'instant',
    cards: Array.from({ length: CARDS }, (_, index) => ({
      ...READINGS,
      name: INFO.name,
      uuid: `GPU-${index}`,
      memoryTotalBytes: INFO.memoryTotalBytes,
      memoryReservedBytes: 0,
      processes: [0, 1].map((place) => ({
        pid: 5_000_000 + 2 * index + place,
        memoryBytes: (place + 1) * GIB,
        utilizationPercent: 30,
      })),
    })),
    faults: [
      { effect: 'chaos', seed, failPercent: 0.5, stallPercent: 0.1, nonsensePercent: 0.5 },
      // Rare, and long enough for the watchdog to give up on the call.
      {
        effect: 'chaos',
        seed: seed + 1,
        failPercent: 0,
        stallPercent: 0.02,
        nonsensePercent: 0,
        stallMs: 1600,
      },
    ],
  });
  const injected = () => Object.values(machine.activity().chaos).reduce((sum, count) => sum + count);
  const upsets = { resets: 0, reloads: 0 };
  const drawUpset = seeded(seed);
  const upsetting = setInterval(() => {
    const reloads = upsets.resets > RESETS_PER_RELOAD * upsets.reloads;
    upsets[reloads ? 'reloads' : 'resets']++;
    if (reloads) machine.reloadDriver();
    else machine.card(drawUpset(CARDS)).reset();
  }, UPSET_EVERY_MS);
  await Promise.all(
    [useMonitor, useMonitor, useWorker].map(async (use, place) => {
      const draw = seeded(seed + place);
      do await use(machine.library, draw);
      while (injected() < faults || upsets.reloads === 0);
    }),
  );
  clearInterval(upsetting);
  const { chaos } = machine.activity();

  for (const fault of machine.faults) fault.clear();
  const monitor = await machine.open();
  for await (const snapshot of monitor.snapshots()) {
    checkSnapshot(snapshot);
    if (snapshot.devices.every(({ unavailable }) => Object.keys(unavailable).length === 0)) break;
  }
  await monitor.close();
  const shutdowns = machine.callCount({ calls: 'shutdown' });
  assert.equal(machine.activity().shutdownsUnderCalls, 0, 'NVML was shut down under a call');
  await machine.close();
  console.log(JSON.stringify({ ...chaos, ...upsets, shutdowns, checked }));
}

if (isMainThread) {
  await main(Number(process.argv[2] ?? 10_000), Number(process.argv[3] ?? 1));
} else {
  const draw = seeded(workerData.seed);
  for (;;) await useMonitor(workerData.library, draw, () => parentPort.postMessage('opened'));
}
