import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { replay } from '../../lib/files/replay.js';
import { MIB } from '../../lib/model/units.js';
import { verdictOf } from '../../lib/output/text/verdict.js';
import { analyze } from '../../lib/profiler/read.js';
import { gather } from '../logs/read.js';

const FOLDER = new URL('../../../shared/cases/files/', import.meta.url);
const manifest = JSON.parse(readFileSync(new URL('manifest.json', FOLDER), 'utf8'));
const reportOn = (file) => analyze(new URL(file, FOLDER));
const withCode = (notes, wanted) => notes.filter(({ code }) => code === wanted);

const REFUSED = ['MangoHud', 'CodeCarbon'];
const SNAPSHOT = 'PyTorch snapshot';
const entries = (wanted) =>
  manifest.filter(({ format }) => wanted(format)).map((entry) => [entry.file, entry]);

test.each(entries((format) => REFUSED.includes(format)))(
  '%s is refused by name',
  async (file, { format }) => {
    await expect(reportOn(file)).rejects.toThrow(new RegExp(`${format}.*nvidia-smi --query-gpu`));
  },
);

test.each(entries((format) => format === SNAPSHOT))('%s is read as a snapshot', async (file) => {
  const { allocations, warnings } = await reportOn(file);
  expect(withCode(warnings, 'snapshot')).toHaveLength(1);
  expect(allocations.allocators[0].peakReservedBytes).toBeGreaterThan(0);
});

test.each(entries((format) => ![...REFUSED, SNAPSHOT].includes(format)))('%s', async (file, entry) => {
  const { cards } = await gather(replay(new URL(file, FOLDER)));
  const report = await reportOn(file);

  expect(report.devices).toHaveLength(entry.gpus);
  expect(report.devices.reduce((rows, { samples }) => rows + samples, 0)).toBe(entry.rows);
  if (entry.durationS) expect(Math.abs(report.durationMs / 1000 - entry.durationS)).toBeLessThan(1);
  for (const { index, peakMemoryBytes } of report.devices) {
    if (entry.peakMemoryMiB[index] === undefined) expect(peakMemoryBytes).toBeNull();
    else expect(peakMemoryBytes / MIB).toBeCloseTo(entry.peakMemoryMiB[index], 1);
    if (entry.meanUtil?.[index] === undefined) continue;
    const known = cards[index].utilizationPercent.filter((value) => value >= 0);
    expect(known.reduce((sum, value) => sum + value) / known.length).toBeCloseTo(entry.meanUtil[index], 1);
  }

  const alarms = withCode(report.findings, 'leak').filter(({ severity }) => severity !== 'info');
  if (entry.labels?.leak === 'no') expect(alarms).toEqual([]);
  if (entry.labels?.leak === 'yes') expect(alarms).toHaveLength(1);
  if (entry.labels?.starvation === 'yes')
    expect(withCode([...report.findings, ...report.undecided], 'starvation')).not.toEqual([]);
  if (entry.rows === 1) expect(verdictOf(report).headline).not.toContain('No alarms');
});

test('allocated and reserved become counters', async () => {
  const { counters } = await reportOn('text-torch-rag.log');
  expect(counters.map(({ name }) => name)).toEqual(['liveBytes', 'reservedBytes']);
});

test('printed tf.memory() objects show their leak', async () => {
  expect(withCode((await reportOn('../rebuilt/tf-memory-console-log.txt')).findings, 'leak')).toHaveLength(1);
});

test('a pmon header in the middle of a sample changes nothing', async () => {
  const { devices, findings } = await reportOn('../rebuilt/pmon-header-mid-sample.log.gz');
  expect([devices[0].samples, findings]).toEqual([300, []]);
});
