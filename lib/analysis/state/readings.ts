/** One metric over one frame's rows. With no known value, `count` is 0 and the rest is NaN. */
export class Readings {
  count = 0;
  sum = NaN;
  min = NaN;
  max = NaN;
  last = NaN;
  /** How many values are known in the whole run so far. */
  runCount = 0;

  get mean(): number {
    return this.sum / this.count;
  }

  /** @internal */
  add(column: Float64Array, from: number, to: number): void {
    for (let row = from; row < to; row++) {
      const value = column[row] ?? NaN;
      if (!Number.isFinite(value)) continue;
      this.last = value;
      this.runCount++;
      if (this.count++ === 0) {
        this.sum = this.min = this.max = value;
        continue;
      }
      this.sum += value;
      if (value < this.min) this.min = value;
      if (value > this.max) this.max = value;
    }
  }

  /** @internal */
  zero(): void {
    this.sum = this.min = this.max = this.last = 0;
  }

  /** @internal */
  clear(): void {
    this.count = 0;
    this.sum = this.min = this.max = this.last = NaN;
  }
}
