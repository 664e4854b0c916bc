import type { FitResult } from '../../model/fit.js';
import type { FitOptions } from './options.js';

/**
 * Finds the largest size at which a program runs, by running it with each `{}` in its arguments replaced. Rejects with
 * `JOB_FAILED` if it fails of anything but a lack of GPU memory.
 */
export async function fit(
  command: string,
  args: readonly string[],
  options: FitOptions = {},
): Promise<FitResult> {
  // Loaded on first use, like `run`.
  return (await import('./find-size.js')).findSize(command, args, options);
}
