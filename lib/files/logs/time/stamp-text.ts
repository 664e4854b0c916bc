import { DAY_MS, parseDateText, type DateText } from './date-text.js';

/** In seconds or milliseconds. */
export const UNIX_TIME = /^1\d{9}(?:\d{3})?(?:\.\d+)?$/;

/** The time in a line between readings, as `date`, `date +%s`, `watch` or an `echo` prints it. */
export function parseDateLine(text: string): DateText | null {
  if (/^[12]\d{9}(?:\d{3}|\.\d{1,9})?$/.test(text)) {
    const date = { year: 1970, first: 1, second: 1, unordered: null };
    return {
      date,
      timeMs: Math.round(Number(text) * (Number(text) < 1e12 ? 1000 : 1)),
      wrapMs: DAY_MS,
      rest: '',
    };
  }
  const parsed = parseDateText(text.replace(/^Every \d.*\s{2}(?:\S+: )?(?=\p{L}{3} \p{L}{3} )/u, ''));
  if (!parsed) return null;
  // Half a stamp counts only on a line of its own: a progress bar has times in it too.
  const isWhole = parsed.date !== null && !Number.isNaN(parsed.timeMs);
  const hasReadings = /\d ?(?:%|mib|w\b)|\d, ?\d|\d\s+\d+\s+\d/.test(parsed.rest);
  return (isWhole ? hasReadings : /\d/.test(parsed.rest) || parsed.rest.length > 24) ? null : parsed;
}

/** The date or time in a cell, provided that there is nothing else in it but a weekday or a zone. */
export function parseStampCell(text: string): DateText | null {
  const parsed = parseDateText(text);
  return parsed && !/\d/.test(parsed.rest) && parsed.rest.trim().length <= 20 ? parsed : null;
}
