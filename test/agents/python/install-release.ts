import { join } from 'node:path';
import { fetchFromConda, USER_CACHE } from '../../../scripts/conda.js';

/** Other frameworks and older releases, from conda-forge. Together they take about 20 GiB, so CI leaves them out. */
const RELEASES = {
  'pytorch-2.3': ['pytorch=2.3.1=cuda120*', 'python=3.10', 'numpy<2'],
  'python-2.7': ['python=2.7'],
  'python-3.6': ['python=3.6'],
  // Later releases link CUDA's runtime statically, where the stand-in cannot replace it.
  cupy: ['cupy=12', 'cudatoolkit=11.8', 'python=3.10', 'numpy<2'],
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
