import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

const INPUTS = 600;

test('every damaged log gives sound batches or a GpuscopeError, in bounded time and memory', async () => {
  const worker = fileURLToPath(new URL('fuzz-worker.ts', import.meta.url));
  const flags = ['--max-old-space-size=128', '--import', 'tsx'];
  const { stdout } = await promisify(execFile)(process.execPath, [...flags, worker, '1', String(INPUTS)], {
    timeout: 110_000,
  });
  const { read, refused } = JSON.parse(stdout);
  expect(read + refused).toBe(INPUTS);
  expect(Math.min(read, refused)).toBeGreaterThan(INPUTS / 50);
});
