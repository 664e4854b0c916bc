import { type Holder, LEAST_CONTEXT_BYTES, WORKING_PERCENT } from '../../state/holder.js';
import type { RunState } from '../../state/run-state.js';
import type { Thresholds } from '../thresholds.js';

/** From this on, a card does more than copy weights, and a process's CPU prepares its next step. */
const BUSY_PERCENT = 20;

/** A pause this long is a wait for work, not a gap between kernels. */
const PAUSE_MS = 3000;

/** Light work soon after taking memory is only the copying of weights, which a server does too. */
const COPYING_MS = 10_000;

/** How long a holder has done nothing, and how it worked before. */
export class Idleness {
  /** Time seen idle since it last worked, and the readings in that time. */
  idleMs = 0;
  readings = 0;
  sinceMs = NaN;
  /** The longest pause after which it went back to work, and how many there were. */
  longestPauseMs = 0;
  pauses = 0;
  workMs = 0;

  #pausedMs = 0;
  #lastMs = NaN;
  #bytes = NaN;
  #loadedMs = -Infinity;

  /** Whether it looks like something that waits for requests: it has been idle more than at work. */
  get serves(): boolean {
    return this.pauses > 1 && this.workMs < this.#pausedMs;
  }

  /** Takes a reading; true if that ends its idleness. */
  advance(holder: Holder, run: RunState, thresholds: Thresholds): boolean {
    const { utilizationPercent, bytes, process, card } = holder;
    const elapsedMs = Math.max(0, run.timeMs - this.#lastMs - card.gapMs) || 0;
    this.#lastMs = run.timeMs;
    // When the driver does not say whose work keeps the card busy, it may be this holder's, unless a process has arrived since.
    const unknown = Number.isNaN(utilizationPercent);
    if (unknown && !(card.busyPercent >= thresholds.burstPercent && card.arrivalMs <= this.sinceMs)) {
      return false;
    }

    const onGpu = utilizationPercent >= WORKING_PERCENT;
    // Taking memory is work too: a model is being loaded.
    const loads = bytes > this.#bytes + LEAST_CONTEXT_BYTES;
    if (loads) this.#loadedMs = run.timeMs;
    if (loads || bytes < this.#bytes || Number.isNaN(this.#bytes)) this.#bytes = bytes;
    if (!unknown && !onGpu && !loads && !(process && process.cpuPercent >= BUSY_PERCENT)) {
      if (this.readings === 0) this.sinceMs = run.timeMs;
      else this.idleMs += elapsedMs;
      if (run.frame.rows > 0 || card.listed) this.readings++;
      return false;
    }
    if (this.workMs > 0 && this.idleMs >= PAUSE_MS) {
      this.pauses++;
      this.#pausedMs += this.idleMs;
      this.longestPauseMs = Math.max(this.longestPauseMs, this.idleMs);
    }
    const copies = utilizationPercent < BUSY_PERCENT && run.timeMs - this.#loadedMs < COPYING_MS;
    if (onGpu && !copies) this.workMs += elapsedMs;
    const wasIdle = this.readings > 0;
    this.idleMs = this.readings = 0;
    return wasIdle;
  }
}
