import { execFile } from 'node:child_process';
import { hostname } from 'node:os';
import { promisify } from 'node:util';
import { Registry } from 'prom-client';
import { describe, expect, it, vi } from 'vitest';
import { GIB, MIB } from '../../lib/model/units.js';
import { RecentPeak } from '../../lib/output/metrics/recent-peak.js';
import { type PrometheusOptions, registerMetrics } from '../../lib/output/prometheus/index.js';
import type { Scenario } from '../../lib/testing/index.js';
import { machineFor } from '../profiler/machines.js';
import { parse, select, valueOf } from './scrape.js';

async function registered(scenario: Scenario, options: PrometheusOptions = {}) {
  const machine = machineFor(scenario);
  const monitor = await machine.open();
  const registry = new Registry();
  const handle = registerMetrics(monitor, registry, { intervalMs: 20, ...options });
  await handle.ready;
  const scrape = async () => parse(await registry.metrics());
  const value = async (name: string, labels = {}) => valueOf(await scrape(), name, labels);
  return { machine, monitor, registry, handle, scrape, value };
}

const BUSY = {
  name: 'Card A',
  uuid: 'GPU-a',
  memoryTotalBytes: 16 * GIB,
  memoryReservedBytes: 256 * MIB,
  powerWatts: 210,
  temperatureCelsius: 66,
  smClockMhz: 1500,
  clockReasons: 4,
  memoryBusyPercent: 30,
  processes: [{ pid: 5_000_001, name: 'trainer', memoryBytes: 3 * GIB, utilizationPercent: 80 }],
};

