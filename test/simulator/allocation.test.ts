import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { GIB } from '../../lib/model/units.js';
import { allocate } from '../../lib/testing/index.js';
import { initializedProbe, machineOf, Probe, probed } from './probe.js';

const SMALL_CARD = { memoryTotalBytes: 4 * GIB, memoryReservedBytes: 0 };

const nodeRunning = (code) => [
  '--import=tsx',
  '--input-type=module',
  `--eval=import { allocate, simulate } from './lib/testing/index.ts'; ${code}`,
];

test('this process allocates, frees, and is refused when the card is full', async () => {
  const { machine, probe } = await probed({ cards: [{ ...SMALL_CARD, baseMemoryBytes: GIB }] });
  const card = machine.card(0);
  const first = card.allocate(GIB);
  card.allocate(1.5 * GIB);
  expect(await probe.processes()).toEqual([[process.pid, 2.5 * GIB]]);
  expect(() => card.allocate(GIB)).toThrow(
    expect.objectContaining({
      code: 'TOO_LARGE',
      message: expect.stringMatching(/out of memory.*512 MiB is free/),
    }),
  );
  first.free();
  first.free();
  expect((await probe.memory()).used).toBe(2.5 * GIB);
  await machine.close();
  expect(() => card.allocate(1)).toThrow(expect.objectContaining({ code: 'CLOSED' }));
});

test('a Node child allocates under its own PID, until it is killed', async () => {
  const { machine, probe } = await probed({ cards: 2 });
  const code = `allocate(${GIB}, { device: 1 }); console.log('ready'); process.stdin.resume();`;
  const child = spawn(process.execPath, nodeRunning(code), { env: { ...process.env, ...machine.env } });
  onTestFinished(() => child.kill());
  await once(child.stdout, 'data');
  expect(await probe.processes({ index: 1 })).toEqual([[child.pid, GIB]]);
  expect((await probe.memory(1)).used).toBe(GIB);
  child.kill('SIGKILL');
  await once(child, 'exit');
  expect((await probe.memory(1)).used).toBe(0);
  expect(await probe.processes({ index: 1 })).toEqual([]);
});

test('C programs that race for a card never get more than it has', async () => {
  const machine = machineOf({ cards: [{ memoryTotalBytes: 100, memoryReservedBytes: 0 }] });
  const takeAll = async (probe) => {
    let bytes = 0;
    while ((await probe.call('gpuscopeSimulatedAllocate', 0, 1)) === 0) bytes++;
    return bytes;
  };
  const racers = [1, 2, 3].map(() => new Probe(machine.library));
  const taken = await Promise.all(racers.map(takeAll));
  expect(taken[0] + taken[1] + taken[2]).toBe(100);
  expect(await racers[0].call('gpuscopeSimulatedAllocate', 0, 1)).toBe(20);
  expect(await racers[0].call('gpuscopeSimulatedAllocate', 0, -101)).toBe(2);
  await racers[1].kill();
  expect((await (await initializedProbe(machine)).memory()).free).toBe(taken[1]);
});

test('allocate says what it needs', () => {
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv('GPUSCOPE_NVML', '');
  expect(() => allocate(1)).toThrow(/GPUSCOPE_NVML is not set/);
  vi.stubEnv('GPUSCOPE_NVML', machineOf().library);
  expect(() => allocate(1, { device: 3 })).toThrow(/no card 3/);
  expect(() => allocate(-1)).toThrow(expect.objectContaining({ code: 'BAD_OPTION' }));
});

test('a machine that is never closed neither keeps Node alive nor leaves files', async () => {
  const { stdout } = await promisify(execFile)(
    process.execPath,
    nodeRunning('console.log(simulate().library)'),
  );
  expect(stdout).toContain('gpuscope-simulator-');
  expect(existsSync(dirname(stdout))).toBe(false);
});

test.each([
  ['2,0', [2, 0]],
  [' 1, 7, 0', [1]],
  ['GPU-51000002,GPU-51000001-0000', [2, 1]],
  ['GPU-5100000', []],
  ['1,1', []],
  ['-1', []],
  ['', []],
])('allocate counts the cards as CUDA does when CUDA_VISIBLE_DEVICES is "%s"', async (visible, expected) => {
  const { machine, probe } = await probed({ cards: 3 });
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv('GPUSCOPE_NVML', machine.library);
  vi.stubEnv('CUDA_VISIBLE_DEVICES', visible);
  const fromC = new Probe(machine.library);
  for (const [device, index] of expected.entries()) {
    allocate(1, { device });
    expect(await fromC.call('gpuscopeSimulatedAllocate', device, 2)).toBe(0);
    expect((await probe.memory(index)).used).toBe(3);
    expect(() => allocate(99 * GIB, { device })).toThrow(`GPU ${device} has`);
  }
  expect(() => allocate(1, { device: expected.length })).toThrow(/CUDA_VISIBLE_DEVICES hides it/);
  expect(await fromC.call('gpuscopeSimulatedAllocate', expected.length, 2)).toBe(2);
});
