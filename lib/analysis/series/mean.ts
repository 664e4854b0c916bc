import type { Maybe } from '../../model/metrics.js';

/** A weighted mean that passes over unknown values. It is NaN until it has a known one. */
export class Mean {
  sum = 0;
  weight = 0;

  get value(): number {
    return this.sum / this.weight;
  }

  add(value: number, weight: number): void {
    if (Number.isNaN(value)) return;
    this.sum += value * weight;
    this.weight += weight;
  }

  merge(other: Mean): void {
    this.sum += other.sum;
    this.weight += other.weight;
  }

  copy(other: Mean): void {
    this.sum = other.sum;
    this.weight = other.weight;
  }

  /** The mean of what was added since it was as `earlier` is. */
  since(earlier: Mean): number {
    return (this.sum - earlier.sum) / (this.weight - earlier.weight);
  }

  /** Makes what it holds count for less: 0 forgets it. */
  fade(share: number): void {
    this.sum *= share;
    this.weight *= share;
  }
}

/** Several means over the same time, which are merged and faded together. */
export abstract class Means {
  readonly #all: Mean[] = [];

  /** Makes one of them. */
  protected mean(): Mean {
    const mean = new Mean();
    this.#all.push(mean);
    return mean;
  }

  merge(other: this): void {
    other.#all.forEach((mean, place) => this.#all[place]?.merge(mean));
  }

  fade(share: number): void {
    for (const mean of this.#all) mean.fade(share);
  }
}

/** A figure for evidence: to one decimal place, or null when unknown. */
export function rounded(value: number): Maybe {
  return Number.isFinite(value) ? Math.round(value * 10) / 10 : null;
}
