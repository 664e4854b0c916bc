import '@tensorflow/tfjs-backend-cpu';
import * as tf from '@tensorflow/tfjs-core';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Registry } from 'prom-client';
import { describe, expect, test } from 'vitest';
import { analyze, checkGates, type Monitor } from '../../../lib/index.js';
import { registerMetrics } from '../../../lib/output/prometheus/index.js';
import { matchers } from '../../../lib/testing/index.js';
import { MiB, monitored, scratchFolder } from '../../profiler/machines.js';
import { lineOf, onLaptop } from './support.js';

expect.extend(matchers);
tf.enableProdMode();

const KiB = 1024;
const tensorOf = (bytes: number) => tf.zeros([bytes / 4]);
const line = (word: string) => lineOf(import.meta.filename, word);
const MACHINES: [string, () => Promise<Monitor>][] = [
  ['beside a card', async () => (await monitored()).monitor],
  ['with no driver', onLaptop],
];

describe.each(MACHINES)('a tracker %s', (_, openMonitor) => {
  test('gives exact figures for a profile and its phases, and the same from its recording', async () => {
    const monitor = await openMonitor();
    monitor.track(tf, { allocations: true });
    tensorOf(8 * MiB).dispose();
    const recordTo = join(scratchFolder(), 'job.gpuscope');
    const { result, report } = await monitor.profile(
      async (scope) => {
        const weights = await scope.phase('load', () => tf.zeros([MiB / 4])); // WEIGHTS
        await scope.phase('large', () => tf.zeros([MiB]).dispose()); // SPIKE
        await scope.phase('small', () => tensorOf(2 * MiB).dispose());
        return weights;
      },
      { recordTo },
    );
    result.dispose();
    const { allocators, phases, peak } = report.allocations;
    expect(allocators).toMatchObject([
      { name: 'tfjs', device: null, pid: process.pid, retainedLiveBytes: MiB },
    ]);
    const earlierBytes = allocators[0].peakLiveBytes - 5 * MiB;
    expect(earlierBytes).toBe(tf.memory().numBytes);
    expect(
      phases.map((phase) => [phase.name, phase.peakLiveBytes - earlierBytes, phase.retainedLiveBytes]),
    ).toEqual([
      ['load', MiB, MiB],
      ['large', 5 * MiB, 0],
      ['small', 3 * MiB, 0],
    ]);
    expect(peak.filter(({ frame }) => frame).map(({ frame, liveBytes }) => [frame.line, liveBytes])).toEqual([
      [line('SPIKE'), 4 * MiB],
      [line('WEIGHTS'), MiB],
    ]);
    expect(report.job.frameworks).toEqual(['tfjs']);
    expect((await analyze(recordTo)).allocations).toEqual(report.allocations);
  });

  test('reaches a stream and a recording that were already open, until it stops', async () => {
    const monitor = await openMonitor();
    const batches = monitor.batches();
    const recorder = await monitor.record(join(scratchFolder(), 'job.gpuscope'));
    const { trackTensor } = tf.engine();
    const tracker = monitor.track(tf);
    const kept = tensorOf(MiB);
    tracker.stop();
    tracker.stop();
    kept.dispose();
    expect(tf.engine().trackTensor).toBe(trackTensor);
    await recorder.stop();
    await monitor.close();
    for (const source of [batches, recorder.path])
      expect((await analyze(source)).allocations.allocators).toMatchObject([{ retainedLiveBytes: MiB }]);
  });

  test('tells which of three concurrent routes leaks, at which line, and how much a request', async () => {
    const monitor = await openMonitor();
    monitor.track(tf, { allocations: true });
    const leaked = [];
    const route = (name: string) => async () => {
      const input = tensorOf(64 * KiB);
      await nextTurn();
      if (name === '/rerank') leaked.push(tf.zeros([KiB])); // ROUTE
      await nextTurn();
      input.dispose();
      return name;
    };
    const names = ['/embed', '/rerank', '/classify'];
    const { report } = await monitor.profile(() =>
      Promise.all(
        names.map(async (name) => {
          for (let call = 0; call < 20; call++) expect(await monitor.tag(name, route(name))).toBe(name);
        }),
      ),
    );
    tf.dispose(leaked);
    const callsBefore = report.allocations.tags[0].calls - 20;
    expect(
      report.allocations.tags.map(({ tag, calls, liveBytes }) => [tag, calls - callsBefore, liveBytes]),
    ).toEqual([
      ['/rerank', 20, 80 * KiB],
      ['/embed', 20, 0],
      ['/classify', 20, 0],
    ]);
    expect(report.allocations.grown).toMatchObject([
      { tag: '/rerank', count: 20, frame: { line: line('ROUTE') } },
    ]);
  });
});

