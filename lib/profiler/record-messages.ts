import type { FeedTuning } from '../live/batch-feed.js';
import type { SamplerHandle } from '../live/connection.js';
import type { ErrorCode } from '../model/errors.js';
import type { SamplingOptions } from '../model/sampling.js';

export interface RecordOrder {
  handle: SamplerHandle;
  path: string;
  overwrite: boolean;
  sampling: Omit<SamplingOptions, 'signal'>;
  tuning: FeedTuning;
  /** Set to 1 once the file is closed, for a thread that is exiting and can take no message. */
  closedFlag: Int32Array;
}

export type ToRecorder = { type: 'job'; pids: readonly number[] } | { type: 'stop'; freshReading: boolean };

export type FromRecorder =
  { type: 'started' } | { type: 'closed' } | { type: 'failed'; code: ErrorCode; message: string };
