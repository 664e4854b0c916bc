import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { addUserPrograms, itWorksIn, TSC_7 } from './installed.js';
import { run, Scratch } from './projects.js';

const scratch = new Scratch();
const compilerLog = join(scratch.path, 'compiler.log');
let project: string;

beforeAll(() => {
  const repository = scratch.copyOfCheckout('repository');
  const git = (...args: string[]) =>
    run(repository, ['git', '-c', 'user.name=test', '-c', 'user.email=', ...args]);
  git('init');
  git('add', '.');
  git('commit', '--no-gpg-sign', '--message', 'The working tree');

  // Unoptimised, which takes half the time: the checkout's own build has tried the real flags.
  const CXX = join(scratch.path, 'logging-compiler');
  writeFileSync(CXX, `#!/bin/sh\necho "$*" >> "${compilerLog}"\nexec c++ "$@" -O0\n`, { mode: 0o755 });
  project = scratch.project('project', [`git+${pathToFileURL(repository)}`], { CXX }).path;
  addUserPrograms(project);
}, 900_000);
afterAll(() => scratch.remove());

describe('installed from a git URL', () => {
  it('compiles once', () => {
    expect(readFileSync(compilerLog, 'utf8').match(/addon_unity\.cpp/g)).toHaveLength(1);
  });

  itWorksIn(() => project, TSC_7);
});
