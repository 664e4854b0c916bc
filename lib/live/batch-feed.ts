import type { Batch, JobStart } from '../model/batch.js';
import type { StreamOptions } from '../model/sampling.js';
import type { RawDelivery } from './addon-types.js';
import { BatchDecoder } from './batch-decoder.js';
import type { Connection } from './connection.js';
import { Job } from './job.js';
import { planStream } from './stream-plan.js';

// Waking JavaScript costs as much as some thirty ticks, however few of them it is given.
const DELIVER_EVERY_MS = 250;
const PATIENCE_MS = 2000;

/** What gpuscope's own consumers may ask of a feed, beyond what users can. Plain data, so a worker can take it. */
export interface FeedTuning {
  /** Rows are gathered for this long. */
  deliverEveryMs?: number;
  /** How long marks, events and lists wait for a row to travel with. */
  patienceMs?: number;
  /** Under churn, a card's list is wanted only this often. An isolated change is still followed at once. */
  listSpacingMs?: number;
  /** No sensor is wanted more often than this. */
  sensorSpacingMs?: number;
  /** Watches for Xid and ECC errors even when `metrics` is given. */
  faults?: boolean;
  /** Makes the first lists match the first row, as a baseline needs. */
  exactStart?: boolean;
  /** A feed on a channel hears that channel's marks and the monitor's, but no other channel's. */
  channel?: number;
  /** The job's GPUSCOPE_EVENTS, by which its orphans are known. */
  jobTag?: string;
  /** Goes into the first batch. */
  jobStart?: JobStart;
}

/** A native stream, sampling from the moment that it is made. Its first row is read afresh. */
export class BatchFeed {
  readonly #connection: Connection;
  readonly #streamId: number;
  readonly #job: Job;
  readonly #decoder: BatchDecoder;
  #jobStart: JobStart | undefined;

  constructor(connection: Connection, options: Omit<StreamOptions, 'signal'>, tuning: FeedTuning = {}) {
    connection.assertOpen();
    const { jobTag, jobStart, ...native } = tuning;
    const plan = planStream(options, connection.cards.length);
    if (jobTag !== undefined) connection.native.readJobTags();
    this.#connection = connection;
    this.#jobStart = jobStart;
    this.#job = new Job(jobTag);
    this.#job.addRoots(options.pids ?? []);
    this.#decoder = new BatchDecoder(connection, plan, this.#job);
    this.#streamId = connection.native.subscribe({
      ...plan.config,
      deliverEveryMs: DELIVER_EVERY_MS,
      patienceMs: PATIENCE_MS,
      ...native,
    });
  }

  /** The next batch if it is due; otherwise the connection is woken when it is. `atOnce` takes whatever is held. */
  take(atOnce = false): Batch | undefined {
    return this.#decode(this.#connection.native.take(this.#streamId, atOnce));
  }

  /** Stops sampling, and returns what was still held. */
  end(): Batch | undefined {
    return this.#decode(this.#connection.native.unsubscribe(this.#streamId));
  }

  /** Adds a row that is read afresh, with the lists of cards whose memory has changed. */
  refresh(): Promise<void> {
    return this.#connection.finished(this.#connection.native.refresh(this.#streamId));
  }

  /** Adds processes, and so their descendants, to the job. */
  addJobRoots(pids: readonly number[]): void {
    this.#job.addRoots(pids);
  }

  /**
   * Hands over each batch as it falls due, until the returned function is called. Does not keep Node alive.
   * It runs inside someone's job, so a throw goes to `onError` and never becomes an uncaught exception.
   */
  pump(onBatch: (batch: Batch) => void, onError: (error: unknown) => void): () => void {
    return this.#connection.wakeups.listen(() => {
      try {
        // The take that finds nothing is the one that asks for the next wake-up.
        for (let batch = this.take(); batch; batch = this.take()) onBatch(batch);
      } catch (error) {
        onError(error);
      }
    });
  }

  #decode(delivery: RawDelivery | undefined): Batch | undefined {
    if (!delivery) return undefined;
    const batch = this.#decoder.decode(delivery);
    if (this.#jobStart) batch.jobStart = this.#jobStart;
    this.#jobStart = undefined;
    if (this.#job.takeChange()) this.#connection.native.setJobPids(this.#streamId, batch.subjectPids);
    return batch;
  }
}