describe('counting', () => {
  async function retainedBy(work: () => unknown, before: () => unknown = () => undefined) {
    const monitor = await onLaptop();
    before();
    monitor.track(tf);
    const { report } = await monitor.profile(work);
    await monitor.close();
    return report.allocations.allocators[0].retainedLiveBytes;
  }

  test('takes the views of a buffer once, and frees it with the last', async () => {
    let views: tf.Tensor[];
    const makeViews = () => {
      const whole = tensorOf(MiB);
      views = [tf.reshape(whole, [2, -1]), tf.clone(whole), tf.expandDims(whole)];
      whole.dispose();
    };
    expect(await retainedBy(makeViews)).toBe(MiB);
    tf.dispose(views);
    expect(await retainedBy(() => (makeViews(), tf.dispose(views)))).toBe(0);
  });

  test('follows a variable to each new value, and counts two trackers once', async () => {
    let variable: tf.Variable;
    const other = await onLaptop();
    other.track(tf);
    const train = () => {
      variable = tf.tidy(() => tf.variable(tensorOf(MiB)));
      for (let step = 0; step < 5; step++) tf.tidy(() => variable.assign(tf.add(variable, 1)));
    };
    expect(await retainedBy(train)).toBe(MiB);
    variable.dispose();
  });

  test('takes in a tensor from before the tracker, but not its new views', async () => {
    let [earlier, view]: tf.Tensor[] = [];
    const make = () => (earlier = tensorOf(MiB));
    expect(await retainedBy(() => (view = tf.clone(earlier)), make)).toBe(0);
    tf.dispose([earlier, view]);
    expect(await retainedBy(() => tf.dispose([tf.clone(earlier), earlier]), make)).toBe(-MiB);
  });
});

test('findings and metrics hear a tracker too', async () => {
  const monitor = await onLaptop();
  const registry = new Registry();
  const metrics = registerMetrics(monitor, registry);
  const findings = monitor.findings({ thresholds: { leakSuspectMs: 1000 } });
  monitor.track(tf, { allocations: true });
  const kept = [];
  const timer = setInterval(() => kept.push(tensorOf(MiB)), 50);
  const { value } = await findings.next();
  clearInterval(timer);
  expect(value.finding).toMatchObject({ code: 'leak', evidence: { allocator: 'tfjs' } });
  await metrics.ready;
  await expect.poll(() => registry.metrics()).toMatch(/allocator_live_bytes{.*tfjs.*} \d{7}/);
  tf.dispose(kept);
});

test('a loop that never yields, and runs no operation, is still read', async () => {
  const monitor = await onLaptop();
  const batches = monitor.batches();
  monitor.track(tf);
  const kept = [1, 2, 3, 4].map(() => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 110);
    return tensorOf(4);
  });
  await monitor.close();
  tf.dispose(kept);
  const readings = new Set();
  for await (const { allocations = [] } of batches)
    for (const record of allocations) if (record.kind === 'usage') readings.add(record.liveBytes);
  expect(readings.size).toBe(5);
});

describe('tag', () => {
  test('gives a result or an error as it came, at once where the work is synchronous', async () => {
    const monitor = await onLaptop();
    const error = new Error('its own');
    expect(monitor.tag('a', () => 1)).toBe(1);
    expect(() =>
      monitor.tag('a', () => {
        throw error;
      }),
    ).toThrow(error);
    await expect(monitor.tag('a', () => Promise.reject(error))).rejects.toBe(error);
    expect(() => monitor.tag('', () => 1)).toThrow(/name/);
    expect(() => monitor.tag('a', Promise.resolve() as never)).toThrow(/function/);
  });
});

