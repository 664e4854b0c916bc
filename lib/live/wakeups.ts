import type { NativeConnection } from './addon-types.js';

// Taken now, since a test may go on to fake its timers.
const { setImmediate } = process.getBuiltinModule('node:timers');

/** Far longer than a batch takes, and short for an event loop. */
const LONG_WAKE_MS = 20;

/** A native connection and its listeners. Keeps Node alive only while an `until` is waiting. */
export class Wakeups {
  readonly native: NativeConnection;
  readonly #listeners = new Set<() => void>();
  #holds = 0;
  #yielding: { missed: boolean } | undefined;

  constructor(connect: (onWake: () => void) => NativeConnection) {
    this.native = connect(() => this.#onNativeWake());
  }

  /** Calls every listener, so that it polls again. */
  wake(): void {
    for (const listener of [...this.#listeners]) if (this.#listeners.has(listener)) listener();
  }

  // Node delivers up to a thousand wake-ups in a row, which would starve the job's timers while streams are overloaded.
  #onNativeWake(): void {
    if (this.#yielding) return void (this.#yielding.missed = true);
    const beganMs = Date.now();
    this.wake();
    if (Date.now() - beganMs < LONG_WAKE_MS) return;
    const yielding: { missed: boolean } = (this.#yielding = { missed: false });
    setImmediate(() => {
      this.#yielding = undefined;
      if (yielding.missed) this.wake();
    });
  }

  /** Returns the function that stops listening. */
  listen(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Resolves with the first value that `poll` gives, asking it now and at each wake-up. */
  until<Value>(poll: () => Value | undefined, keepAlive = true): Promise<Value> {
    return new Promise((resolve, reject: (error: Error) => void) => {
      if (keepAlive && this.#holds++ === 0) this.native.keepAlive(true);
      const look = () => {
        try {
          const value = poll();
          if (value === undefined) return;
          resolve(value);
        } catch (error) {
          reject(error as Error);
        }
        stopListening();
        if (keepAlive && --this.#holds === 0) this.native.keepAlive(false);
      };
      const stopListening = this.listen(look);
      look();
    });
  }
}
