import type { FeedTuning } from '../live/batch-feed.js';
import type { SamplerHandle } from '../live/connection.js';
import type { Batch } from '../model/batch.js';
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
  /** Asks for each batch to be handed on. It counts the KiB of them that are still unread. */
  unreadKib: Int32Array | undefined;
}

/** These are carried out in order. `append` follows `stop-sampling`, and `close` implies it. */
export type ToRecorder =
  { type: 'stop-sampling' } | { type: 'append'; batch: Batch } | { type: 'close'; freshReading: boolean };

export type FromRecorder =
  | { type: 'started' }
  | { type: 'batch'; batch: Batch; kib: number }
  | { type: 'overrun' }
  | { type: 'sampled' }
  | { type: 'closed' }
  | { type: 'failed'; code: ErrorCode; message: string };
