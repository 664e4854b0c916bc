import {
  anyString,
  arrayOf,
  integerBetween,
  numberBetween,
  oneOf,
  satisfying,
  type Rules,
} from '../../model/options.js';
import { MAX_CARDS } from './limits.js';

/** Settles what another tool's log leaves open. A recording needs none of these. */
export interface LogOptions {
  /**
   * Names every column in order, as in `['timestamp', 'memory.used [GiB]', '-']`, where `-` skips one; or
   * renames some of the header's, as in `['vram=memory.used']`.
   */
  columns?: readonly string[];
  /** Time between samples, for a log without a clock. Default: 1000, with a warning. */
  intervalMs?: number;
  /** How many cards take turns in a log whose rows do not name theirs. Default: inferred. */
  cards?: number;
  /** How to read a date such as 01/02/2025. Default: inferred. */
  dateOrder?: 'dmy' | 'mdy';
  /** Reads values out of each line of free text, by the names of its groups, as in `/mem (?<used>\d+ MB)/`. */
  pattern?: string | RegExp;
}

export const LOG_RULES: Rules<LogOptions> = {
  columns: arrayOf(anyString, { nonEmpty: true }),
  intervalMs: numberBetween(0.1, 86_400_000),
  cards: integerBetween(1, MAX_CARDS),
  dateOrder: oneOf(['dmy', 'mdy']),
  pattern: satisfying(
    'a regular expression, or its text',
    (value) => typeof value === 'string' || value instanceof RegExp,
  ),
};
