/** A card's total that has fallen slightly this often has a desktop on it. */
const FALLS = 2;

/**
 * Holds a card's total still through a desktop's jitter, which would cut a cache's few steps into many and blur
 * their times. A series that does not jitter passes unchanged, however small its steps.
 */
export class JitterFilter {
  readonly #mostBytes: number;
  #heldBytes = NaN;
  #lastBytes = NaN;
  #falls = 0;

  constructor(mostBytes: number) {
    this.#mostBytes = mostBytes;
  }

  get jitters(): boolean {
    return this.#falls >= FALLS;
  }

  pass(bytes: number): number {
    if (bytes < this.#lastBytes && this.#lastBytes - bytes < this.#mostBytes) this.#falls++;
    this.#lastBytes = bytes;
    if (!this.jitters || Math.abs(bytes - this.#heldBytes) >= this.#mostBytes) this.#heldBytes = bytes;
    return this.#heldBytes;
  }
}
