import { MIB } from '../../../model/units.js';
import type { Card } from '../../state/card.js';
import { WORKING_PERCENT } from '../../state/holder.js';
import { COARSEST_MS } from '../../state/ranks.js';
import type { RunState } from '../../state/run-state.js';

/** A card is occupied once it holds this much above its lowest: more than a desktop drifts by. */
const OCCUPIED_BYTES = 400 * MIB;
const HISTORY = 64;
const SMOOTHING_MS = 4000;

/** When a card was taken and how it has worked since: all that shows whose it is, without a process list. */
export class CardActivity {
  readonly card: Card;
  /** When its memory rose; -Infinity if before the data began, and NaN while it is vacant. */
  takenMs = NaN;
  /** What it holds when vacant. */
  vacantBytes = 0;
  /** Readings at work since it was taken. */
  workingReadings = 0;
  /** Its memory, with the swings from step to step smoothed out. */
  smoothedBytes = NaN;
  /** The furthest that this has fallen since the card was taken. */
  swingBytes = 0;

  /** Whether its readings are too far apart to show what started with what. */
  coarse = false;

  #seen = false;
  #highestBytes = 0;
  readonly #history = new Float64Array(HISTORY).fill(NaN);
  #remembered = 0;

  constructor(card: Card) {
    this.card = card;
  }

  /** Whether it has done real work since it was taken; null where utilisation is unknown. */
  get works(): boolean | null {
    if (this.workingReadings >= 2) return true;
    return Number.isNaN(this.card.busyPercent) ? null : false;
  }

  advance(run: RunState): void {
    const { usedBytes, busyPercent: utilizationPercent } = this.card;
    if (run.frame.rows === 0 || !(usedBytes >= 0)) return;
    this.coarse = run.frame.spanMs > COARSEST_MS;
    const weight = run.frame.spanMs / (run.frame.spanMs + SMOOTHING_MS);
    this.smoothedBytes += weight * (usedBytes - this.smoothedBytes);
    if (!this.#seen) {
      this.smoothedBytes = usedBytes;
      this.#seen = true;
      // An idle card with little on it shows a desktop or a driver's share, not a job.
      const busy = !(utilizationPercent < 3 * WORKING_PERCENT) && usedBytes > 2 * OCCUPIED_BYTES;
      if (busy || usedBytes > 5 * OCCUPIED_BYTES) this.takenMs = -Infinity;
      else this.vacantBytes = usedBytes;
    }
    if (usedBytes < this.vacantBytes + OCCUPIED_BYTES) {
      this.vacantBytes = Math.min(this.vacantBytes, usedBytes);
      this.takenMs = NaN;
      this.workingReadings = this.swingBytes = this.#highestBytes = 0;
      return;
    }
    if (Number.isNaN(this.takenMs)) [this.takenMs, this.smoothedBytes] = [run.timeMs, usedBytes];
    this.#highestBytes = Math.max(this.#highestBytes, this.smoothedBytes);
    this.swingBytes = Math.max(this.swingBytes, this.#highestBytes - this.smoothedBytes);
    if (utilizationPercent >= 2 * WORKING_PERCENT) this.workingReadings++;
  }

  /** Adds to the history. Called for every card at once, so that their histories line up. */
  remember(): void {
    this.#history[this.#remembered++ % HISTORY] = Number.isNaN(this.takenMs) ? NaN : this.card.busyPercent;
  }

  /** Whether its utilisation changes from one reading to the next about as much as it does at all. */
  get jitters(): boolean {
    let [count, sum, squares, changes] = [0, 0, 0, 0];
    for (let slot = 1; slot < HISTORY; slot++) {
      const percent = this.#history[slot] ?? NaN;
      const change = percent - (this.#history[slot - 1] ?? NaN);
      if (Number.isNaN(change)) continue;
      count++;
      sum += percent;
      squares += percent * percent;
      changes += change * change;
    }
    // Pure noise gives twice the variance; a period of eight readings or more, less than the variance.
    return changes >= squares - (sum * sum) / count;
  }

  /** How closely two cards' utilisation has moved together, from -1 to 1; NaN if either has been steady. */
  correlationWith(other: CardActivity): number {
    let [count, sumA, sumB, sumAA, sumBB, sumAB] = [0, 0, 0, 0, 0, 0];
    for (let slot = 0; slot < HISTORY; slot++) {
      const a = this.#history[slot] ?? NaN;
      const b = other.#history[slot] ?? NaN;
      if (Number.isNaN(a + b)) continue;
      count++;
      sumA += a;
      sumB += b;
      sumAA += a * a;
      sumBB += b * b;
      sumAB += a * b;
    }
    const varianceA = sumAA / count - (sumA / count) ** 2;
    const varianceB = sumBB / count - (sumB / count) ** 2;
    const [least, most] = [Math.min(varianceA, varianceB), Math.max(varianceA, varianceB)];
    // Under 15 points of deviation is noise. If one card swings while the other is steady, they do not work together.
    if (count < 8 || !(most > 15 ** 2)) return NaN;
    return least < 3 ** 2
      ? 0
      : (sumAB / count - (sumA * sumB) / count ** 2) / Math.sqrt(varianceA * varianceB);
  }
}
