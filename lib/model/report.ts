import type { AllocationsReport } from './allocations.js';
import type { Coverage } from './coverage.js';
import type { DeviceInfo } from './device.js';
import type { Finding, FindingCode } from './finding.js';
import type { Maybe } from './metrics.js';
import type { Note } from './note.js';
import type { OomExplanation } from './oom.js';

export const REPORT_FORMAT_VERSION = 1;

/** Memory over a stretch of time. Peaks are sampled: a spike between two readings is missed. */
export interface MemoryUsage {
  peakMemoryBytes: Maybe;
  baselineMemoryBytes: Maybe;
  peakAboveBaselineBytes: Maybe;
  /** The end, less the baseline. */
  retainedBytes: Maybe;
}

/**
 * Why figures do not come from the driver's process lists alone. `inferred` ones follow the card's memory, which the
 * job had to itself. `unknown` ones are null: memory changed on a shared card, and no list said whose it was.
 */
export type MemoryBasis = 'inferred' | 'unknown';

/** A whole card over a stretch of time. Means are time-weighted. */
export interface Usage extends MemoryUsage {
  /** The job's processes together; null when the job or its memory is unknown. */
  subject: MemoryUsage | null;
  subjectBasis?: MemoryBasis;
  meanUtilizationPercent: Maybe;
  meanPowerWatts: Maybe;
  peakPowerWatts: Maybe;
  energyJoules: Maybe;
  energySource: 'counter' | 'integrated' | null;
}

export interface DeviceReport extends DeviceInfo, Usage {
  samples: number;
}

export interface ProcessReport extends MemoryUsage {
  pid: number;
  name: string | null;
  device: number;
  /** Whether it belongs to the job. */
  subject: boolean;
  basis?: MemoryBasis;
  /** Only on Windows: the most that it had in system memory. */
  peakSpilledBytes?: number;
  samples: number;
}

/** Whether any of these PIDs is listed as the job's. */
export function includesJob(processes: readonly ProcessReport[], pids: readonly number[]): boolean {
  return processes.some(({ subject, pid }) => subject && pids.includes(pid));
}

export interface PhaseReport {
  name: string;
  startMs: number;
  durationMs: number;
  devices: (Usage & { index: number })[];
}

/** One of the job's own values, over the whole run. */
export interface CounterReport {
  name: string;
  pid: Maybe;
  device: Maybe;
  allocator: string | null;
  samples: number;
  first: number;
  last: number;
  min: number;
  max: number;
}

/** What the job did, and how it ended. */
export interface JobReport {
  /** 128 plus the signal's number where one killed it. Null unless it was a command, and its end was seen. */
  exitCode: Maybe;
  signal: string | null;
  /** Those that agents found in it. */
  frameworks: string[];
  /** Those of the process that marked most or, where none did, of the one whose agent counted most. */
  steps: Maybe;
  /** The share of its time that it spent waiting for a data loader, in the process that waited most. */
  dataWaitPercent: Maybe;
  /** The batch size that it ran with, as given. */
  batchSize: Maybe;
  /** The largest batch that is predicted to fit. It needs `batchSize`, and an agent that traces a step. */
  largestBatchSize: Maybe;
  /** Under DataParallel, the `gpu0_bsz` that balances a batch of `batchSize`. */
  gpu0BatchSize: Maybe;
}

/** Everything that is known about a run. Plain JSON. */
export interface Report<Own extends string = FindingCode> {
  formatVersion: number;
  simulated: boolean;
  startMs: number;
  durationMs: number;
  devices: DeviceReport[];
  processes: ProcessReport[];
  phases: PhaseReport[];
  counters: CounterReport[];
  /** Null when the data says nothing of a job. */
  job: JobReport | null;
  /** Null when no agent saw inside the job. */
  allocations: AllocationsReport | null;
  /** The most severe first. */
  findings: Finding<Own>[];
  /** Set when the job died of running out of memory. */
  oom: OomExplanation | null;
  /** What the data could not settle, by finding code, with what to measure. */
  undecided: Note[];
  /** What each detector was able to judge, which is all that gates read. */
  coverage: Coverage;
  /** Why a benchmark run was not clean. */
  disturbances: Note[];
  /** Skipped lines, assumptions and dropped ticks. */
  warnings: Note[];
}
