import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { fetchFromConda } from '../../scripts/conda.js';

test('an installation says what it lacks: disk space, or micromamba', () => {
  const cache = mkdtempSync(join(tmpdir(), 'gpuscope-cache-'));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(cache, { recursive: true });
  });
  vi.stubEnv('PATH', cache);
  expect(() => fetchFromConda('a', 'pytorch', { cache, neededBytes: 2 ** 60 })).toThrow(
    /needs .* GiB of disk space/,
  );
  expect(() => fetchFromConda('a', 'pytorch', { cache })).toThrow(/needs micromamba on the PATH/);
});
