import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { open, type OpenOptions } from '../../../lib/index.js';
import { scratchFolder } from '../../profiler/machines.js';

const ROOT = fileURLToPath(new URL('../../..', import.meta.url));

export const NO_DRIVER = join(ROOT, 'no-driver');

/** A monitor on a machine with no driver, which is closed when the test ends. */
export async function onLaptop(options: OpenOptions = {}) {
  const monitor = await open({ library: NO_DRIVER, optional: true, ...options });
  onTestFinished(() => monitor.close());
  return monitor;
}

/** The number of the line of a file that ends with a comment of this one word. */
export function lineOf(file: string, word: string): number {
  const lines = readFileSync(file, 'utf8').split('\n');
  return lines.findIndex((line) => line.endsWith(`// ${word}`)) + 1;
}

/** A user's project, with TensorFlow.js and gpuscope installed. */
export function project(files: Record<string, string>): string {
  const folder = scratchFolder();
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(join(ROOT, 'node_modules/@tensorflow'), join(folder, 'node_modules/@tensorflow'));
  symlinkSync(ROOT, join(folder, 'node_modules/gpuscope'));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text, { mode: 0o755 });
  return folder;
}

export const REQUIRE_TF = `const tf = require('@tensorflow/tfjs-core'); require('@tensorflow/tfjs-backend-cpu'); tf.enableProdMode();`;
export const IMPORT_TF = `import tf from '@tensorflow/tfjs-core'; import '@tensorflow/tfjs-backend-cpu'; tf.enableProdMode();`;
