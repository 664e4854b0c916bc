import { sizeNamed, wordsOf } from '../vocabulary/meaning.js';
import { HOST_WORDS } from '../vocabulary/names.js';
import { likelyUnit, unitNamed } from '../vocabulary/units.js';

/** A number that is no part of a word, a date or a time, nor a total after a slash; and perhaps the unit of a size. */
const NUMBER = /(?<![\w.]|\d[:,-]|\/ {0,9})\d[\d.]{0,20}(?:,\d{3})*( ?[KMG](?:i?B)?\b)?/g;
const LABEL = /(?:[A-Za-z_]+[ /.]){0,2}[A-Za-z_]+(?: \(\w+\))?["'\])]? *[:=>|-]{0,2} *$/;
const AMOUNT = String.raw`[\d.]+(?:,\d{3})*`;
const GROUPS: Record<string, string> = {
  memoryUsedBytes: 'used',
  liveBytes: 'allocated',
  reservedBytes: 'reserved',
};
const LONGEST_LINE = 300;

/** The name of the group that reads a number so labelled. Null if it is the host's, or is not in use. */
function groupFor(words: string[], number: string, unit: string): string | null {
  const size = sizeNamed(words) ?? 'memoryUsedBytes';
  const name = GROUPS[size];
  if (!name || HOST_WORDS.test(words.join(' '))) return null;
  const named = words.findLast((word) => unitNamed(word)?.dimension === 'bytes');
  const likely = likelyUnit('bytes', [Number(number.replaceAll(',', ''))], false) ?? 'MiB';
  return unit || (!named && likely === 'MiB') ? name : `${name}_${named ?? likely.toLowerCase()}`;
}

function patternFor(line: string, label: string, group: string, unit: string): string {
  if (!label) return `\\s(?<${group}>${AMOUNT}${unit})`;
  const literal = label
    .trimEnd()
    .replace(/[.|\]()]/g, '\\$&')
    .replaceAll("'", '.')
    .replace(/ {2,}/g, ' +');
  // "allocated:" must not find "max allocated:" too.
  const comesAgain = line.split(label.trimEnd()).length > 2;
  return `${comesAgain ? '(?<![A-Za-z_] ?)' : ''}${literal}\\s*(?<${group}>${AMOUNT})`;
}

/** A pattern for the number in these lines that is most likely the GPU's memory. One that comes again is preferred. */
export function suggestPattern(lines: string[]): string | null {
  const scores = new Map<string, number[]>();
  for (const line of lines) {
    for (const { 0: number, 1: unit = '', index } of line.slice(0, LONGEST_LINE).matchAll(NUMBER)) {
      const [label = ''] = LABEL.exec(line.slice(Math.max(0, index - 40), index)) ?? [];
      const words = wordsOf(label);
      const group = groupFor(words, number, unit);
      if (!group || /^ ?%/.test(line.slice(index + number.length))) continue;
      const isMemory = /mem|vram|\balloc|reserved/.test(words.join(' '));
      const isPeak = words.includes('max') || words.includes('peak');
      const score = (unit ? 1 + Number(label !== '') : 0) + (isMemory ? 3 - Number(isPeak) : 0);
      const pattern = patternFor(line, label, group, unit);
      if (score > 0) scores.set(pattern, [...(scores.get(pattern) ?? []), score]);
    }
  }
  const ranked = [...scores].sort(
    ([, a], [, b]) =>
      Math.min(b.length, 2) - Math.min(a.length, 2) || (b[0] ?? 0) - (a[0] ?? 0) || b.length - a.length,
  );
  return ranked[0]?.[0] ?? null;
}
