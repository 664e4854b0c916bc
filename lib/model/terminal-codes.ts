import { stripVTControlCharacters } from 'node:util';

// Node's function takes quadratic time on a long false code, so it sees only the start of each.
const TERMINAL_CODE = /\p{Cc}[[(\]]\P{Cc}{0,40}/gu;

/** Text without its colours and cursor movements. */
export function stripTerminalCodes(text: string): string {
  return text.replace(TERMINAL_CODE, (code) => stripVTControlCharacters(code));
}
