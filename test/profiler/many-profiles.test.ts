import '@tensorflow/tfjs-backend-cpu';
import * as tf from '@tensorflow/tfjs-core';
import { expect, test, vi } from 'vitest';
import { checkGates, defaultDetectors } from '../../lib/index.js';
import { blockForTicks, collect } from '../live/support.js';
import { GiB, MiB, monitored } from './machines.js';

const codes = (notes) => notes.map(({ code }) => code);

/** Opens enough profiles that the next ones with these options share. */
async function crowded(options = {}, scenario = {}) {
  const setup = await monitored(scenario);
  setup.card.allocate(GiB);
  await Promise.all(Array.from({ length: 8 }, () => setup.monitor.start(options)));
  return setup;
}

test('a thousand profiles share their detectors and their readings, and each gets a report of its own', async () => {
  const { machine, monitor, card } = await monitored({ cards: 2 });
  const start = vi.fn(({ report }) => ({
    push: () => report('a', { severity: 'warning', summary: 'Hot.' }),
  }));
  const options = { detectors: [...defaultDetectors, { code: 'hot', metrics: ['powerWatts'], start }] };
  card.allocate(GiB);
  const scopes = await Promise.all(Array.from({ length: 1000 }, () => monitor.start(options)));
  expect(machine.callCount({ calls: 'processes' })).toBeLessThan(100);
  card.allocate(GiB);
  const reports = await Promise.all(scopes.map((scope) => scope.stop()));
  expect(start).toHaveBeenCalledTimes(9);
  expect(new Set(reports.map(({ devices }) => devices)).size).toBe(1000);
  const told = ({ devices, findings }) => JSON.stringify([devices[0].subject, codes(findings)]);
  expect(new Set(reports.map(told))).toEqual(new Set([told(reports[0])]));
  expect(reports[999].devices[0].subject).toMatchObject({ baselineMemoryBytes: GiB, retainedBytes: GiB });
  expect(codes(reports[999].findings)).toEqual(['hot']);
});

test('nested profiles never share, waves of requests come to, and one that is alone never does', async () => {
  const { monitor } = await monitored();
  const shares = async (work = () => undefined) =>
    codes((await monitor.profile(work)).report.warnings).includes('analysis-shared');
  await shares(() =>
    shares(async () => {
      for (let turn = 0; turn < 12; turn++) expect(await shares()).toBe(false);
    }),
  );
  const wave = () => Promise.all(Array.from({ length: 8 }, () => shares()));
  expect(await wave()).not.toContain(true);
  await expect.poll(wave, { interval: 1 }).toEqual([false, ...Array(7).fill(true)]);
  expect(await shares()).toBe(false);
});

test('one that shares keeps its own baseline, peak, phases and counters', async () => {
  const options = { intervalMs: 2 };
  const { machine, monitor, card } = await crowded(options);
  const controller = new AbortController();
  const stream = collect(monitor.batches({ signal: controller.signal }));
  const first = await monitor.start(options);
  await first.phase('a', () => {
    const spike = card.allocate(5 * GiB);
    blockForTicks(machine, 3);
    spike.free();
  });
  first.counter('loss', 3);
  card.allocate(GiB);
  const second = await monitor.start(options);
  second.step();
  await monitor.phase('everyone');
  await second.phase('b', () => card.allocate(512 * MiB));
  const one = await first.stop();
  card.allocate(GiB);
  const two = await second.stop();
  controller.abort();

  const figures = (baseline, peak, retained) => ({
    baselineMemoryBytes: baseline * GiB,
    peakMemoryBytes: peak * GiB,
    retainedBytes: retained * GiB,
  });
  expect(one).toMatchObject({
    devices: [{ ...figures(1, 6, 1.5), subject: figures(1, 6, 1.5) }],
    phases: [{ name: 'a', devices: [figures(1, 6, 0)] }, { name: 'everyone' }],
    counters: [{ name: 'loss', last: 3 }],
    job: { steps: null },
  });
  expect(two).toMatchObject({
    devices: [{ ...figures(2, 3.5, 1.5), subject: figures(2, 3.5, 1.5) }],
    phases: [{ name: 'everyone' }, { name: 'b', devices: [{ subject: figures(2, 2.5, 0.5) }] }],
    counters: [],
    job: { steps: 1 },
  });
  const marks = (await stream).flatMap((batch) => batch.marks);
  expect(marks.map(({ name }) => name)).toEqual(['a', 'a', 'loss', 'step', 'everyone', 'b', 'b']);
  expect(marks.filter((mark) => 'scope' in mark)).toEqual([]);
});

test('its memory gate is judged, but detectors that have not finished clear nothing', async () => {
  const { monitor, card } = await crowded();
  const { report } = await monitor.profile(() => card.allocate(GiB));
  const reasons = (gates) => checkGates(report, gates).map(({ reason }) => reason);
  expect(codes(report.warnings)).toContain('analysis-shared');
  expect([reasons({ maxMemoryBytes: 3 * GiB }), reasons({ maxMemoryBytes: GiB })]).toEqual([
    [],
    ['exceeded'],
  ]);
  expect(reasons({ failOn: ['device-fault'] })).toEqual(['undecided']);
});

test("it keeps its trackers' records, a card's failure, and more steps than the history holds", async () => {
  const { monitor } = await crowded({}, { cards: [{}, { status: 'lost' }] });
  tf.enableProdMode();
  monitor.track(tf);
  tf.zeros([MiB]);
  const { report } = await monitor.profile(async (scope) => {
    for (let step = 0; step < 20_000; step++) {
      if (step % 2) scope.step();
      else monitor.step();
      if (step % 5000 === 0) await scope.phase('part');
    }
    tf.zeros([MiB / 4]);
  });
  expect(report.job.steps).toBe(20_000);
  expect(report.phases).toHaveLength(4);
  expect(report.allocations.allocators).toMatchObject([{ peakLiveBytes: 5 * MiB, retainedLiveBytes: MiB }]);
  expect(report.disturbances).toContainEqual(expect.objectContaining({ code: 'device-fault', devices: [1] }));
});

test('an out-of-memory error, an abort and a close each reach only whom they should', async () => {
  const { monitor, card } = await crowded();
  const controller = new AbortController();
  const [aborted, closed] = await Promise.all([
    monitor.start({ signal: controller.signal }),
    monitor.start(),
  ]);
  controller.abort();
  const hog = card.startProcess({ memoryBytes: 20 * GiB });
  const onReport = vi.fn();
  await expect(monitor.profile(() => card.allocate(8 * GiB), { onReport })).rejects.toThrow('out of memory');
  await monitor.close();
  const reports = [onReport.mock.calls[0][0], await aborted.stop(), await closed.stop()];
  expect(reports.map(({ oom }) => oom?.pids)).toEqual([[hog.pid], undefined, undefined]);
  expect(reports.map(({ warnings }) => codes(warnings).includes('ended-early'))).toEqual([false, true, true]);
  expect(reports.map(({ devices }) => devices[0].peakMemoryBytes / GiB)).toEqual([21, 1, 21]);
});
