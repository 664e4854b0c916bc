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

  /** Makes what it holds count for less: 0 forgets it. */
  fade(share: number): void {
    this.sum *= share;
    this.weight *= share;
  }
}

/** A figure for evidence: to one decimal place, or null when unknown. */
export function rounded(value: number): Maybe {
  return Number.isFinite(value) ? Math.round(value * 10) / 10 : null;
}
