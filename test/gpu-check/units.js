export const MIB = 2 ** 20;
export const GIB = 2 ** 30;

/** @typedef {'bytes' | 'bytes/s' | '%' | 'W' | 'J' | 'ms' | 'Hz' | 'steps/s'} Unit */

/**
 * @param {number} value
 * @param {Unit} unit
 */
export function show(value, unit) {
  if (unit.startsWith('bytes')) return `${(value / MIB).toFixed(1)} ${unit.replace('bytes', 'MiB')}`;
  return `${Number(value.toPrecision(Math.abs(value) < 100 ? 3 : 4))}${unit === '%' ? '' : ' '}${unit}`;
}
