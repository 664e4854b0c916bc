import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { analyze } from '../../lib/index.js';
import { codesOf, doctorCodes, GIB, reportOn, scratchFolder, start } from './support.js';

const processes = [{ memoryBytes: GIB, utilizationPercent: 100 }];

test('energy is right to a fifth, or unknown, or warned about; and stuck sensors are named', async () => {
  const busy = { processes, powerWatts: 250 };
  const cards = {
    healthy: busy,
    slowCounter: { ...busy, energyCounterPercent: 57 },
    powerStops: { ...busy, unsupported: 'energy' },
    counterStops: busy,
    powerBlinks: { ...busy, unsupported: 'energy' },
    impossible: {
      processes,
      powerWatts: 590,
      powerLimitWatts: 35,
      smClockMhz: 210,
      maxSmClockMhz: 2100,
      clockReasons: 4,
    },
    laptop: {
      processes,
      name: 'GeForce RTX 4070 Laptop GPU',
      powerWatts: 750,
      unsupported: ['power-limit', 'energy'],
    },
    stuck: { utilizationPercent: 100 },
  };
  const at = Object.fromEntries(Object.keys(cards).map((name, index) => [name, index]));
  const { machine, monitor } = await start({ cards: Object.values(cards) });
  const [report, doctor] = await Promise.all([
    reportOn(monitor, 4000, {}, async () => {
      await sleep(500);
      machine.inject({ effect: 'fail', calls: 'power', device: at.powerStops });
      machine.inject({ effect: 'fail', calls: 'energy', device: at.counterStops });
      machine.inject({
        effect: 'fail',
        error: 'not-supported',
        calls: 'power',
        device: at.powerBlinks,
        times: 2,
      });
    }),
    doctorCodes(machine),
  ]);
  const warned = (code) =>
    report.warnings.filter((warning) => warning.code === code).flatMap(({ devices }) => devices);
  for (const index of [at.healthy, at.slowCounter, at.counterStops, at.powerBlinks]) {
    expect(report.devices[index].energyJoules / (report.durationMs / 4)).toBeCloseTo(1, 0.4);
  }
  for (const index of [at.powerStops, at.impossible, at.laptop])
    expect(report.devices[index].energyJoules).toBeNull();
  expect(warned('energy-uncertain')).toEqual(
    expect.arrayContaining([at.slowCounter, at.powerStops, at.impossible]),
  );
  expect(warned('energy-uncertain')).not.toContain(at.healthy);
  expect(warned('power-impossible')).toEqual([at.impossible, at.laptop]);
  expect(report.devices[at.laptop].peakPowerWatts).toBeNull();
  expect(report.findings.filter(({ code }) => code === 'power-limit')).toMatchObject([
    {
      severity: 'warning',
      devices: [at.impossible],
      evidence: { cause: 'held-down', clockLossPercent: 90, powerWatts: null },
    },
  ]);
  expect(warned('utilization-stuck')).toEqual([at.stuck]);
  expect(report.devices[at.stuck].meanUtilizationPercent).toBeNull();
  expect(doctor).toEqual(
    expect.arrayContaining(['power-impossible', 'clock-stuck', 'energy-uncertain', 'utilization-stuck']),
  );
  expect(codesOf(report.findings)).not.toContain('device-fault');
});

test('power of zero is unknown, and a raised limit is noticed', async () => {
  const { machine, monitor } = await start({
    cards: [{ powerWatts: 0 }, { powerWatts: 100, powerLimitWatts: 100 }],
  });
  machine.card(1).set({ powerWatts: 400, powerLimitWatts: 400 });
  expect((await monitor.snapshot()).devices).toMatchObject([
    { powerWatts: null, unavailable: { powerWatts: expect.stringContaining('impossible') } },
    { powerWatts: 400 },
  ]);
});

test('without the power fields, only the A100 and its kin are labelled instant', async () => {
  const names = [
    'NVIDIA A100-SXM4-80GB',
    'NVIDIA A100 80GB PCIe',
    'NVIDIA A30',
    'NVIDIA RTX A1000',
    'NVIDIA A10',
  ];
  const { monitor } = await start({
    driver: { version: '515.65.01' },
    cards: names.map((name) => ({ name })),
  });
  expect(monitor.devices.map(({ powerSource }) => powerSource)).toEqual([
    'instant',
    'instant',
    'instant',
    'average',
    'average',
  ]);
});

test("a log's impossible power is left out, and its stuck clock is an alarm", async () => {
  const header = 'timestamp, utilization.gpu [%], power.draw [W], power.limit [W], clocks.current.sm [MHz]';
  const rows = Array.from(
    { length: 30 },
    (_, second) => `2026/01/05 10:00:${10 + second}.000, 100 %, 590.01 W, 35.00 W, 210 MHz`,
  );
  const log = join(scratchFolder(), 'laptop.csv');
  writeFileSync(log, `${[header, ...rows].join('\n')}\n`);
  const report = await analyze(log);
  expect(report.findings).toMatchObject([{ code: 'power-limit', severity: 'warning' }]);
  expect(report.devices).toMatchObject([{ peakPowerWatts: null, energyJoules: null }]);
  expect(codesOf(report.warnings)).toContain('power-impossible');
  expect(JSON.stringify(report.undecided)).toContain('Record memory.used');
});
