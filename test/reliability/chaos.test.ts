import { expect, test } from 'vitest';
import { startNode } from '../live/support.js';

test('a short round of chaos gives no crash, no hang and no invented value', async () => {
  const { code, stdout, stderr } = await startNode(['test/reliability/chaos.js', '1000', '1']).ended;
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  const { resets, reloads, shutdowns, ...counts } = JSON.parse(stdout);
  for (const count of Object.values(counts)) expect(count).toBeGreaterThan(10);
  expect(Math.min(resets, reloads, shutdowns)).toBeGreaterThan(0);
});
