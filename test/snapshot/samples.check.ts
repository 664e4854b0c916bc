import { expect, test } from 'vitest';
import { analyze } from '../../lib/index.js';

const FOLDER = '../shared/cases/files';

const total = (sites) => sites.reduce((sum, { liveBytes }) => sum + liveBytes, 0);

test('a published snapshot from Windows adds up, and most of it has no stack', async () => {
  const { allocations, findings, warnings } = await analyze(`${FOLDER}/snapshot-cs336.pickle`);
  const { ledgers, allocators, end, peak } = allocations;
  // The sums of its segments' total_size and allocated_size, as Python reads them.
  expect(ledgers).toMatchObject([{ usedBytes: 14_180_941_824, processes: [{ liveBytes: 1_377_753_600 }] }]);
  expect([total(end), total(peak)]).toEqual([1_377_753_600, allocators[0].peakLiveBytes]);
  expect(end[0]).toMatchObject({ frame: null });
  expect(Math.round((100 * end[0].liveBytes) / total(end))).toBe(76);
  expect(peak[0].frame.file).toMatch(/cs336_basics\\model\.py$/);
  // Its one pass leaves only the logits and the loss.
  expect(total(allocations.grown)).toBe(total(end) - end[0].liveBytes);
  expect(findings).toEqual([]);
  expect(warnings.map(({ code }) => code)).toEqual(['snapshot', 'snapshot-no-stacks']);
});

test('a synthetic snapshot is read, and its impossible history is warned of', async () => {
  const { allocations, warnings } = await analyze(`${FOLDER}/snapshot-mosaic.pickle`);
  expect(allocations.ledgers).toMatchObject([{ usedBytes: 262_144_000 }]);
  expect(warnings.map(({ code }) => code)).toContain('snapshot-inconsistent');
});
