import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { replay } from '../../lib/files/replay.js';
import { MIB } from '../../lib/model/units.js';
import { analyze } from '../../lib/profiler/read.js';
import { gather } from '../logs/read.js';

const FOLDER = new URL('../../../shared/logs/', import.meta.url);
const manifest = JSON.parse(readFileSync(new URL('manifest.json', FOLDER), 'utf8'));

/** Where the manifest leaves out readings that the file holds: how many rows. */
const UNCOUNTED_ROWS = {
  // The table before the CSV is a reading of the same card, at 0%.
  'v100-eeg-training.csv': 1,
};

/** The manifest's means are of rows, and a report's are over time. They part where the interval is uneven. */
const UNEVEN = ['h800-gemm-sweep.csv', '8gpu-server-cron.log'];

/** Each value holds until the next sample. */
function meanOverTime(values, timesMs) {
  const spans = values.map((value, row) =>
    value >= 0 ? (timesMs[row + 1] ?? timesMs[row]) - timesMs[row] : 0,
  );
  return sum(spans.map((spanMs, row) => spanMs && spanMs * values[row])) / sum(spans);
}

function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

test('the manifest lists 40 logs', () => {
  expect(manifest).toHaveLength(40);
});

test.each(manifest.map((entry) => [entry.file, entry]))('%s', async (file, entry) => {
  const source = new URL(file, FOLDER);
  const options = {
    columns: entry.columns,
    intervalMs: entry.hasTimestamps ? undefined : (entry.intervalMs ?? undefined),
  };
  const { cards, offsetsMs } = await gather(replay(source, options));
  const report = await analyze(source, options);
  const uncounted = UNCOUNTED_ROWS[file] ?? 0;

  expect(report.devices).toHaveLength(entry.gpus);
  const rows = Object.values(cards).map((card) => {
    return offsetsMs.filter(
      (_, row) => card.memoryUsedBytes?.[row] >= 0 || card.utilizationPercent?.[row] >= 0,
    ).length;
  });
  expect(sum(rows)).toBe(entry.rows + uncounted);
  if (entry.durationS !== null) expect(Math.abs(report.durationMs / 1000 - entry.durationS)).toBeLessThan(1);

  for (const { index, peakMemoryBytes, meanUtilizationPercent } of report.devices) {
    expect(peakMemoryBytes).toBe(entry.peakMemoryMiB && entry.peakMemoryMiB[index] * MIB);
    if (!entry.meanUtil) {
      expect(meanUtilizationPercent).toBeNull();
      continue;
    }
    const known = cards[index].utilizationPercent.slice(uncounted).filter((value) => value >= 0);
    expect(Math.abs(sum(known) / known.length - entry.meanUtil[index])).toBeLessThan(0.0051);
    const expected = UNEVEN.includes(file)
      ? meanOverTime(cards[index].utilizationPercent, offsetsMs)
      : entry.meanUtil[index];
    // Over time, a row at the edge has no weight, which shows in a short log.
    expect(Math.abs(meanUtilizationPercent - expected)).toBeLessThan(1 + 100 / known.length);
  }
});
