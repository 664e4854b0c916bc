import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Where the archive keeps NVIDIA's bindings, from its root. */
export const PACKED_PYNVML = 'nvidia-ml-py/pynvml.py';

export const NVIDIA_PREFIX = resolve(process.env.GPUSCOPE_NVIDIA_PREFIX ?? join(ROOT, '.cache/nvidia'));

/** NVIDIA's single-file bindings: the archive's copy, else that of the conda prefix, else null. */
export function findPynvml() {
  const lib = join(NVIDIA_PREFIX, 'lib');
  const installed = existsSync(lib) ? readdirSync(lib).filter((name) => name.startsWith('python')) : [];
  const candidates = installed.map((name) => join(lib, name, 'site-packages/pynvml.py'));
  return [join(ROOT, PACKED_PYNVML), ...candidates].find((path) => existsSync(path)) ?? null;
}