describe('registerMetrics', () => {
  it('gives base units, labelled as simulated, and no dcgm names unless asked', async () => {
    const { scrape, value } = await registered({ cards: [BUSY] });
    await expect
      .poll(() => value('gpuscope_process_memory_bytes', { pid: '5000001', process: 'trainer' }))
      .toBe(3 * GIB);
    await expect.poll(() => value('gpuscope_utilization_ratio')).toBe(0.8);
    const samples = await scrape();
    expect(Object.fromEntries(samples.map(({ name, value }) => [name, value]))).toMatchObject({
      gpuscope_memory_used_bytes: 3 * GIB,
      gpuscope_memory_free_bytes: 13 * GIB - 256 * MIB,
      gpuscope_memory_capacity_bytes: 16 * GIB,
      gpuscope_power_watts: 210,
      gpuscope_sm_clock_hertz: 1.5e9,
      gpuscope_sampler_up: 1,
      gpuscope_samples_dropped_total: 0,
    });
    const reasons = select(samples, 'gpuscope_clock_reason').filter(({ value }) => value === 1);
    expect(reasons.map(({ labels }) => labels.reason)).toEqual(['power-cap']);
    expect(
      samples.filter(({ name, labels }) => name.startsWith('DCGM') || labels.simulated !== 'true'),
    ).toEqual([]);
  });

  it("gives dcgm-exporter's names, units and labels on request", async () => {
    const { machine, scrape, value, registry } = await registered({ cards: [BUSY] }, { dcgm: true });
    expect(await value('DCGM_FI_DEV_XID_ERRORS')).toBeUndefined();
    await expect.poll(() => machine.callCount({ calls: 'nvmlDeviceRegisterEvents' })).toBeGreaterThan(0);
    await expect.poll(() => machine.callCount({ calls: 'nvmlEventSetWait_v2' })).toBeGreaterThan(0);
    machine.card(0).raiseXid(31);
    await expect.poll(() => value('DCGM_FI_DEV_XID_ERRORS')).toBe(31);
    await expect.poll(() => value('DCGM_FI_DEV_GPU_UTIL')).toBe(80);
    const samples = await scrape();
    expect(
      Object.fromEntries(samples.map(({ name, value }) => [name.replace('DCGM_FI_DEV_', ''), value])),
    ).toMatchObject({
      FB_USED: 3072,
      FB_FREE: 13_056,
      FB_RESERVED: 256,
      GPU_TEMP: 66,
      POWER_USAGE: 210,
      SM_CLOCK: 1500,
      MEM_CLOCK: 9000,
      MEM_COPY_UTIL: 30,
    });
    expect(valueOf(samples, 'DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION')).toBeCloseTo(
      1000 * valueOf(samples, 'gpuscope_energy_joules_total'),
      0,
    );
    expect(valueOf(samples, 'gpuscope_device_errors_total', { kind: 'xid' })).toBe(1);
    expect(select(samples, 'DCGM_FI_DEV_FB_USED')[0].labels).toMatchObject({
      gpu: '0',
      UUID: 'GPU-a',
      device: 'nvidia0',
      modelName: 'Card A',
      hostname: hostname(),
      pci_bus_id: expect.stringMatching(/^0{8}:/),
    });
    expect(select(samples, 'DCGM_FI_DEV_XID_ERRORS')[0].labels).toMatchObject({
      err_code: '31',
      err_msg: 'GPU memory page fault',
    });
    expect(await registry.metrics()).toContain('# TYPE DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION counter');
  });

  it('labels a MIG instance as dcgm-exporter does', async () => {
    const instances = [{ memoryTotalBytes: 5 * GIB, baseMemoryBytes: GIB, gpuInstanceId: 9 }];
    const { value } = await registered({ cards: [{ mig: { instances } }] }, { dcgm: true });
    expect(await value('DCGM_FI_DEV_FB_USED', { gpu: '0', GPU_I_ID: '9', GPU_I_PROFILE: '1g.5gb' })).toBe(
      1024,
    );
  });

  it('leaves out what is unknown', async () => {
    const { machine, scrape, value } = await registered(
      { driver: { wddm: true }, cards: [{ ...BUSY, unsupported: ['power', 'energy'] }, {}] },
      { dcgm: true },
    );
    await expect.poll(() => value('gpuscope_processes', { gpu: '0' })).toBe(1);
    expect(await value('gpuscope_power_watts', { gpu: '1' })).toBe(60);
    machine.card(1).set({ status: 'lost' });
    await expect.poll(() => value('gpuscope_device_status', { gpu: '1', status: 'lost' })).toBe(1);
    const names = new Set((await scrape()).map(({ name }) => name));
    expect([...names].filter((name) => /power_watts|POWER|energy|ENERGY|process_memory/.test(name))).toEqual(
      [],
    );
    expect(await value('gpuscope_memory_used_bytes', { gpu: '1' })).toBeUndefined();
    expect(await value('gpuscope_memory_used_bytes', { gpu: '0' })).toBe(3 * GIB);
  });

  it('keeps the largest processes up to the cap, and drops the dead', async () => {
    const processes = [1, 2, 3, 4].map((size) => ({ pid: 5_000_000 + size, memoryBytes: size * GIB }));
    const { machine, scrape, value } = await registered({ cards: [{ processes }] }, { maxProcesses: 2 });
    const pids = async () =>
      select(await scrape(), 'gpuscope_process_memory_bytes').map(({ labels }) => labels.pid);
    await expect.poll(pids).toEqual(['5000004', '5000003']);
    expect(await value('gpuscope_processes_omitted')).toBe(2);
    machine.card(0).process(5_000_004).exit();
    await expect.poll(pids).toEqual(['5000003', '5000002']);
  });

  it('shows a past spike to every scraper', async () => {
    const { machine, value } = await registered({}, { peakWindowMs: 600_000 });
    const spike = machine.card(0).allocate(5 * GIB);
    await expect.poll(() => value('gpuscope_memory_used_bytes')).toBe(5 * GIB);
    spike.free();
    await expect.poll(() => value('gpuscope_memory_used_bytes')).toBe(0);
    for (let scrape = 0; scrape < 3; scrape++)
      expect(await value('gpuscope_memory_peak_bytes')).toBe(5 * GIB);
  });

  it('lets a peak go when it leaves the window', () => {
    const peak = new RecentPeak(100);
    const after = (timeMs: number, values: number[]) => (peak.add(timeMs, values), peak.value);
    expect([
      after(0, [NaN]),
      after(10, [1, 9, NaN]),
      after(50, [4]),
      after(110, [2]),
      after(111, [3]),
      after(300, [NaN]),
    ]).toEqual([null, 9, 9, 9, 4, null]);
  });

  it('keeps quotes, newlines and escape codes inside their labels', async () => {
    const name = 'a"} 1\nup{b="\\\x1b[2J';
    const { scrape } = await registered({ cards: [{ name, processes: [{ name, memoryBytes: GIB }] }] });
    const shown = 'a"} 1\\x0aup{b="\\\\x1b[2J';
    await expect
      .poll(async () => select(await scrape(), 'gpuscope_process_memory_bytes')[0]?.labels.process)
      .toBe(shown);
    expect(select(await scrape(), 'gpuscope_device_info')[0].labels.model).toBe(shown);
  });

  it('has series for a leak while it is open', async () => {
    const { machine, monitor, handle, registry, value } = await registered({ cards: [BUSY] });
    handle.stop();
    const evidence = { bytesPerSecond: 100 * MIB, secondsToOom: 600, basis: 'process' };
    const detector = {
      code: 'leak',
      metrics: ['memoryUsedBytes'],
      start: ({ report, withdraw }) => ({
        push: ({ devices }) =>
          devices[0].memoryUsedBytes.at(-1) > 0
            ? report('only', {
                severity: 'warning',
                summary: 'It grows.',
                devices: [0],
                pids: [5_000_001],
                evidence,
              })
            : withdraw('only'),
      }),
    };
    await registerMetrics(monitor, registry, {
      findings: monitor.findings({ detectors: [detector], ref: false }),
    }).ready;
    await expect
      .poll(() => value('gpuscope_findings_open', { gpu: '0', code: 'leak', severity: 'warning' }))
      .toBe(1);
    expect(await value('gpuscope_leak_bytes_per_second', { pid: '5000001' })).toBe(100 * MIB);
    // The stated 600 s is more than the 13,056 MiB that are left allow.
    expect(await value('gpuscope_leak_time_to_oom_seconds')).toBeCloseTo(130.56);
    machine.card(0).process(5_000_001).exit();
    await expect.poll(() => value('gpuscope_findings_open')).toBeUndefined();
    expect(await value('gpuscope_leak_time_to_oom_seconds')).toBeUndefined();
  });

  it('carries on, with a warning, when the findings fail', async () => {
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => undefined);
    const findings = { [Symbol.asyncIterator]: () => ({ next: () => Promise.reject(new Error('broken')) }) };
    const { value } = await registered({}, { findings });
    expect(warn).toHaveBeenCalledWith(expect.stringContaining('broken'), 'GpuscopeWarning');
    expect(await value('gpuscope_sampler_up')).toBe(1);
    warn.mockRestore();
  });

  it('says so when the monitor closes, and leaves the registry when stopped', async () => {
    const controller = new AbortController();
    const { monitor, registry, value } = await registered({}, { signal: controller.signal });
    await monitor.close();
    await expect.poll(() => value('gpuscope_sampler_up')).toBe(0);
    expect(await value('gpuscope_memory_used_bytes')).toBeUndefined();
    controller.abort();
    expect(registry.getMetricsAsArray()).toEqual([]);
    expect(() => registerMetrics(monitor, registry)).toThrow(/closed/);
    expect(registry.getMetricsAsArray()).toEqual([]);
  });

  it('refuses bad arguments', async () => {
    const { monitor, registry } = await registered({});
    expect(() => registerMetrics(monitor, registry)).toThrow(/already has gpuscope_/);
    expect(() => registerMetrics(Promise.resolve(monitor), new Registry())).toThrow(/await open/);
    expect(() => registerMetrics(monitor, undefined)).toThrow(/prom-client Registry/);
    expect(() => registerMetrics(monitor, new Registry(), { peakWindow: 5 })).toThrow(/peakWindowMs/);
  });

  it('lets a program await the first reading, and then end by itself', async () => {
    const program = `
      import { open } from 'gpuscope';
      import { registerMetrics } from 'gpuscope/prometheus';
      import { register } from 'prom-client';
      await registerMetrics(await open(), register).ready;
      console.log(await register.metrics());`;
    const env = { ...process.env, ...machineFor({}).env };
    const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], {
      env,
    });
    expect(valueOf(parse(stdout), 'gpuscope_sampler_up')).toBe(1);
  });
});
