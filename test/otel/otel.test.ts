import {
  AggregationTemporality,
  DataPointType,
  MeterProvider,
  MetricReader,
} from '@opentelemetry/sdk-metrics';
import '@tensorflow/tfjs-backend-cpu';
import * as tf from '@tensorflow/tfjs-core';
import { describe, expect, it, onTestFinished } from 'vitest';
import { GIB, MIB } from '../../lib/model/units.js';
import { observeMetrics } from '../../lib/output/otel/index.js';
import { machineFor } from '../profiler/machines.js';

class Reader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

async function observed(scenario, optionsFor?, temporality = AggregationTemporality.CUMULATIVE) {
  const machine = machineFor(scenario);
  const monitor = await machine.open();
  const reader = new Reader({ aggregationTemporalitySelector: () => temporality });
  const provider = new MeterProvider({ readers: [reader] });
  onTestFinished(() => provider.shutdown());
  const handle = observeMetrics(monitor, provider.getMeter('test'), {
    intervalMs: 20,
    ...optionsFor?.(monitor),
  });
  await handle.ready;
  const collect = async () => {
    const { resourceMetrics, errors } = await reader.collect();
    expect(errors).toEqual([]);
    const metrics = resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
    return Object.fromEntries(metrics.map((metric) => [metric.descriptor.name, metric]));
  };
  const values = async (name: string) => (await collect())[name]?.dataPoints.map(({ value }) => value);
  return { machine, monitor, handle, collect, values };
}

const CARD = {
  uuid: 'GPU-a',
  name: 'Card\n"A"',
  memoryTotalBytes: 16 * GIB,
  powerWatts: 210,
  processes: [{ pid: 5_000_001, name: 'trainer', memoryBytes: 4 * GIB, utilizationPercent: 80 }],
};

describe('observeMetrics', () => {
  it('follows the hw conventions for instruments, units and attributes', async () => {
    const { collect, values } = await observed({ cards: [CARD] });
    await expect.poll(() => values('hw.gpu.utilization')).toEqual([0.8]);
    const metrics = await collect();
    const described = Object.entries(metrics).map(
      ([name, { dataPointType, isMonotonic, descriptor, dataPoints }]) => {
        const kind = dataPointType === DataPointType.GAUGE ? 'gauge' : isMonotonic ? 'counter' : 'updown';
        return [name, [kind, descriptor.unit, dataPoints[0].value]];
      },
    );
    expect(Object.fromEntries(described)).toMatchObject({
      'hw.gpu.utilization': ['gauge', '1', 0.8],
      'hw.gpu.memory.usage': ['updown', 'By', 4 * GIB],
      'hw.gpu.memory.limit': ['updown', 'By', 16 * GIB],
      'hw.gpu.memory.utilization': ['gauge', '1', 0.25],
      'hw.power': ['gauge', 'W', 210],
      'hw.energy': ['counter', 'J', expect.any(Number)],
      'hw.temperature': ['gauge', 'Cel', 40],
      'hw.status': ['updown', '1', 1],
      'gpuscope.memory.peak': ['gauge', 'By', 4 * GIB],
    });
    expect(metrics['hw.gpu.utilization'].dataPoints[0].attributes).toEqual({
      'hw.id': 'GPU-a',
      'hw.type': 'gpu',
      'hw.name': 'gpu0',
      'hw.vendor': 'NVIDIA',
      'hw.model': 'Card\n"A"',
      'hw.driver_version': '580.82.07',
      'hw.gpu.task': 'general',
      'gpuscope.simulated': true,
    });
    expect(metrics).not.toHaveProperty(['gpuscope.process.memory.usage']);
  });

  it('observes nothing that is unknown, and tells a hung card by its status', async () => {
    const { machine, collect, values } = await observed(
      { cards: [{ ...CARD, mig: true }] },
      undefined,
      AggregationTemporality.DELTA,
    );
    expect(await values('hw.gpu.utilization')).toBeUndefined();
    await expect.poll(() => values('hw.power')).toEqual([210]);
    machine.inject({ effect: 'hang', blocksDriver: true });
    const state = async () =>
      (await collect())['hw.status'].dataPoints.find(({ value }) => value === 1)?.attributes['hw.state'];
    await expect.poll(state).toBe('degraded');
    expect(await values('hw.power')).toBeUndefined();
  });

  it('counts errors by type', async () => {
    const { machine, collect } = await observed({});
    await expect.poll(() => machine.callCount({ calls: 'ecc' })).toBeGreaterThan(1);
    machine.card(0).set({ uncorrectedEccErrors: 2 });
    await expect
      .poll(async () => (await collect())['hw.errors']?.dataPoints)
      .toMatchObject([{ value: 2, attributes: { 'error.type': 'uncorrected', 'hw.type': 'gpu' } }]);
  });

  it('takes a dead process and its leak to zero, since a cumulative reader repeats last values', async () => {
    const evidence = { bytesPerSecond: MIB, secondsToOom: 600, basis: 'process' };
    const detector = {
      code: 'leak',
      metrics: ['memoryUsedBytes'],
      start: ({ report, close }) => ({
        push: ({ devices }) =>
          devices[0].memoryUsedBytes.at(-1) > 0
            ? report('only', { severity: 'warning', summary: 'It grows.', devices: [0], evidence })
            : close('only'),
      }),
    };
    const { machine, values } = await observed({ cards: [CARD] }, (monitor) => ({
      maxProcesses: 5,
      findings: monitor.findings({ detectors: [detector], ref: false }),
    }));
    const names = ['gpuscope.process.memory.usage', 'gpuscope.findings.open', 'gpuscope.leak.rate'];
    const all = async () => (await Promise.all(names.map(values))).flat();
    await expect.poll(all).toEqual([4 * GIB, 1, MIB]);
    expect(await values('gpuscope.leak.time_to_oom')).toEqual([600]);
    machine.card(0).process(5_000_001).exit();
    await expect.poll(all).toEqual([0, 0, 0]);
  });

  it("gives a tracked framework's live bytes by default", async () => {
    const { monitor, collect } = await observed({});
    monitor.track(tf);
    const tensor = tf.zeros([MIB]);
    onTestFinished(() => tensor.dispose());
    await expect
      .poll(async () => (await collect())['gpuscope.allocator.memory.live'])
      .toMatchObject({
        descriptor: { unit: 'By' },
        dataPoints: [
          { value: 4 * MIB, attributes: { 'gpuscope.allocator': 'tfjs', 'process.pid': process.pid } },
        ],
      });
  });

  it('stops, and refuses what is not a meter', async () => {
    const { monitor, handle, collect } = await observed({}, undefined, AggregationTemporality.DELTA);
    expect(await collect()).toHaveProperty(['hw.gpu.memory.limit']);
    handle.stop();
    expect(await collect()).toEqual({});
    expect(() => observeMetrics(monitor, new MeterProvider())).toThrow(/OpenTelemetry Meter/);
  });
});
