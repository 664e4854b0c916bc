import type { Change } from '../../model/comparison.js';
import type { Maybe } from '../../model/metrics.js';
import { tidy } from './tally.js';

export function change(before: Maybe = null, after: Maybe = null): Change {
  if (before === null || after === null) return { before, after, difference: null, percent: null };
  const difference = after - before;
  return {
    before,
    after,
    difference: Number.isInteger(difference) ? difference : tidy(difference),
    percent: tidy((100 * difference) / Math.abs(before)),
  };
}
