import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { METRICS } from '../../lib/model/metrics.js';
import { printable } from '../../lib/model/printable.js';
import { analyze } from '../../lib/profiler/read.js';
import { toCsv, toHtml, toTrace } from '../../lib/profiler/exports.js';
import { AWKWARD_NAME, batch, card } from './fixtures.js';
import { leakingRun } from './runs.js';

const folder = mkdtempSync(join(tmpdir(), 'gpuscope-exports-'));
afterAll(() => rmSync(folder, { recursive: true }));

async function* streamOf(batches) {
  yield* batches;
}

function saved(name: string, text: string): string {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

it('writes CSV that analyze reads back to the same figures, awkward names and gaps included', async () => {
  const csv = await toCsv(streamOf(leakingRun(AWKWARD_NAME)));
  const path = saved('run.csv', csv);
  const [original, readBack] = [
    await analyze(streamOf(leakingRun(printable(AWKWARD_NAME)))),
    await analyze(path),
  ];
  expect(readBack.devices).toEqual(original.devices);
  expect(readBack).toMatchObject({
    simulated: true,
    startMs: original.startMs,
    durationMs: original.durationMs,
    warnings: [{ code: 'energy-uncertain', devices: [1] }],
  });
  expect(await toCsv(path)).toBe(csv);
});

it('reads back every metric, and ticks less than a millisecond apart', async () => {
  const columns = Object.fromEntries(METRICS.map((metric) => [metric, [1, 2, NaN, 4, 8]]));
  const csv = await toCsv(
    streamOf([batch([0, 0.1, 0.2037, 0.3, 0.4], [card(2, { ...columns, uuid: 'GPU-a' })])]),
  );
  expect(await toCsv(saved('fast.csv', csv))).toBe(csv);
});

it('makes a page and a trace of a file, naming the file but not its folder', async () => {
  const path = saved('night & day.csv', await toCsv(streamOf(leakingRun())));
  const html = await toHtml(path);
  expect(html).toContain('night &#38; day.csv');
  expect(html).not.toContain(folder);
  expect(JSON.parse(await toTrace(path)).traceEvents).toContainEqual(
    expect.objectContaining({ ph: 'C', name: 'Memory used' }),
  );
});

it.each([toHtml, toTrace, toCsv])('$name rejects bad options and missing files', async (convert) => {
  await expect(convert('run.csv', { colums: [] })).rejects.toThrow('has no option "colums"');
  await expect(convert(join(folder, 'missing.csv'))).rejects.toMatchObject({ code: 'BAD_INPUT' });
});
