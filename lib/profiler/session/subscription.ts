import { BatchFeed, type FeedTuning } from '../../live/batch-feed.js';
import type { Connection } from '../../live/connection.js';
import type { Batch } from '../../model/batch.js';
import { messageOf } from '../../model/errors.js';
import { ENDED_EARLY, type Note, note } from '../../model/note.js';
import type { SamplingOptions } from '../../model/sampling.js';
import type { BatchSource } from './session.js';

export function endedEarly(reason: string): Note {
  return note(
    ENDED_EARLY,
    `Sampling ended early, because ${reason}. The figures cover only the time before that.`,
  );
}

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
    const onAbort = () => this.#interrupt('its signal aborted');
    const forgetClose = connection.onClose(() => this.#interrupt('the monitor was closed'));
    const stopPump = this.#feed.pump(
      (batch) => this.#deliver(() => batch),
      (error) => this.fail(error),
    );
    signal?.addEventListener('abort', onAbort);
    this.#detach = () => {
      forgetClose();
      stopPump();
      signal?.removeEventListener('abort', onAbort);
    };
    if (signal?.aborted) onAbort();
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
    this.#deliver(() => this.#feed.take(true));
    // The pump has to look, and find nothing, to be woken again.
    this.#connection.wakeups.wake();
  }

  stop(): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#detach();
    this.#deliver(() => this.#feed.end());
  }

  /** Ends it for a fault in whatever handles its batches. */
  fail(error: unknown): void {
    this.#interrupt(`gpuscope failed (${messageOf(error)})`);
  }

  #deliver(take: () => Batch | undefined): void {
    try {
      const batch = take();
      if (!batch) return;
      this.#hasBatch = true;
      this.#consume(batch);
    } catch (error) {
      this.fail(error);
    }
  }

  #interrupt(reason: string): void {
    this.interruption ??= endedEarly(reason);
    this.stop();
    this.#connection.wakeups.wake();
  }
}
