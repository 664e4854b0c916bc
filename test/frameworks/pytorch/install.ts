import { join } from 'node:path';
import { fetchFromConda, USER_CACHE } from '../../../scripts/conda.js';

const NAME = 'pytorch-2.10.0-cuda129';

/** The Python that `installPyTorch` provides. */
export const PYTHON = join(USER_CACHE, NAME, 'bin/python');

/** Installs conda-forge's CUDA build of PyTorch outside the checkout, unless it is there. */
export function installPyTorch(): void {
  fetchFromConda(NAME, ['pytorch=2.10.0=cuda129*', 'python=3.13', 'numpy'], {
    cache: USER_CACHE,
    // The solver would otherwise refuse a CUDA build, on finding no driver.
    env: { CONDA_OVERRIDE_CUDA: '12.9' },
    neededBytes: 15 * 2 ** 30,
  });
}
