import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { analyze } from '../../lib/index.js';
import {
  codesOf,
  doctorCodes,
  firstThat,
  GIB,
  machineOf,
  MIB,
  readUntil,
  reportOn,
  runScript,
  scratchFolder,
  start,
} from './support.js';

test('where the _v2 lists are unsupported, _v3 gives the processes', async () => {
  const unsupported = ['', '_v2'].flatMap((version) =>
    ['Compute', 'Graphics'].map((kind) => `nvmlDeviceGet${kind}RunningProcesses${version}`),
  );
  const processes = [{ memoryBytes: GIB }, { memoryBytes: MIB, kind: 'graphics' }];
  const { machine, monitor } = await start({ cards: [{ unsupported, processes }] });
  expect((await monitor.snapshot()).devices[0].processes).toMatchObject([
    { memoryBytes: GIB },
    { memoryBytes: MIB },
  ]);
  expect(await doctorCodes(machine)).toEqual(['lists-from-v3']);
});

test('a library that loads but cannot start gives way to the next', async () => {
  const shadowing = machineOf({ driver: { state: 'not-loaded' } });
  const working = machineOf({ cards: 2 });
  const env = {
    GPUSCOPE_NVML: '',
    LD_LIBRARY_PATH: [shadowing, working].map(({ library }) => dirname(library)).join(':'),
  };
  const script = `process.argv = ['node', 'gpuscope', 'doctor', '--json']; process.execArgv = []; await import('./dist/cli.js');`;
  expect(JSON.parse((await runScript(script, env)).stdout)).toMatchObject({
    library: working.library,
    devices: [{}, {}],
    notes: [{ code: 'library-skipped' }],
  });
  working.setDriverState('mismatch');
  expect((await runScript(script, env)).stderr).toMatch(/different\s+versions/);
});

describe("with Windows' counters", () => {
  const driver = { windowsCounters: true };

  test('each card has its own processes, with what they have spilled, in a recording too', async () => {
    const cards = [
      { processes: [{ memoryBytes: GIB, spilledBytes: 2 * GIB }] },
      { baseMemoryBytes: GIB, processes: [{ memoryBytes: 3 * GIB }] },
    ];
    const { machine, monitor } = await start({ driver, cards });
    const recording = join(scratchFolder(), 'windows.gpuscope');
    const recorder = await monitor.record(recording);
    expect((await monitor.snapshot()).devices).toMatchObject([
      { processes: [{ memoryBytes: GIB, spilledBytes: 2 * GIB }] },
      { processes: [{ memoryBytes: 3 * GIB, spilledBytes: 0 }] },
    ]);
    await recorder.stop();
    expect((await analyze(recording)).processes[1]).toMatchObject({
      device: 0,
      peakMemoryBytes: GIB,
      peakSpilledBytes: 2 * GIB,
    });
    expect(await doctorCodes(machine)).toEqual(['process-memory-from-counters']);

    machine.reloadDriver();
    await expect.poll(async () => (await monitor.snapshot()).devices[0].processes?.[0].memoryBytes).toBe(GIB);
  });

  test('what moves to system memory once the card is full is a spill, and what was pinned before is not', async () => {
    const { machine, monitor } = await start({
      driver,
      cards: [{ processes: [{ memoryBytes: GIB, spilledBytes: GIB }] }],
    });
    const findings = monitor.findings({ thresholds: { frameMs: 20 }, intervalMs: 10 });
    await readUntil(monitor.snapshots(), (_, all) => all.length > 2);
    const [job] = machine.card(0).processes;
    job.set({ memoryBytes: 23.5 * GIB });
    expect((await findings.next()).value.finding.evidence).not.toHaveProperty('spilledBytes');
    job.set({ spilledBytes: 3 * GIB });
    const { finding } = await firstThat(findings, ({ finding }) => finding.evidence.cause === 'spill');
    expect(finding).toMatchObject({
      severity: 'warning',
      confidence: 'confirmed',
      evidence: { spilledBytes: 2 * GIB },
    });
  });

  test('figures above the card, or that grow while it does not, are unknown', async () => {
    const cards = [
      { processes: [{ memoryBytes: GIB, counterErrorBytes: 4 * GIB }] },
      { baseMemoryBytes: 8 * GIB, processes: [{ memoryBytes: GIB }] },
    ];
    const { machine, monitor } = await start({ driver, cards });
    const held = async () =>
      (await monitor.snapshot()).devices.map(({ processes }) => processes[0].memoryBytes);
    expect(await held()).toEqual([null, GIB]);
    machine.card(1).processes[0].set({ memoryBytes: 2 * GIB });
    expect(await held()).toEqual([null, 2 * GIB]);
    machine.card(1).processes[0].set({ counterErrorBytes: GIB });
    expect(await held()).toEqual([null, null]);
    expect(await doctorCodes(machine)).toContain('process-memory-hidden');
  });
});

describe('with unified memory', () => {
  const thresholds = { narrowLinkMs: 200, notReleasedIdleMs: 300, frameMs: 50 };
  const busy = { memoryBytes: 8 * GIB, utilizationPercent: 95 };

  test("GB10's headroom is the system's, and says so", async () => {
    const card = {
      unifiedMemory: 'system',
      memoryTotalBytes: 128 * GIB,
      memoryReservedBytes: 0,
      baseMemoryBytes: 20 * GIB,
      processes: [busy],
    };
    const { machine, monitor } = await start({ cards: [card] });
    expect((await monitor.snapshot()).devices).toMatchObject([
      {
        unifiedMemory: 'system',
        memoryTotalBytes: 128 * GIB,
        memoryFreeBytes: 100 * GIB,
        memoryUsedBytes: null,
        linkWidth: null,
        processes: [busy],
      },
    ]);
    const report = await reportOn(monitor, 1000, { thresholds, pids: [machine.card(0).processes[0].pid] });
    expect(report.findings).toEqual([]);
    expect(report.devices[0].subject.peakMemoryBytes).toBe(8 * GIB);
    expect(codesOf(report.warnings)).toContain('memory-from-system');
    expect(JSON.stringify(report)).not.toMatch(/Record /);
    expect(await doctorCodes(machine)).toEqual(['memory-from-system']);
  });

  test('a full system is pressure on GB10', async () => {
    const card = {
      unifiedMemory: 'system',
      memoryTotalBytes: 128 * GIB,
      baseMemoryBytes: 117 * GIB,
      processes: [busy],
    };
    const { monitor } = await start({ cards: [card] });
    await firstThat(monitor.findings(), ({ finding }) => finding.code === 'memory-pressure');
  });

  test("Grace Hopper's kept pages and narrow link are no finding, as they are elsewhere", async () => {
    const pair = [{ baseMemoryBytes: 8 * GIB }, { linkWidth: 1, processes: [busy] }];
    const cards = [
      ...pair.map((card) => ({ ...card, architecture: 'hopper', unifiedMemory: 'numa' })),
      ...pair,
    ];
    const { machine, monitor } = await start({ cards });
    const seen = new Set();
    await firstThat(monitor.findings({ thresholds, intervalMs: 20 }), ({ finding: { code, devices } }) => {
      if (code === 'not-released' || code === 'device-fault') seen.add(`${code} ${devices.join()}`);
      return seen.has('not-released 2') && seen.has('device-fault 3');
    });
    expect(seen.size).toBe(2);
    expect(await doctorCodes(machine)).toEqual(['memory-kept-by-system']);
  });
});
