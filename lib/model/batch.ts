import type { AllocationRecord } from './allocations.js';
import type { DeviceInfo, ProcessSample, RecoveryAction, Status } from './device.js';
import type { Maybe, Metric } from './metrics.js';
import type { Note } from './note.js';
import type { OomExplanation } from './oom.js';

/** The reason in `unavailable` for a column that a log does not have. */
export const NOT_IN_LOG = 'not in the log';

/** One card's columns. A metric that the source lacks has no column; an unknown value is NaN. */
export interface BatchDevice extends DeviceInfo, Partial<Record<Metric, Float64Array>> {
  /** At the end of the batch. Changes are in `Batch.events`. */
  status: Status;
  /** At the end of the batch, and only while one is needed. */
  recoveryAction?: RecoveryAction;
  /** Why a field is missing or NaN, by field name. */
  unavailable: Record<string, string>;
  /** How often a column that is carried forward between reads is really read. */
  readEveryMs: Partial<Record<Metric, number>>;
}

/** A card's whole process list: first, on each change and on each heartbeat. Null when the read failed. */
export interface ProcessList {
  timeMs: number;
  device: number;
  list: ProcessSample[] | null;
  /** What the card held besides, at that moment. Only a live source knows it, and not while memory moves. */
  unlistedBytes?: number;
}

/** The row of this time was read for an edge. The card's list was out of date, and the budget allowed no other. */
export interface SkippedList {
  timeMs: number;
  device: number;
}

/**
 * Something that happened to a card, or to all of them when `device` is null. `value` is the new status,
 * the Xid number, the count of new uncorrected ECC errors, or a gap's length in milliseconds.
 * A gap's `timeMs` is that of the row that ends it: nothing is known about the `value` ms before.
 */
export interface DeviceEvent {
  timeMs: number;
  device: Maybe;
  kind: 'status' | 'xid' | 'ecc' | 'gap';
  value: number | string;
}

/**
 * Something that the job said about itself.
 *
 * A phase whose `value` is null lasts until the next such phase of the same `pid`; an empty name just ends
 * it. A phase with a positive `value` lasts until a mark with that value negated, so those may overlap.
 * A step's `value` is its number, when given.
 */
export interface Mark {
  timeMs: number;
  kind: 'phase' | 'step' | 'counter';
  name: string;
  value: Maybe;
  device: Maybe;
  pid: Maybe;
  /** Which of a process's allocators a counter is about, where it has several. */
  allocator?: string | null;
}

/** How gpuscope came to measure a job. */
export interface JobStart {
  /** It started the job after the first reading, so nothing in that reading is the job's. */
  spawned: boolean;
  /** How many of the machine's cards were left out of `devices`. */
  unwatchedCards: number;
  /** It asked agents to attach to the job. */
  agent?: boolean;
  /** The batch size that the job is said to run with. */
  batchSize?: number;
}

/** How a job ended. */
export interface JobEnd {
  startMs: number;
  endMs: number;
  /** 128 plus the signal's number where one killed it. Null for a function, and so is `signal`. */
  exitCode: Maybe;
  signal: string | null;
  /** What its error says, if it died of running out of memory. A report adds what the cards showed. */
  oom: OomExplanation | null;
  /** Its descendants that were still on a card a moment later. */
  orphans: (ProcessSample & { device: number })[];
}

/**
 * A stretch of readings, in columns. Every source yields these, and everything else consumes them.
 *
 * Each array is in time order, and nothing is earlier than anything in the batch before. At equal times the
 * order is events, the row, process lists, allocations, marks. A batch may have no rows. A card may first appear, or gain
 * a column or a fact, in a later batch: match cards by `index`.
 */
export interface Batch {
  /** Unix time of each row. Every column has this length, and none is reused. */
  timeMs: Float64Array;
  devices: BatchDevice[];
  processes: ProcessList[];
  skippedLists?: SkippedList[];
  events: DeviceEvent[];
  marks: Mark[];
  /** What agents saw inside the job. */
  allocations?: AllocationRecord[];
  /** The job being profiled, as known so far; empty when unknown. A PID is here no later than in a list. */
  subjectPids: number[];
  /** Ticks taken, then lost to a full buffer, since the batch before. */
  dropped: number;
  /** Warnings that are new in this batch. */
  warnings: Note[];
  simulated: boolean;
  /** In the first and the last batch of a `run` or a `profile`. */
  jobStart?: JobStart;
  jobEnd?: JobEnd;
}

/** The batch with more records, which must be no earlier than the batch before. */
export function withAllocations(batch: Batch, records: readonly AllocationRecord[]): Batch {
  if (records.length === 0) return batch;
  const allocations = [...(batch.allocations ?? []), ...records].sort((a, b) => a.timeMs - b.timeMs);
  return { ...batch, allocations };
}

/** A batch with no readings, for what is known only once they have stopped. */
export function closingBatch(simulated: boolean, warnings: Note[], jobEnd?: JobEnd): Batch {
  const nothing = { devices: [], processes: [], events: [], marks: [], subjectPids: [], dropped: 0 };
  return { timeMs: new Float64Array(), ...nothing, warnings, simulated, ...(jobEnd && { jobEnd }) };
}
