import { CLOCK_REASONS } from '../../model/metrics.js';

const CAPPED = CLOCK_REASONS['power-cap'] | CLOCK_REASONS['hardware-slowdown'];
const FAULTY =
  CLOCK_REASONS['software-thermal'] | CLOCK_REASONS['hardware-thermal'] | CLOCK_REASONS['power-brake'];

/** A moment at the power cap is normal under load, and so is a slowdown while clocks change. */
const NOTABLE_SHARE = 0.02;

/** Counts the readings in which the driver held a card's clocks down. */
export class ThrottleCount {
  #readings = 0;
  #throttled = 0;
  /** Every reason that was seen. */
  reasons = 0;

  add(column: Float64Array | undefined, from: number, to: number): void {
    if (!column) return;
    for (let row = from; row < to; row++) {
      const mask = column[row] ?? NaN;
      if (Number.isNaN(mask)) continue;
      this.#readings++;
      const active = mask & (CAPPED | FAULTY);
      if (active === 0) continue;
      this.#throttled++;
      this.reasons |= active;
    }
  }

  get share(): number {
    return this.#throttled / this.#readings;
  }

  get notable(): boolean {
    return (this.reasons & FAULTY) !== 0 || this.share >= NOTABLE_SHARE;
  }
}
