import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { CACHE } from '../../../scripts/conda.js';

const SOURCES = import.meta.dirname;
const FLAGS = ['-std=c++17', '-O1', '-Wall', '-Wextra', '-shared', '-fPIC', '-fvisibility=hidden'];
/** PyTorch opens NVML by the first. llama.cpp's CUDA build links to the others, and its package does not bring them. */
const OTHER_NAMES = ['libnvidia-ml.so.1', 'libcudart.so.13', 'libcublas.so.13'];

/** Compiles every source in this folder, unless that is done, and gives the path of the library. */
export function buildStandin(): string {
  const paths = readdirSync(SOURCES).map((name) => join(SOURCES, name));
  const hash = paths.reduce((sum, path) => sum.update(readFileSync(path)), createHash('sha256'));
  const folder = join(CACHE, 'standin', hash.digest('hex').slice(0, 16));
  const library = join(folder, 'libcuda.so.1');
  if (existsSync(folder)) return library;

  // Several checks may ask at once, so each builds apart, and the first to finish gives its folder the name.
  const draft = `${folder}.${process.pid}`;
  mkdirSync(draft, { recursive: true });
  try {
    const sources = paths.filter((path) => path.endsWith('.cpp'));
    const output = ['-Wl,-soname,libcuda.so.1', '-o', join(draft, 'libcuda.so.1'), '-ldl', '-pthread'];
    execFileSync(process.env.CXX ?? 'c++', [...FLAGS, ...sources, ...output], { stdio: 'inherit' });
    for (const name of OTHER_NAMES) symlinkSync('libcuda.so.1', join(draft, name));
    renameSync(draft, folder);
  } catch (error) {
    rmSync(draft, { recursive: true });
    if (!existsSync(folder)) throw error;
  }
  return library;
}
