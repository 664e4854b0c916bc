import type { FeedTuning } from '../../live/batch-feed.js';
import type { Connection } from '../../live/connection.js';
import { type Batch, closingBatch } from '../../model/batch.js';
import type { Note } from '../../model/note.js';
import type { SamplingOptions } from '../../model/sampling.js';
import { type RecorderThread, startRecorder } from '../recorder.js';
import { ABORTED, endedEarly, failedWith, onInterruption } from './interruption.js';
import type { BatchSource, BatchStore } from './session.js';

/**
 * A subscription that a recorder's thread holds, so that the file grows even while the job blocks JavaScript. The
 * thread hands on each batch that it writes, so the session and the file see the same readings.
 */
export class RecordedSubscription implements BatchSource, BatchStore {
  interruption: Note | null = null;
  readonly #recorder: RecorderThread;
  readonly #detach: () => void;
  /** The batch that is being handed on, which is in the file already. */
  #written: Batch | undefined;
  #simulated = false;

  constructor(
    connection: Connection,
    path: string,
    { signal, ...options }: SamplingOptions & { overwrite?: boolean | undefined },
    tuning: FeedTuning,
    consume: (batch: Batch) => void,
  ) {
    this.#detach = onInterruption(connection, signal, (reason) => this.#interrupt(reason));
    this.#simulated = connection.opening.simulated;
    this.#recorder = startRecorder(
      connection,
      path,
      { ...options, ref: false },
      {
        tuning: { exactStart: true, ...tuning },
        onBatch: (batch) => {
          try {
            consume((this.#written = batch));
          } catch (error) {
            this.#interrupt(failedWith(error));
          }
        },
        onLost: (reason) => (this.interruption ??= endedEarly(reason)),
      },
    );
    if (signal?.aborted) this.#interrupt(ABORTED);
  }

  /** Settles once the file is closed. */
  get done(): Promise<void> {
    return this.#recorder.done;
  }

  /** Rejects if the file cannot be written. */
  async started(): Promise<void> {
    await this.#recorder.started.catch((error: unknown) => {
      this.#detach();
      throw error;
    });
  }

  stop(): Promise<void> {
    this.#detach();
    return this.#recorder.stopSampling();
  }

  write(batch: Batch): Promise<void> {
    if (batch !== this.#written) this.#recorder.append(batch);
    return Promise.resolve();
  }

  close(): Promise<void> {
    return this.#recorder.stop();
  }

  /** The job may never get to its end, so the file is closed now, saying why. */
  #interrupt(reason: string): void {
    if (this.interruption) return;
    this.interruption = endedEarly(reason);
    void this.stop();
    this.#recorder.append(closingBatch(this.#simulated, [this.interruption]));
    this.close().catch(() => undefined);
  }
}
