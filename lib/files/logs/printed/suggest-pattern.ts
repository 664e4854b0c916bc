import { wordsOf } from '../vocabulary/meaning.js';
import { HOST_WORDS } from '../vocabulary/names.js';

/** A number that is no part of a word, a date or a time, nor a total after a slash; and perhaps the unit of a size. */
const NUMBER = /(?<![\w.]|\d[:,-]|\/ {0,9})\d[\d.]{0,20}(?:,\d{3})*( ?[KMG](?:i?B)?\b)?/g;
const LABEL = /(?:[A-Za-z_]+[ /.]){0,2}[A-Za-z_]+["\])]? *[:=>|-]{0,2} *$/;
const AMOUNT = String.raw`[\d.]+(?:,\d{3})*`;
const LONGEST_LINE = 300;

function patternFor(line: string, label: string, unit: string): string {
  if (!label) return `\\s(?<used>${AMOUNT}${unit})`;
  const literal = label
    .trimEnd()
    .replace(/[.|\])]/g, '\\$&')
    .replace(/ {2,}/g, ' +');
  // "allocated:" must not find "max allocated:" too.
  const comesAgain = line.split(label.trimEnd()).length > 2;
  return `${comesAgain ? '(?<![A-Za-z_] ?)' : ''}${literal}\\s*(?<used>${AMOUNT})`;
}

/** A pattern for the number in these lines that is most likely the GPU's memory. One that comes again is preferred. */
export function suggestPattern(lines: string[]): string | null {
  const scores = new Map<string, number[]>();
  for (const line of lines) {
    for (const { 0: number, 1: unit = '', index } of line.slice(0, LONGEST_LINE).matchAll(NUMBER)) {
      const [label = ''] = LABEL.exec(line.slice(Math.max(0, index - 40), index)) ?? [];
      const words = wordsOf(label).join(' ');
      if (HOST_WORDS.test(words) || /^ ?%/.test(line.slice(index + number.length))) continue;
      const score = (unit ? 1 + Number(label !== '') : 0) + Number(/mem|vram|\balloc/.test(words)) * 3;
      const pattern = patternFor(line, label, unit);
      if (score > 0) scores.set(pattern, [...(scores.get(pattern) ?? []), score]);
    }
  }
  const ranked = [...scores].sort(
    ([, a], [, b]) =>
      Math.min(b.length, 2) - Math.min(a.length, 2) || (b[0] ?? 0) - (a[0] ?? 0) || b.length - a.length,
  );
  return ranked[0]?.[0] ?? null;
}