describe('checkLeak', () => {
  test('names the line and the holder of a leak, with no tracker and no driver', async () => {
    const monitor = await onLaptop();
    const meter = { outputs: [] };
    const check = await monitor.checkLeak(() => {
      tf.tidy(() => void tf.add(tensorOf(MiB), 1));
      meter.outputs.push(tf.zeros([256])); // KEPT
    });
    tf.dispose(meter.outputs);
    expect(check).toMatchObject({ verdict: 'leak', basis: 'tracker', bytesPerIteration: KiB, device: null });
    expect(check.sites).toMatchObject([
      {
        frame: { file: import.meta.filename, line: line('KEPT') },
        bytesPerStep: KiB,
        grownBytes: 50 * KiB,
        heldBy: 'meter.outputs, an array of 55 items',
      },
    ]);
    expect(() => expect(check).toNotLeakGpuMemory()).toThrow(`tfjs.test.ts:${line('KEPT')}`);
  });

  test('names no holder for tensors that were dropped, though the last few are kept', async () => {
    const monitor = await onLaptop();
    const recent = [];
    const { sites } = await monitor.checkLeak(() => recent.push(tensorOf(KiB)) > 10 && recent.shift());
    expect(sites).toMatchObject([{ bytesPerStep: KiB, heldBy: null }]);
  });

  test('finds a holder in a private field, and runs no getter on the way', async () => {
    class Cache {
      #byKey = new Map();
      add = () => this.#byKey.set(this.#byKey.size, { value: tensorOf(KiB) });
    }
    let touched = false;
    const touch = () => (touched = true);
    const service = {
      get size() {
        return touch();
      },
      spy: new Proxy({}, { ownKeys: () => (touch(), []) }),
      cache: new Cache(),
    };
    const { sites } = await (await onLaptop()).checkLeak(() => service.cache.add());
    expect(sites).toMatchObject([{ heldBy: 'service.cache.#byKey, a Map of 55 entries' }]);
    expect(touched).toBe(false);
  });

  test('clears work that frees what it takes, or keeps only views', async () => {
    const monitor = await onLaptop();
    monitor.track(tf);
    const weights = tensorOf(MiB);
    await expect(() => tf.tidy(() => void tf.add(weights, 1))).toNotLeakGpuMemory();
    expect(await monitor.checkLeak(() => tf.clone(weights))).toMatchObject({
      verdict: 'no-growth',
      sites: [],
    });
  });

  test.each([
    [35, 'undecided'],
    [10, 'no-growth'],
  ])('takes a list that is emptied at %i tensors for %s', async (most, verdict) => {
    const kept = [];
    const work = () => kept.push(tensorOf(KiB)) === most && tf.dispose(kept.splice(0));
    expect(await (await onLaptop()).checkLeak(work)).toMatchObject({ verdict });
  });

  test('does not clear work on the word of a framework that it never used', async () => {
    tensorOf(KiB);
    expect(await (await onLaptop()).checkLeak(() => undefined)).toMatchObject({ verdict: 'undecided' });
  });

  test('sees a leak on the card beside a tracker that is level', async () => {
    const { monitor, card } = await monitored();
    monitor.track(tf);
    const check = await monitor.checkLeak(() => (tensorOf(KiB).dispose(), card.allocate(2 * MiB)), {
      iterations: 12,
    });
    expect(check).toMatchObject({ verdict: 'leak', basis: 'process', sites: [] });
    expect(check.summary).toContain('which the tracker does not show');
  });
});

test('track refuses what it does not know, with the cure', async () => {
  const monitor = await onLaptop();
  for (const wrong of [undefined, 'tfjs', {}, Promise.resolve(tf)])
    expect(() => monitor.track(wrong as never)).toThrow(/takes the module/);
  expect(() => monitor.track(tf, { stacks: true } as never)).toThrow(/stacks/);
  const { report } = await monitor.profile(() => undefined);
  expect(report.allocations).toBeNull();
  expect(checkGates(report, { failOn: ['leak'] })).toMatchObject([{ reason: 'undecided' }]);
});
