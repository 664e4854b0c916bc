import type { Card } from '../../state/card.js';
import { LEAST_CONTEXT_BYTES, WORKING_PERCENT } from '../../state/holder.js';

/** What a card holds without the job, where only its total is known: the least that it held idle before it rose. */
export class Baseline {
  #lowestBytes = Infinity;
  #bytes = 0;

  /** Takes a reading, and gives the baseline; 0 until one has been seen. */
  advance({ usedBytes, busyPercent, processes }: Card): number {
    const isVacant = processes?.length === 0 || !(busyPercent >= WORKING_PERCENT) || this.#bytes > 0;
    if (usedBytes < this.#lowestBytes && isVacant) this.#lowestBytes = usedBytes;
    if (this.#bytes > 0 || usedBytes > this.#lowestBytes + LEAST_CONTEXT_BYTES)
      this.#bytes = this.#lowestBytes;
    return this.#bytes;
  }
}
