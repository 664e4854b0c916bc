import { Registry } from 'prom-client';
import { expect, it, onTestFinished } from 'vitest';
import { MOST_ALLOCATORS } from '../../lib/analysis/state/allocators.js';
import { GIB, MIB } from '../../lib/model/units.js';
import { registerMetrics } from '../../lib/output/prometheus/index.js';
import { agentRun, said } from '../output/allocations.js';
import { batch, card, START_MS } from '../output/fixtures.js';
import { parse, sourceOf } from './scrape.js';

/** The allocators' series, once these batches are in. */
async function seriesAfter(batches) {
  const registry = new Registry();
  onTestFinished(registerMetrics(sourceOf(batches), registry, { findings: false }).stop);
  const ticks = batches.reduce((sum, { timeMs }) => sum + timeMs.length, 0);
  await expect.poll(() => registry.metrics()).toMatch(RegExp(`gpuscope_samples_total\\S* ${ticks}\n`));
  return parse(await registry.metrics()).filter(({ name }) => name.startsWith('gpuscope_allocator_'));
}

const rowsAt = (offsetsMs, fields = {}) =>
  batch(offsetsMs, [card(0, { memoryUsedBytes: offsetsMs.map(() => GIB) })], fields);

it('gives live and reserved bytes by card, process and allocator, and no card or pool where there is none', async () => {
  const onCpu = said(61_000, { usage: { liveBytes: MIB } }, { allocator: 'tfjs', device: null });
  const series = await seriesAfter([...agentRun(), rowsAt([61_000], { allocations: [onCpu] })]);
  expect(
    series.map(({ name, labels, value }) => [name, labels.gpu, labels.pid, labels.allocator, value]),
  ).toEqual([
    ['gpuscope_allocator_live_bytes', '0', '41', 'pytorch', 3968 * MIB],
    ['gpuscope_allocator_live_bytes', undefined, '41', 'tfjs', MIB],
    ['gpuscope_allocator_reserved_bytes', '0', '41', 'pytorch', 5 * GIB],
  ]);
});

it('ends a series when its process leaves the card, or its agent falls silent', async () => {
  const processes = [{ timeMs: START_MS + 61_000, device: 0, list: [] }];
  expect(await seriesAfter([...agentRun(), rowsAt([61_000, 62_000, 63_000])])).toHaveLength(2);
  expect(await seriesAfter([...agentRun(), rowsAt([61_000, 62_000, 63_000], { processes })])).toEqual([]);
  expect(await seriesAfter([...agentRun(), rowsAt([80_000])])).toEqual([]);
});

it('keeps a bounded number of series', async () => {
  const allocations = Array.from({ length: 1000 }, (_, pid) => said(0, { usage: { liveBytes: 1 } }, { pid }));
  expect(await seriesAfter([rowsAt([0], { allocations })])).toHaveLength(MOST_ALLOCATORS);
});
