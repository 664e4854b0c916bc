import { spawnSync } from 'node:child_process';
import { copyFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeModels } from './models/index.js';

const FOLDER = import.meta.dirname;
const LOCK_FILE = join(FOLDER, 'package-lock.json');
/** Copied last, so it marks a whole installation, and says of what. */
const INSTALLED_LOCK_FILE = join(FOLDER, 'node_modules/.installed-lock.json');

export const MODELS_FOLDER = join(FOLDER, 'node_modules/.cache/models');

export function areNodeFrameworksInstalled(): boolean {
  return existsSync(INSTALLED_LOCK_FILE) && readFileSync(INSTALLED_LOCK_FILE).equals(readFileSync(LOCK_FILE));
}

/** Installs the packages unless they are there, and makes the models. */
export function installNodeFrameworks(): void {
  if (!areNodeFrameworksInstalled()) {
    console.error(`Installing the Node frameworks into ${FOLDER}`);
    // Their scripts download more binaries, and the optional packages are for other platforms and back ends.
    // The lock file lacks some of those, so `npm ci` would refuse it. This follows it too, and leaves it as it is.
    const args = ['install', '--no-save', '--ignore-scripts', '--omit=optional'];
    const { error, status, stderr } = spawnSync('npm', args, { cwd: FOLDER, encoding: 'utf8' });
    if (status !== 0) {
      const needs = 'They need Linux x64, npm and 2 GB of disk space.';
      throw new Error(`Could not install the Node frameworks. ${needs}\n${error?.message ?? stderr}`);
    }
    copyFileSync(LOCK_FILE, INSTALLED_LOCK_FILE);
  }
  writeModels(MODELS_FOLDER);
}
