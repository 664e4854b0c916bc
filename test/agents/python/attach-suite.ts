import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { runBare, runWithAgent } from './with-agent.js';

export function folderWith(files: Record<string, string>): string {
  const folder = mkdtempSync(join(tmpdir(), 'gpuscope-job-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

const SURROUNDINGS = `
import sys
print(sys.path)
print(getattr(sys.modules.get('sitecustomize'), '__file__', None))
sys.exit(3)`;

/** What must hold on any Python at all. */
export function describeHarmlessStart(install: () => string): void {
  test.each([
    ['no sitecustomize', {}],
    ['its own sitecustomize', { 'sitecustomize.py': "print('mine, as ' + __name__)" }],
    ['a sitecustomize that fails', { 'sitecustomize.py': '1 / 0' }],
    ['a sitecustomize that lacks a module', { 'sitecustomize.py': 'import no_such_module' }],
  ])(
    'a job with %s starts as it would alone',
    async (_, files) => {
      const [python, args, env] = [install(), ['-B', '-c', SURROUNDINGS], { PYTHONPATH: folderWith(files) }];
      const alone = await runBare(python, args, env);
      expect(alone.exitCode).toBe(3);
      expect(await runWithAgent(python, args, env)).toEqual({ ending: alone, messages: [] });
    },
    600_000,
  );

  test('a folder of the job that is named after a framework is left alone', async () => {
    const folder = folderWith({ 'torch/__init__.py': 'print("mine")' });
    const { ending, messages } = await runWithAgent(install(), ['-B', '-c', 'import torch'], {
      PYTHONPATH: folder,
    });
    expect({ ending, messages }).toEqual({
      ending: { exitCode: 0, stdout: 'mine\n', stderr: '' },
      messages: [],
    });
    expect(readdirSync(folder, { recursive: true })).toHaveLength(2);
  });
}
