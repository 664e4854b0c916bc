import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { CACHE } from '../../../scripts/conda.js';

const SOURCES = import.meta.dirname;
const FLAGS = ['-std=c++17', '-O1', '-Wall', '-Wextra', '-shared', '-fPIC', '-fvisibility=hidden'];

/** Compiles every source in this folder, unless that is done, and gives the path of the library. */
export function buildStandin(): string {
  const paths = readdirSync(SOURCES).map((name) => join(SOURCES, name));
  const hash = paths.reduce((sum, path) => sum.update(readFileSync(path)), createHash('sha256'));
  const folder = join(CACHE, 'standin', hash.digest('hex').slice(0, 16));
  const library = join(folder, 'libcuda.so.1');
  // PyTorch opens NVML by this name. The link is made last, so it also marks a finished build.
  const nvml = join(folder, 'libnvidia-ml.so.1');
  if (existsSync(nvml)) return library;

  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const sources = paths.filter((path) => path.endsWith('.cpp'));
  const output = ['-Wl,-soname,libcuda.so.1', '-o', library, '-ldl', '-pthread'];
  execFileSync(process.env.CXX ?? 'c++', [...FLAGS, ...sources, ...output], { stdio: 'inherit' });
  // llama.cpp's CUDA build links to these, and its package does not bring them.
  for (const name of ['libcudart.so.13', 'libcublas.so.13']) symlinkSync('libcuda.so.1', join(folder, name));
  symlinkSync('libcuda.so.1', nvml);
  return library;
}
