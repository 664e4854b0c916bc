import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { CLI, launch } from './jobs.js';
import { machineFor, scratchFolder } from './machines.js';

const SHELL = fileURLToPath(new URL('shell.py', import.meta.url));
/** The interpreter itself: a version manager's wrapper would change descriptors and signals. */
export const PYTHON = execFileSync('python3', ['-c', 'import sys; print(sys.executable)']).toString().trim();

export const STREAMS = [
  'files',
  'shared file',
  'appended file',
  'pipes',
  'shared pipe',
  'terminal',
  'terminal for errors',
  '/dev/null',
];

export const sh = (text: string) => ['sh', '-c', text];
export const python = (text: string) => [PYTHON, '-S', '-c', `import os, signal, sys, time\n${text}`];

/** See shell.py. */
export interface Trial {
  argv: string[];
  streams: string;
  steps?: (string | number)[][];
  earlier?: string;
}

async function inShell(request: Trial & { bare?: boolean }, env = {}) {
  const cwd = scratchFolder();
  const options = { cwd, env: { ...process.env, ...env } };
  const { code, stdout, stderr } = await launch(PYTHON, [SHELL, JSON.stringify(request)], options).done;
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return { cwd, seen: JSON.parse(stdout) };
}

export async function bare(trial: Trial) {
  return (await inShell({ ...trial, bare: true })).seen;
}

export async function wrapped(trial: Trial, env = {}) {
  const temporary = join(scratchFolder(), 'tmp');
  mkdirSync(temporary);
  const argv = [process.execPath, CLI, 'run', '--report', 'report.json', '--', ...trial.argv];
  const { cwd, seen } = await inShell({ ...trial, argv }, { ...machineFor().env, TMPDIR: temporary, ...env });
  return { cwd, temporary, seen, report: () => JSON.parse(readFileSync(join(cwd, 'report.json'), 'utf8')) };
}
