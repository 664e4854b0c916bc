import { expect, test } from 'vitest';
import { analyze, checkGates, compare, toText } from '../../lib/index.js';

test('a stored version 1 report can still be printed, compared and gated', async () => {
  const report = await analyze('test/fixtures/version-1.report.json');
  expect(report.devices[0]).toMatchObject({ index: 0, peakMemoryBytes: 3 * 2 ** 30 });
  expect(toText(report)).toMatch(/^Device fault[^]*Xid 79/);
  expect(compare(report, report).devices[0].peakMemoryBytes).toMatchObject({
    before: 3 * 2 ** 30,
    after: 3 * 2 ** 30,
  });
  expect(checkGates(report, { failOn: ['device-fault'] })).toHaveLength(3);
});
