import { GpuscopeError } from '../model/errors.js';
import type { Connection } from './connection.js';

/** Where a stream's items come from. After `end`, nothing more is taken. */
export interface Feed<Item> {
  take(): Item | undefined;
  /** Stops, and returns the items that were not yet taken. */
  end(): Item | Item[] | undefined;
}

const DONE = { done: true, value: undefined } as const;

/** A feed as an async iterator, which an abort, a `break` or `close()` ends without throwing. */
export class LiveStream<Item extends object> implements AsyncIterableIterator<Item> {
  readonly #connection: Connection;
  readonly #feed: Feed<Item>;
  readonly #keepAlive: boolean;
  readonly #signal: AbortSignal | undefined;
  readonly #forgetClose: () => void;
  /** Set once it has ended. */
  #rest: Item[] | undefined;
  #hasReader = false;
  #lastRead: Promise<unknown> = Promise.resolve();

  constructor(
    connection: Connection,
    feed: Feed<Item>,
    { ref = true, signal }: { ref?: boolean; signal?: AbortSignal },
  ) {
    this.#connection = connection;
    this.#feed = feed;
    this.#keepAlive = ref;
    this.#signal = signal;
    this.#forgetClose = connection.onClose(this.#end);
    signal?.addEventListener('abort', this.#end);
    if (signal?.aborted) void this.return();
  }

  /** Reads that overlap are answered in the order in which they were made. */
  next(): Promise<IteratorResult<Item, undefined>> {
    return (this.#lastRead = this.#lastRead.then(this.#read, this.#read));
  }

  readonly #read = (): Promise<IteratorResult<Item, undefined>> => {
    return this.#connection.wakeups.until(() => {
      const value = this.#rest ? this.#rest.shift() : this.#feed.take();
      if (value) return { done: false, value };
      return this.#rest ? DONE : undefined;
    }, this.#keepAlive);
  };

  return(): Promise<IteratorResult<Item, undefined>> {
    this.#end();
    this.#rest = [];
    return Promise.resolve(DONE);
  }

  /** Two loops would each get only some of the items, so the second is refused, and the first goes on. */
  [Symbol.asyncIterator](): AsyncIterableIterator<Item, undefined> {
    if (this.#hasReader && this.#rest?.length !== 0) {
      throw new GpuscopeError(
        'BAD_INPUT',
        'This stream already has a reader. Call findings(), batches() or snapshots() once for each: they share one sampler.',
      );
    }
    this.#hasReader = true;
    const reader = {
      next: () => this.next(),
      return: () => this.return(),
      [Symbol.asyncIterator]: () => reader,
    };
    return reader;
  }

  readonly #end = (): void => {
    if (this.#rest) return;
    this.#forgetClose();
    this.#signal?.removeEventListener('abort', this.#end);
    this.#rest = ([] as Item[]).concat(this.#feed.end() ?? []);
    this.#connection.wakeups.wake();
  };
}
