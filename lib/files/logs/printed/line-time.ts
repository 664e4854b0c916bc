import { parseDateText, type DateText } from '../time/date-text.js';
import { parseDateLine } from '../time/stamp-text.js';

/** Loggers put the time first. */
const REACH = 120;
const CLOCK =
  /\d:\d\d:\d\d(?:[.,]\d{1,9})?(?: ?[AP]M\b)?(?:Z|[+-]\d\d:?\d\d\b)?(?: [A-Z]{3,5}(?= \d{4}\b))?(?: 20\d\d\b)?/;
/** What may stand before a time that has no year: a level, and a month and day. Other words make it an estimate or a duration. */
const YEARLESS =
  /^\W{0,5}(?:[A-Z]{4,8}\W{1,3}|[IWE])?(?:\d\d[-/]?\d\d )?(\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?: ?[AP]M)?)/;
const UNIX_TIME = /(?:^\[?|\b(?:time|timestamp|ts)["']? ?[=:] ?)([12]\d{9}(?:\.\d{1,9})?)(?![\d.])/;

/** When a line of a program's output was printed, if it says. */
export function timeOfLine(line: string): DateText | null {
  const start = line.slice(0, REACH);
  const clock = CLOCK.exec(start);
  if (!clock) return parseDateLine(UNIX_TIME.exec(start)?.[1] ?? '');
  const dated = parseDateText(start.slice(0, clock.index + clock[0].length));
  return dated?.date ? dated : parseDateText(YEARLESS.exec(start)?.[1] ?? '');
}
