import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { toPprof } from '../../lib/index.js';
import { fetchFromConda, USER_CACHE } from '../../scripts/conda.js';
import { scratchFolder } from '../live/support.js';
import { agentRun } from './allocations.js';

test('go tool pprof opens a profile without complaint, and finds its lines and labels', async () => {
  // Later releases compile pprof on first use, which takes minutes.
  const go = join(fetchFromConda('go-1.23', 'go-nocgo=1.23', { cache: USER_CACHE }), 'bin/go');
  const path = join(scratchFolder(), 'gpu.pb.gz');
  writeFileSync(path, await toPprof(agentRun()));
  const pprof = (...flags: string[]) => {
    const env = { ...process.env, GOTOOLCHAIN: 'local' };
    const { status, stdout, stderr } = spawnSync(go, ['tool', 'pprof', '-unit=MB', ...flags, path], {
      encoding: 'utf8',
      env,
    });
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    return stdout;
  };
  const top = pprof('-top', '-lines');
  expect(top).toMatch(/Type: inuse_space\n[^]* of 3968MB total\n/);
  expect(top).toMatch(/\n +1920MB .* evaluate \/work\/train\.py:41\n/);
  expect(pprof('-top', '-sample_index=peak_space')).toMatch(/ of 4992MB total\n[^]*\n +1024MB .* forward\n/);
  expect(pprof('-tags', '-sample_index=grown_space')).toContain('evaluate.outputs, a list of 60 tensors');
}, 900_000);
