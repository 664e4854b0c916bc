import { execFile } from 'node:child_process';
import { copyFileSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { nvidiaFile } from './nvidia.js';

const run = promisify(execFile);
const stub = () => nvidiaFile('lib/stubs/libnvidia-ml.so');

/** Puts the stub where the loader looks for the real library, as container images often do. */
function installed(place) {
  const folder = mkdtempSync(join(tmpdir(), 'gpuscope-check-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  place(stub(), join(folder, 'libnvidia-ml.so.1'));
  return { LD_LIBRARY_PATH: folder };
}

test('the stub does print a banner when it is initialised', async () => {
  const code = 'import ctypes, sys; ctypes.CDLL(sys.argv[1]).nvmlInit_v2()';
  expect((await run(nvidiaFile('bin/python'), ['-c', code, stub()])).stdout).toMatch(/stub/i);
});

test.each([
  ['named outright', () => ({ GPUSCOPE_NVML: stub() })],
  ['linked under the real name', () => installed(symlinkSync)],
  ['copied under the real name', () => installed(copyFileSync)],
])('with the CUDA stub %s, open rejects and prints nothing', async (_how, envOf) => {
  const code = `import { open } from 'gpuscope';
    await open().catch((error) => console.error(error.code, error.message));`;
  const { stdout, stderr } = await run(process.execPath, ['--input-type=module', '-e', code], {
    env: { ...process.env, GPUSCOPE_NVML: undefined, ...envOf() },
  });
  expect(stdout).toBe('');
  expect(stderr).toMatch(/^NO_DRIVER .*stub/s);
});
