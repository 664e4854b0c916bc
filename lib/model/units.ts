import { GpuscopeError } from './errors.js';

export const KIB = 1024;
export const MIB = 1024 * KIB;
export const GIB = 1024 * MIB;
export const TIB = 1024 * GIB;

/** The driver hands out memory in pages of this size. */
export const PAGE_BYTES = 2 * MIB;

const BYTE_UNITS = [
  ['TiB', TIB],
  ['GiB', GIB],
  ['MiB', MIB],
  ['KiB', KIB],
] as const;

/** Three significant digits, but every whole one. */
export function rounded(value: number): string {
  return String(Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3)));
}

/** `1.5 GiB`, `512 MiB`. */
export function formatBytes(bytes: number): string {
  const [unit, size] = BYTE_UNITS.find(([, least]) => Math.abs(bytes) >= least) ?? ['B', 1];
  return `${rounded(bytes / size)} ${unit}`;
}

const TIME_UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
] as const;

/** `1 h 5 min 2.5 s`, to the nearest `stepMs`. */
export function elapsed(ms: number, stepMs: number): string {
  let leftMs = Math.round(Math.abs(ms) / stepMs) * stepMs;
  const parts: string[] = [];
  for (const [unit, unitMs] of TIME_UNITS) {
    if (leftMs >= unitMs) parts.push(`${Math.floor(leftMs / unitMs)} ${unit}`);
    leftMs %= unitMs;
  }
  if (leftMs > 0 || parts.length === 0) parts.push(`${Number((leftMs / 1000).toFixed(5))} s`);
  return (ms <= -stepMs / 2 ? '-' : '') + parts.join(' ');
}

/** The one style of times: `250 ms`, `12.5 s`, `2 min 53 s`, `2 h 30 min`, `3 d 4 h`. */
export function formatDuration(ms: number): string {
  const size = Math.abs(ms);
  if (size !== 0 && !(size >= 999.5)) return `${rounded(ms)} ms`;
  if (size < 60_000) return elapsed(ms, size < 10_000 ? 10 : 100);
  if (size < 3_600_000) return elapsed(ms, 1000);
  return elapsed(ms, size < 86_400_000 ? 60_000 : 3_600_000);
}

const MS_PER_UNIT = new Map([
  ['us', 0.001],
  ['ms', 1],
  ['s', 1000],
  ['m', 60_000],
  ['min', 60_000],
  ['h', 3_600_000],
  ['d', 86_400_000],
]);

// GPU tools write GB and mean GiB, so both spellings are binary.
const BYTES_PER_UNIT = new Map([
  ['b', 1],
  ...BYTE_UNITS.flatMap(([unit, size]) => {
    const letter = unit.charAt(0).toLowerCase();
    return [letter, `${letter}b`, `${letter}ib`].map((spelling) => [spelling, size] as const);
  }),
]);

function parseQuantity(text: string, units: Map<string, number>, kind: string, examples: string): number {
  const [, amount, unit] = /^(\d{1,15}(?:\.\d{1,15})?|\.\d{1,15}) ?([a-z]{1,3})$/i.exec(text.trim()) ?? [];
  const scale = units.get(unit?.toLowerCase() ?? '');
  if (scale !== undefined) return Number(amount) * scale;
  throw new GpuscopeError(
    'BAD_OPTION',
    `${JSON.stringify(text.slice(0, 60))} is not a ${kind}. Write a number and a unit, such as ${examples}.`,
  );
}

export function parseDurationMs(text: string): number {
  return parseQuantity(text, MS_PER_UNIT, 'duration', '500ms, 10s or 2m');
}

export function parseSizeBytes(text: string): number {
  return Math.round(parseQuantity(text, BYTES_PER_UNIT, 'size', '512MiB or 8GiB'));
}
