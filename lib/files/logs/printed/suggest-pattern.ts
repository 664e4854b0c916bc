import { HOST_WORDS } from '../vocabulary/names.js';

/** A number that is no part of a word, a date or a time, and perhaps the unit of a size. */
const NUMBER = /(?<![\w.]|\d[:-])\d[\d.]{0,20}( ?[KMG](?:i?B)?\b)?/g;
const LONGEST_LINE = 300;

/** A pattern for the number in these lines that is most likely the GPU's memory. One that comes again is preferred. */
export function suggestPattern(lines: string[]): string | null {
  const scores = new Map<string, number[]>();
  for (const line of lines) {
    for (const match of line.slice(0, LONGEST_LINE).matchAll(NUMBER)) {
      const before = line.slice(Math.max(0, match.index - 40), match.index);
      const [label] = /(?:[A-Za-z_]+[ /.]){0,2}[A-Za-z_]+["\])]? ?[:=>-]{0,2} *$/.exec(before) ?? [];
      const hasUnit = match[1] !== undefined;
      if (!label || HOST_WORDS.test(label) || /^ ?%/.test(line.slice(match.index + match[0].length)))
        continue;
      const score = Number(hasUnit) * 2 + Number(/mem|vram|alloc/i.test(label)) * 3;
      const pattern = `${label.trimEnd().replace(/[.\])]/g, '\\$&')}\\s*(?<used>[\\d.]+)`;
      if (score > 0) scores.set(pattern, [...(scores.get(pattern) ?? []), score]);
    }
  }
  const ranked = [...scores].sort(
    ([, a], [, b]) =>
      Math.min(b.length, 2) - Math.min(a.length, 2) || (b[0] ?? 0) - (a[0] ?? 0) || b.length - a.length,
  );
  return ranked[0]?.[0] ?? null;
}
