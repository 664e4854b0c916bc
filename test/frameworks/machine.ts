import type { Job } from './job.js';

/** Cards that are ready for one job. */
export interface PreparedMachine {
  /** Leads the job and gpuscope to those cards. */
  env: Record<string, string>;
  close: () => Promise<void>;
}

/** Provides a job's `hardware`: by simulating it, or from real cards. */
export type PrepareMachine = (job: Job) => PreparedMachine | Promise<PreparedMachine>;

export const DEFAULT_MEMORY_BYTES = 8 * 2 ** 30;
