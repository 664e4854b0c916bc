import { describe, expect, test, vi } from 'vitest';
import { matchers } from '../../lib/testing/index.js';
import { GiB, MiB, monitored } from './machines.js';

expect.extend(matchers);

describe('checkLeak', () => {
  test('finds a leak, its size and its card', async () => {
    const { machine, monitor } = await monitored({ cards: 2 });
    machine.card(0).allocate(GiB);
    const work = vi.fn(() => machine.card(1).allocate(4 * MiB));
    const check = await monitor.checkLeak(work, { iterations: 20 });
    expect(check).toMatchObject({
      verdict: 'leak',
      bytesPerIteration: 4 * MiB,
      uncertaintyBytesPerIteration: 0,
      basis: 'process',
      device: 1,
      simulated: true,
    });
    expect(check.advice.join()).toContain('tf.tidy()');
    expect(work).toHaveBeenCalledTimes(25);
  });

  test('passes a warm-up and garbage that settle collects', async () => {
    const { monitor, card } = await monitored();
    const garbage = [];
    let calls = 0;
    const work = () => {
      if (calls++ < 3) card.allocate(GiB);
      garbage.push(card.allocate(8 * MiB));
    };
    const settle = async () => garbage.splice(0).forEach((block) => block.free());
    expect(await monitor.checkLeak(work, { iterations: 12, settle })).toMatchObject({
      verdict: 'no-growth',
      bytesPerIteration: 0,
    });
    expect((await monitor.checkLeak(work, { iterations: 12 })).verdict).toBe('leak');
  });

  test.each([
    ['with per-process memory', {}, GiB, 'no-growth'],
    ['when the job holds nothing', {}, 0, 'undecided'],
    ['on Windows', { driver: { wddm: true } }, GiB, 'undecided'],
    ["with the host's PIDs", { container: 'host-pids' }, GiB, 'undecided'],
    ['with no lists', { container: 'no-processes' }, GiB, 'undecided'],
  ])("does not blame a neighbour's growth %s", async (_, scenario, ownBytes, verdict) => {
    const { monitor, card } = await monitored(scenario);
    if (ownBytes) card.allocate(ownBytes);
    const neighbour = card.startProcess();
    let heldBytes = 0;
    const work = () => neighbour.set({ memoryBytes: (heldBytes += 64 * MiB) });
    expect((await monitor.checkLeak(work, { iterations: 12 })).verdict).toBe(verdict);
  });

  test("goes by the card's memory on Windows when the job is alone on it", async () => {
    const { monitor, card } = await monitored({ driver: { wddm: true } });
    const check = await monitor.checkLeak(() => card.allocate(4 * MiB), { iterations: 12 });
    expect(check).toMatchObject({ verdict: 'leak', basis: 'device', bytesPerIteration: 4 * MiB });
  });

  test('needs a counter to see inside a pool, and sees growth outside it too', async () => {
    const { monitor, card } = await monitored();
    card.allocate(18 * GiB);
    let liveBytes = 0;
    const options = { iterations: 12, counter: async () => liveBytes };
    const blind = await monitor.checkLeak(() => (liveBytes += 4), { iterations: 12 });
    expect(blind.verdict).toBe('undecided');
    expect(blind.advice[0]).toContain('tf.memory().numBytes');
    expect(await monitor.checkLeak(() => (liveBytes += 4), options)).toMatchObject({
      verdict: 'leak',
      basis: 'counter',
      bytesPerIteration: 4,
    });
    expect((await monitor.checkLeak(() => undefined, options)).verdict).toBe('no-growth');
    expect(await monitor.checkLeak(() => card.allocate(MiB), options)).toMatchObject({
      verdict: 'leak',
      basis: 'process',
    });
  });

  test('is undecided when the card is lost, or after an early abort', async () => {
    const { monitor, card } = await monitored();
    card.allocate(GiB);
    const controller = new AbortController();
    const aborted = await monitor.checkLeak(() => controller.abort(), {
      warmup: 0,
      signal: controller.signal,
    });
    expect(aborted).toMatchObject({ verdict: 'undecided', iterations: 1, bytesPerIteration: null });
    const lost = await monitor.checkLeak(() => card.set({ status: 'lost' }), { warmup: 0, iterations: 8 });
    expect(lost).toMatchObject({ verdict: 'undecided', bytesPerIteration: null, device: 0 });
  });

  test("lets the function's error out, and refuses a counter that gives no number", async () => {
    const { monitor } = await monitored();
    const error = new Error('mine');
    await expect(monitor.checkLeak(() => Promise.reject(error))).rejects.toBe(error);
    await expect(monitor.checkLeak(() => 1, { counter: () => ({ numBytes: 1 }) })).rejects.toMatchObject({
      code: 'BAD_OPTION',
    });
    await expect(monitor.checkLeak(() => monitor.close())).rejects.toMatchObject({ code: 'CLOSED' });
  });
});

