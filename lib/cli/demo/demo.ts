import type { Machine, Scenario } from '../../testing/index.js';

/** A problem, simulated. Nothing in it reaches the detectors except through NVML. */
export interface Demo {
  name: string;
  /** For the list of scenarios. */
  title: string;
  /** What the job's owner knows, and asks. */
  story: string;
  durationMs: number;
  machine: Scenario;
  /** Starts the workload, once the baseline has been read. */
  begin?: (machine: Machine) => void;
  /** The job, where its owner would have named it. */
  pids?: number[];
  /** The error that the job dies of, at the end. */
  failure?: { text: string; batchSize?: number };
}
