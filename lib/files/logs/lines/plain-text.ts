import { stripTerminalCodes } from '../../../model/terminal-codes.js';

// A Latin-1 file's degree signs and no-break spaces are decoded as U+FFFD, and are known by their place.
const DEGREE = /\ufffd(?=C\b)/g;
const SPACE = /\u00a0|(?<=\d)\ufffd(?=\d{3}(?!\d)|[%a-z])/gi;

/** Text without what terminals, crashes and editors leave in it: colours, NULs, marks and no-break spaces. */
export function plainText(text: string): string {
  if (/^[ -~]*$/.test(text)) return text;
  return stripTerminalCodes(text)
    .replaceAll('\x1b', '')
    .replace(/[\0\ufeff]/g, '')
    .replace(DEGREE, '°')
    .replace(SPACE, ' ');
}