describe('matchers', () => {
  test('toNotLeakGpuMemory takes a function or a result, and prints the evidence', async () => {
    const { machine, monitor, card } = await monitored();
    const leaky = () => card.allocate(2 * MiB);
    vi.stubEnv('GPUSCOPE_NVML', machine.library);
    await expect(() => leaky().free()).toNotLeakGpuMemory({ iterations: 8 });
    vi.unstubAllEnvs();
    await expect(leaky).not.toNotLeakGpuMemory({ monitor, iterations: 8 });
    const check = await monitor.checkLeak(leaky, { iterations: 8 });
    expect(() => expect(check).toNotLeakGpuMemory()).toThrow(
      /grew by 2 MiB ± 0 B an iteration[^]*8: 16 MiB[^]*simulator/,
    );
    expect(check.advice.join()).toContain('ONNX Runtime');
    expect(() => expect(check).toNotLeakGpuMemory()).toThrow(
      /names the line\.\n.*docs\/findings\/leak\.md\n/,
    );
    expect(() => expect(Promise.resolve(check)).toNotLeakGpuMemory()).toThrow('await monitor.checkLeak');
  });

  test('toPeakBelow judges the job where it is known, else the card, and says which', async () => {
    const { monitor, card } = await monitored({ cards: [{ processes: [{ memoryBytes: 9 * GiB }] }] });
    await expect(() => card.allocate(GiB)).toPeakBelow('2GiB', { monitor });
    const profile = await monitor.profile(() => card.allocate(2 * GiB));
    expect(profile.report).toPeakBelow(4 * GiB);
    expect(profile).not.toPeakBelow('2GiB');
    expect(() => expect(profile).toPeakBelow('2GiB')).toThrow(
      "The job's own memory had a sampled peak of 3 GiB",
    );
    const cardOnly = await monitor.profile(() => undefined, { metrics: ['memoryUsedBytes'] });
    expect(() => expect(cardOnly).toPeakBelow('4GiB')).toThrow(
      "The whole card's memory had a sampled peak of 12 GiB",
    );
    expect(() => expect(profile).toPeakBelow()).toThrow('The limit of toPeakBelow');
  });

  test('what is undecided fails either way, unless it is allowed', async () => {
    const { monitor, card } = await monitored();
    card.allocate(22 * GiB);
    const pooled = await monitor.checkLeak(() => undefined, { iterations: 8 });
    const unmeasured = await monitor.profile(() => undefined, { metrics: ['powerWatts'] });
    const controller = new AbortController();
    const cutShort = await monitor.profile(() => controller.abort(), { signal: controller.signal });
    for (const polarity of [(assertion) => assertion, (assertion) => assertion.not]) {
      expect(() => polarity(expect(pooled)).toNotLeakGpuMemory()).toThrow(/undecided[^]*counter/);
      expect(() => polarity(expect(unmeasured)).toPeakBelow(GiB)).toThrow('No memory was measured');
      expect(() => polarity(expect(cutShort)).toPeakBelow('24GiB')).toThrow('ended early');
      polarity(expect(pooled)).toNotLeakGpuMemory({ allowUndecided: true });
      polarity(expect(unmeasured)).toPeakBelow(GiB, { allowUndecided: true });
    }
  });
});
