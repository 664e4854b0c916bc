import { join } from 'node:path';
import { fetchFromConda, USER_CACHE } from '../../../scripts/conda.js';

/** Other frameworks and older releases, from conda-forge. Together they take about 20 GiB, so CI leaves them out. */
const RELEASES = {
  'pytorch-2.3': ['pytorch=2.3.1=cuda120*', 'python=3.10', 'numpy<2'],
  'pytorch-1.11': ['pytorch=1.11.0=cuda112*', 'python=3.8', 'mkl<2024.1', 'numpy'],
  'python-2.7': ['python=2.7'],
  'python-3.6': ['python=3.6'],
  cupy: ['cupy-core', 'cuda-version=12.9', 'cuda-cudart', 'python=3.12'],
  jax: ['jax', 'jaxlib=*=cpu*', 'python=3.12'],
  tensorflow: ['tensorflow=*=cpu*', 'python=3.12'],
};

/** Installs one unless it is there, and gives its Python. */
export function installRelease(name: keyof typeof RELEASES): string {
  const prefix = fetchFromConda(name, RELEASES[name], {
    cache: USER_CACHE,
    env: { CONDA_OVERRIDE_CUDA: '12.9' },
  });
  return join(prefix, 'bin/python');
}
