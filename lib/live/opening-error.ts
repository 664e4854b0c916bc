import { GpuscopeError } from '../model/errors.js';
import type { RawOpening } from './addon-types.js';
import { isWindowsDriver } from './card-listing.js';
import {
  BLOCKED,
  DRIVER_NOT_LOADED,
  LIBRARY_NOT_FOUND,
  NO_GPU,
  NO_PERMISSION,
  NOT_READ,
  reasonFor,
  VERSION_MISMATCH,
} from './reasons.js';

function noLibrary(loadErrors: string[], named: boolean): GpuscopeError {
  const relevant = loadErrors.filter((error) => named || !/No such file|not found$/.test(error));
  const detail = relevant.length > 0 ? ` (${relevant.join('; ')})` : '';
  let cure =
    'Install the NVIDIA driver; in a container, start it with `--gpus all`. If NVML is in an unusual place, name it in GPUSCOPE_NVML.';
  if (named) cure = "Point `library` or GPUSCOPE_NVML at the driver's own library, or leave both out.";
  else if (detail.includes('stub')) cure = `Take CUDA's stubs folder off LD_LIBRARY_PATH. ${cure}`;
  return new GpuscopeError('NO_DRIVER', `No NVIDIA driver library could be loaded${detail}. ${cure}`);
}

function driverCure(): string {
  return isWindowsDriver()
    ? "Install or update NVIDIA's driver for Windows, and check that nvidia-smi works. WSL uses that one, through /usr/lib/wsl/lib: install no Linux driver there."
    : 'Install or load it (`sudo modprobe nvidia`), and check that nvidia-smi works; in a container, start it with `--gpus all`.';
}

/** Explains an opening that failed. `named` says that the user chose the library. */
export function openingError({ code, loadErrors, path }: RawOpening, named: boolean): GpuscopeError {
  switch (code) {
    case NOT_READ:
      return noLibrary(loadErrors, named);
    case DRIVER_NOT_LOADED:
    case LIBRARY_NOT_FOUND:
    case NO_GPU:
      return new GpuscopeError(
        'NO_DRIVER',
        `${path} loaded, but no NVIDIA driver is running. ${driverCure()}`,
      );
    case VERSION_MISMATCH:
      return new GpuscopeError(
        'DRIVER_MISMATCH',
        `${path} and the running NVIDIA driver have different versions, as after an upgrade. Reboot, or reload the nvidia kernel module.`,
      );
    case NO_PERMISSION:
    case BLOCKED:
      return new GpuscopeError(
        'NO_PERMISSION',
        'This user may not use the NVIDIA driver. Grant access to /dev/nvidia* (often through the video group), or ask the scheduler or container runtime for a GPU.',
      );
    default:
      return new GpuscopeError(
        'DRIVER_ERROR',
        `NVML could not start: ${reasonFor(code)}. Check nvidia-smi and the kernel log. A container that has lost access to its cards must be recreated.`,
      );
  }
}
