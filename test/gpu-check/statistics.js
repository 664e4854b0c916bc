/**
 * NaN when there are no values.
 * @param {number[]} values
 * @param {number} share
 */
export function quantile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.floor(share * (values.length - 1) + 0.5)] ?? NaN;
}

/** @param {number[]} values */
export function median(values) {
  return quantile(values, 0.5);
}

/** @param {number[]} values */
export function mean(values) {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

/**
 * Student's 97.5th percentile, by its expansion about the normal's: within 0.2% from 5 degrees of freedom.
 * @param {number} degrees
 */
function studentT(degrees) {
  return 1.96 + 2.3723 / degrees + 2.8225 / degrees ** 2 + 2.556 / degrees ** 3;
}

/**
 * How much slower the second of each pair of rates is, with its 95% confidence interval. Each pair comes from
 * one round, so a drift of temperature or clocks cancels.
 * @param {[without: number, profiled: number][]} pairs six or more
 */
export function slowdownPercent(pairs) {
  const losses = pairs.map(([without, profiled]) => 100 * (1 - profiled / without));
  const estimate = mean(losses);
  const degrees = losses.length - 1;
  const margin = studentT(degrees) * Math.sqrt(mean(losses.map((loss) => (loss - estimate) ** 2)) / degrees);
  return { estimate, low: estimate - margin, high: estimate + margin };
}
