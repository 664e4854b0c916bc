// What the sampler asks of the driver, by counts of calls.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { Wakeups } from '../../lib/live/wakeups.js';
import { checkUp } from '../../lib/profiler/checkup.js';
import { blockUntil, columnOf, GIB, MIB, readUntil, start } from './support.js';

describe('a snapshot', () => {
  const card = { baseMemoryBytes: 7 * MIB, processes: [{ name: 'job', memoryBytes: GIB }] };
  const namesOn = async (monitor) => (await monitor.snapshot()).devices[0].processes.map(({ name }) => name);

  test("reads one list a card while that explains the card's memory", async () => {
    const { machine, monitor } = await start({ cards: [card, card, {}] });
    await monitor.snapshot();
    machine.resetActivity();
    for (let turn = 2; turn < 12; turn++) {
      machine.card(0).processes[0].set({ memoryBytes: turn * GIB });
      expect((await monitor.snapshot()).devices[0].processes).toMatchObject([{ memoryBytes: turn * GIB }]);
    }
    expect(machine.callCount({ calls: 'processes' })).toBe(30);
  });

  test.each(['graphics', 'mps'])(
    'shows a %s process at once, and pays for it only while it lasts',
    async (kind) => {
      const { machine, monitor } = await start({ cards: [card] });
      const listsPerSnapshot = async () => {
        machine.resetActivity();
        await monitor.snapshot();
        return machine.callCount({ calls: 'processes' });
      };
      await monitor.snapshot();
      const other = machine.card(0).startProcess({ name: 'other', kind, memoryBytes: MIB });
      expect(await namesOn(monitor)).toEqual(['job', 'other']);
      expect(await listsPerSnapshot()).toBe(2);
      other.exit();
      expect(await namesOn(monitor)).toEqual(['job']);
      expect(await listsPerSnapshot()).toBe(1);
    },
  );

  test('shows a graphics process that takes just what a compute process gave up', async () => {
    const { machine, monitor } = await start({ cards: [card] });
    await monitor.snapshot();
    machine.card(0).processes[0].set({ memoryBytes: GIB / 2 });
    machine.card(0).startProcess({ name: 'other', kind: 'graphics', memoryBytes: GIB / 2 });
    expect(await namesOn(monitor)).toEqual(['job', 'other']);
  });

  test('reads every list where they give no sizes', async () => {
    const { machine, monitor } = await start({ driver: { wddm: true }, cards: [card] });
    await monitor.snapshot();
    machine.card(0).startProcess({ name: 'other', kind: 'graphics' });
    expect(await namesOn(monitor)).toEqual(['job', 'other']);
  });
});

test("findings read a churning card's list twice a second, and its power five times", async () => {
  const memoryBytes = { shape: 'ramp', from: GIB, perSecond: MIB };
  const { machine, monitor } = await start({ cards: [{ processes: [{ memoryBytes }] }] });
  const lists = () => machine.callCount({ calls: 'nvmlDeviceGetComputeRunningProcesses_v2' });
  const beganMs = machine.elapsedMs;
  const powerBefore = machine.callCount({ calls: 'power' });
  monitor.findings({ ref: false });
  await expect.poll(lists, { interval: 10 }).toBeGreaterThan(5);
  // The first row and the first change each have a list of their own.
  expect(lists()).toBeLessThan(4 + (machine.elapsedMs - beganMs) / 500);
  expect(machine.callCount({ calls: 'power' }) - powerBefore).toBeLessThan(
    10 + (machine.elapsedMs - beganMs) / 150,
  );
});

test('after a long wake-up the event loop gets a turn, and no wake-up is lost', async () => {
  let wakeFromSampler;
  const wakeups = new Wakeups((onWake) => void (wakeFromSampler = onWake));
  const listener = vi.fn(() => {
    const endMs = Date.now() + 25;
    blockUntil(() => Date.now() > endMs);
  });
  wakeups.listen(listener);
  for (let turn = 0; turn < 5; turn++) wakeFromSampler();
  expect(listener).toHaveBeenCalledTimes(1);
  await nextTurn();
  expect(listener).toHaveBeenCalledTimes(2);
});

test('a card with slow memory calls is named, holds no other back, and rejoins when it recovers', async () => {
  const { machine, monitor } = await start({ cards: [{}, { baseMemoryBytes: GIB }, {}] });
  const fault = machine.inject({ effect: 'delay', calls: 'memory', device: 1, delayMs: 60 });
  const reads = (device) => machine.callCount({ calls: 'memory', device });
  const stream = monitor.batches({ intervalMs: 2, metrics: ['memoryUsedBytes'] });
  const warned = await readUntil(stream, ({ warnings }) => warnings.length > 0);
  expect(warned.at(-1).warnings).toMatchObject([{ code: 'slow-card', devices: [1] }]);

  machine.resetActivity();
  const batches = await readUntil(stream, () => reads(1) >= 8);
  expect(Math.min(reads(0), reads(2))).toBeGreaterThan(3 * reads(1));
  expect(columnOf(batches, 'memoryUsedBytes', 2)).not.toContain(NaN);
  // Its rows between readings are unknown, and never a repeat of the last.
  const column = columnOf(batches, 'memoryUsedBytes', 1);
  expect(new Set(column)).toEqual(new Set([GIB, NaN]));
  expect(column.filter((bytes) => bytes === GIB).length).toBeLessThan(column.length / 3);
  expect(batches.at(-1).devices[1]).toMatchObject({
    status: 'ok',
    unavailable: { memoryUsedBytes: expect.stringContaining('slow') },
  });
  expect((await checkUp({ library: machine.library })).notes).toMatchObject([
    { code: 'slow-card', devices: [1] },
  ]);

  fault.clear();
  await readUntil(stream, ({ devices }) => !devices[1].memoryUsedBytes.includes(NaN));
});
