import { expect, test } from 'vitest';
import { machineOf, Probe } from './probe.js';

test('queued work keeps a card busy until it is done, and is shared among those who queued it', async () => {
  const machine = machineOf({ cards: 2 });
  const monitor = await machine.open();
  const workers = [1, 2].map(() => new Probe(machine.library));
  for (const worker of workers) await worker.call('gpuscopeSimulatedAllocate', 1, 1);
  const work = (worker, durationUs) => worker.call('gpuscopeSimulatedWork', 1, durationUs);
  const read = async () => {
    const [idle, busy] = (await monitor.snapshot()).devices;
    return [idle, busy, ...busy.processes].map(({ utilizationPercent }) => utilizationPercent);
  };

  await expect
    .poll(
      async () => {
        for (const worker of workers) expect(await work(worker, 50_000)).toBeGreaterThanOrEqual(50_000);
        return read();
      },
      { interval: 80 },
    )
    .toEqual([0, 100, 50, 50]);
  await expect.poll(async () => (await read()).slice(0, 2)).toEqual([0, 0]);
});

test('work is refused for a card that is not there, and past a queue of 10 s', async () => {
  const worker = new Probe(machineOf().library);
  expect(await worker.call('gpuscopeSimulatedWork', 1, 1000)).toBe(-1);
  expect(await worker.call('gpuscopeSimulatedWork', 0, 10_000_000)).toBe(10_000_000);
  expect(await worker.call('gpuscopeSimulatedWork', 0, 10_000_000)).toBe(-1);
});
