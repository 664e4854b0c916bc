import type { Machine, Scenario } from '../../testing/index.js';
import type { LiveSites } from './agent.js';

export interface Failure {
  text: string;
  batchSize?: number;
}

/** A problem, simulated. Nothing in it reaches the detectors except through NVML, or as an agent's readings. */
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
  /** What an agent would see inside its processes. */
  live?: LiveSites;
  /** The job, where its owner would have named it. */
  pids?: number[];
  /** The error that the job dies of, at the end. */
  failure?: Failure;
}
