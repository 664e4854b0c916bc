import type { FindingCode } from '../../model/finding.js';
import type { RunOptions, RunResult } from './options.js';

/**
 * Runs a program, with no shell, and profiles it with all its descendants. It rejects only before the program has
 * started: after that, any trouble of gpuscope's own, even a missing driver, is a warning in the report.
 */
export async function run<Code extends string = FindingCode>(
  command: string,
  args: readonly string[] = [],
  options: RunOptions<Code> = {},
): Promise<RunResult<Code | FindingCode>> {
  // Loaded on first use, with Node's modules for child processes.
  return (await import('./run-job.js')).runJob(command, args, options);
}
