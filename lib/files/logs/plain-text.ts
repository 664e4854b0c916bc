import { stripVTControlCharacters } from 'node:util';

// Node's function takes quadratic time on a long false code, so it sees only the start of each.
const TERMINAL_CODE = /\p{Cc}[[(\]]\P{Cc}{0,40}/gu;
// A Latin-1 file's degree signs and no-break spaces are decoded as U+FFFD, and are known by their place.
const DEGREE = /\ufffd(?=C\b)/g;
const SPACE = /\u00a0|(?<=\d)\ufffd(?=\d{3}(?!\d)|[%a-z])/gi;

/** Text without what terminals, crashes and editors leave in it: colours, NULs, marks and no-break spaces. */
export function plainText(text: string): string {
  if (/^[ -~]*$/.test(text)) return text;
  return text
    .replace(TERMINAL_CODE, (code) => stripVTControlCharacters(code))
    .replaceAll('\x1b', '')
    .replace(/[\0\ufeff]/g, '')
    .replace(DEGREE, '°')
    .replace(SPACE, ' ');
}
