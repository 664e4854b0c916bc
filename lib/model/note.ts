/** A remark on the data: a warning, a disturbance, or something left undecided. */
export interface Note {
  code: string;
  message: string;
  devices: number[];
  pids: number[];
  /** What would settle it, in each framework that may apply. */
  advice?: string[];
}

export function note(code: string, message: string, devices: number[] = [], pids: number[] = []): Note {
  return { code, message, devices, pids };
}

/** Warns that the driver lists only this container's processes, so unlisted memory proves nothing. */
export const PIDS_HIDDEN = 'pids-hidden';

/** Warns that listed PIDs are the host's, so the job cannot be told from strangers. */
export const PIDS_FOREIGN = 'pids-foreign';

/** Warns that power readings were left out, because the card cannot have drawn them. */
export const IMPOSSIBLE_POWER_READ = 'power-impossible';

/** Warns that a recording stops before its closing line, or in the middle of a line. */
export const RECORDING_CUT = 'recording-cut';

/** Warns that a log was not read to its end: its gzip data is cut or damaged, or the reading was aborted. */
export const LOG_CUT = 'truncated';

/** Warns that a training log holds an out-of-memory error, which its samples do not show. */
export const LOG_RAN_OUT = 'log-out-of-memory';

/** Warns that the readings are those that a script printed, at points of its own choosing. */
export const VALUES_PRINTED = 'values-printed';

/** Warns that a log has no clock and no stated interval, so rates and durations rest on a guess. */
export const INTERVAL_ASSUMED = 'interval-assumed';
export const ASSUMED_INTERVAL_MS = 1000;

/** Warns that a stream was read too late, and lost some lists, events or marks. */
export const BUFFER_FULL = 'buffer-full';

/** Warns that a profile's detectors were shared and had not finished, so that they clear nothing. */
export const ANALYSIS_SHARED = 'analysis-shared';

/** Warns that sampling stopped before the job did. */
export const ENDED_EARLY = 'ended-early';

/** Warns that the job, or its end, could not be measured at all. */
export const NOT_MEASURED = 'not-measured';

/** Warns that gpuscope ended the job, at its time limit or on an abort. */
export const JOB_STOPPED = 'job-stopped';

/** Warns that a card's energy may be out by over a fifth. */
export const ENERGY_UNCERTAIN = 'energy-uncertain';

/** Warns that a phase or a run was too short for its power and energy to be exact. */
export const SHORT_WINDOW = 'short-window';

/** Warns that a run's recording is not whole. */
export const RECORDING_FAILED = 'recording-failed';

/** Warns that the data is a PyTorch snapshot, which shows one allocator and nothing else of a job. */
export const SNAPSHOT = 'snapshot';

/** Warns that a snapshot's history holds an out-of-memory error. */
export const SNAPSHOT_RAN_OUT = 'snapshot-out-of-memory';

/** Every warning that part of the run is unknown, so that no gate can pass. */
export const INCOMPLETE_DATA_CODES: readonly string[] = [
  ENDED_EARLY,
  NOT_MEASURED,
  RECORDING_CUT,
  LOG_CUT,
  LOG_RAN_OUT,
  SNAPSHOT,
];
