import type { ProfileSession } from './session.js';
import type { SharedSession } from './shared-session.js';

/** At most this many have a stream and detectors each, which cost a few milliseconds to set up and to finish. */
const MOST_PRIVATE = 8;
/** Nesting is seldom deeper than this. So many others at once, time after time, are a service's requests. */
const CROWD = 3;
const BUSY_STARTS = 8;
const BUSY_WITHIN_MS = 1000;
/** Requests come in waves, and each wave should not begin afresh. */
const LINGER_MS = 250;

/** The open profiles of one monitor that have the same options. It decides which of them share a session. */
export class ProfileGroup {
  readonly #onEnd: () => void;
  #privateCount = 0;
  #sharedCount = 0;
  #shared: SharedSession | undefined;
  /** When the last few began that met a crowd. */
  readonly #crowdedMs: number[] = [];
  #timer: NodeJS.Timeout | undefined;

  constructor(onEnd: () => void) {
    this.#onEnd = onEnd;
  }

  join(
    nowMs: number,
    openPrivate: () => ProfileSession,
    startShared: () => SharedSession,
    openShared: (shared: SharedSession) => ProfileSession,
  ): { session: ProfileSession; release: () => void } {
    const others = this.#privateCount + this.#sharedCount;
    const isBusy =
      this.#crowdedMs.length === BUSY_STARTS && nowMs - (this.#crowdedMs[0] ?? NaN) < BUSY_WITHIN_MS;
    if (others >= CROWD && this.#crowdedMs.push(nowMs) > BUSY_STARTS) this.#crowdedMs.shift();
    if (this.#privateCount < MOST_PRIVATE && (others === 0 || !isBusy)) {
      const session = openPrivate();
      this.#privateCount++;
      return { session, release: () => this.#leave(1, 0) };
    }
    if (!this.#shared || this.#shared.subscription.ended) this.#shared = startShared();
    const session = openShared(this.#shared);
    this.#sharedCount++;
    return { session, release: () => this.#leave(0, 1) };
  }

  #leave(privateCount: number, sharedCount: number): void {
    this.#privateCount -= privateCount;
    this.#sharedCount -= sharedCount;
    if (this.#sharedCount > 0) return;
    if (this.#crowdedMs.length === 0) this.#tidy();
    else if (sharedCount > 0 && this.#timer) this.#timer.refresh();
    else this.#timer ??= setTimeout(() => this.#tidy(), LINGER_MS).unref();
  }

  #tidy(): void {
    this.#timer = undefined;
    if (this.#sharedCount > 0) return;
    this.#shared?.subscription.stop();
    this.#shared = undefined;
    if (this.#privateCount === 0) this.#onEnd();
  }
}
