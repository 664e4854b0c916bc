import { BatchFeed, type FeedTuning } from '../../live/batch-feed.js';
import type { Connection } from '../../live/connection.js';
import type { Batch } from '../../model/batch.js';
import type { Note } from '../../model/note.js';
import type { SamplingOptions } from '../../model/sampling.js';
import { ABORTED, endedEarly, failedWith, onInterruption } from './interruption.js';
import type { BatchSource } from './session.js';

/**
 * Hands a feed's batches to a consumer as they come, without keeping Node alive. An abort, a closed monitor or
 * a consumer that throws ends it quietly, because it runs inside someone's job.
 */
export class Subscription implements BatchSource {
  interruption: Note | null = null;
  readonly #connection: Connection;
  readonly #feed: BatchFeed;
  readonly #consume: (batch: Batch) => void;
  readonly #detach: () => void;
  #hasBatch = false;
  #ended = false;

  constructor(
    connection: Connection,
    { signal, ...sampling }: SamplingOptions,
    tuning: FeedTuning,
    consume: (batch: Batch) => void,
  ) {
    this.#connection = connection;
    this.#consume = consume;
    this.#feed = new BatchFeed(connection, sampling, { exactStart: true, ...tuning });
    const stopListening = onInterruption(connection, signal, (reason) => this.#interrupt(reason));
    const stopPump = this.#feed.pump(
      (batch) => this.#deliver(() => batch),
      (error) => this.fail(error),
    );
    this.#detach = () => {
      stopListening();
      stopPump();
    };
    if (signal?.aborted) this.#interrupt(ABORTED);
  }

  get ended(): boolean {
    return this.#ended;
  }

  async started(): Promise<void> {
    await this.#connection.wakeups.until(() => this.#hasBatch || this.#ended || undefined);
  }

  addJobRoots(pids: readonly number[]): void {
    this.#feed.addJobRoots(pids);
  }

  /** Takes a fresh reading, and gives the consumer everything up to it. */
  async refresh(): Promise<void> {
    if (!this.#ended) await this.#feed.refresh();
    this.flush();
  }

  /** Gives the consumer everything that has been read. */
  flush(): void {
    if (this.#ended || !this.#deliver(() => this.#feed.take(true))) return;
    // The take that finds nothing is the one that asks for the pump's next wake-up.
    while (this.#deliver(() => this.#feed.take()));
  }

  stop(): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#detach();
    this.#deliver(() => this.#feed.end());
  }

  /** Ends it for a fault in whatever handles its batches. */
  fail(error: unknown): void {
    this.#interrupt(failedWith(error));
  }

  #deliver(take: () => Batch | undefined): boolean {
    try {
      const batch = take();
      if (!batch) return false;
      this.#hasBatch = true;
      this.#consume(batch);
      return true;
    } catch (error) {
      this.fail(error);
      return false;
    }
  }

  #interrupt(reason: string): void {
    this.interruption ??= endedEarly(reason);
    this.stop();
    this.#connection.wakeups.wake();
  }
}
