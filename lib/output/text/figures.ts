import type { Maybe } from '../../model/metrics.js';
import { elapsed, formatBytes, formatDuration, rounded } from '../../model/units.js';
import { formatByteRate } from '../../wording/phrasing.js';

export { elapsed, rounded };

/** A figure with its unit, or null when it is unknown. */
export type Format = (value: Maybe) => string | null;

function known(format: (value: number) => string): Format {
  return (value) => (value === null || !Number.isFinite(value) ? null : format(value));
}

export const bytes = known(formatBytes);
export const signedBytes = known((value) => (value > 0 ? '+' : '') + formatBytes(value));
export const duration = known(formatDuration);
export const percent = known((value) => `${Number(value.toFixed(Math.abs(value) < 10 ? 1 : 0))}%`);
export const watts = known((value) => `${rounded(value)} W`);
export const megahertz = known((value) => `${Math.round(value)} MHz`);
export const celsius = known((value) => `${Math.round(value)} °C`);
export const joules = known((value) => {
  if (Math.abs(value) >= 1e6) return `${rounded(value / 1e6)} MJ`;
  return Math.abs(value) >= 1e3 ? `${rounded(value / 1e3)} kJ` : `${rounded(value)} J`;
});

export const byteRate = known(formatByteRate);

const EARLIEST_CLOCK_MS = 1e11;
const LATEST_CLOCK_MS = 8.64e15;

/** Whether a time comes from a calendar. A log without one counts from zero. */
export function isClockTime(timeMs: number): boolean {
  return timeMs >= EARLIEST_CLOCK_MS && timeMs <= LATEST_CLOCK_MS;
}

/** `2026-03-01 12:00:00 UTC`. */
export function clockTime(timeMs: number): string {
  return new Date(timeMs).toISOString().replace(/T(.{8}).*/, ' $1 UTC');
}

/** A moment, as the time since `originMs` when that is given. */
export function moment(timeMs: number, originMs?: number): string {
  if (originMs === undefined && isClockTime(timeMs)) return clockTime(timeMs);
  return formatDuration(timeMs - (originMs ?? 0));
}

/** A card's name without the maker's, which every card shares. */
export function shortCardName(name: string | null): string | null {
  return name?.replace(/^(NVIDIA )?(GeForce )?(?=\S)/, '') ?? null;
}
