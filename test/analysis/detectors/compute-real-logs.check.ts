import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Analysis } from '../../../lib/analysis/analysis.js';
import { defaultDetectors } from '../../../lib/analysis/detectors/index.js';
import { replay } from '../../../lib/files/replay.js';
import { isAlarm } from '../../../lib/model/finding.js';
import { MIB } from '../../../lib/model/units.js';

const FOLDER = '../shared/logs';
const CODES = {
  starvation: ['starvation'],
  throttling: ['power-limit', 'thermal-limit'],
  imbalance: ['compute-imbalance'],
};

async function reportOn(file, columns?) {
  const analysis = new Analysis({ detectors: defaultDetectors });
  for await (const batch of replay(`${FOLDER}/${file}`, { columns })) analysis.push(batch);
  return analysis.report();
}

test.each(JSON.parse(readFileSync(`${FOLDER}/manifest.json`, 'utf8')))(
  '$file agrees with its labels and its peak',
  async (log) => {
    const { findings, devices } = await reportOn(log.file, log.columns);
    for (const [label, codes] of Object.entries(CODES)) {
      const found = findings.filter(({ code }) => codes.includes(code));
      if (log.labels[label] === 'no') expect(found.filter(isAlarm), label).toEqual([]);
      if (log.labels[label] === 'yes') expect(found, label).not.toEqual([]);
    }
    expect(findings.filter(({ code }) => code === 'device-fault')).toEqual([]);
    const [{ index, peakMemoryBytes }] = devices;
    expect(peakMemoryBytes && Math.round(peakMemoryBytes / MIB)).toBe(log.peakMemoryMiB?.[index] ?? null);
  },
);

test('an irregular log gets its time-weighted mean, not the mean of its rows', async () => {
  const { devices } = await reportOn('h800-gemm-sweep.csv');
  expect(devices[0].meanUtilizationPercent).toBeCloseTo(10.4, 1);
});
