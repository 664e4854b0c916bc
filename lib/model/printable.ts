// Controls, line separators, and the marks that reorder text on screen.
const UNPRINTABLE = /[\p{Cc}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu;

const hex = (character: string, digits: number) => character.charCodeAt(0).toString(16).padStart(digits, '0');

/** Makes text from outside safe on one line of a terminal, by spelling out its control characters. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (found) =>
    found <= '\xff' ? `\\x${hex(found, 2)}` : `\\u${hex(found, 4)}`,
  );
}

/** One line of JSON that is as safe on a terminal, and parses to the same value. */
export function jsonLine(value: unknown): string {
  return JSON.stringify(value).replace(UNPRINTABLE, (found) => `\\u${hex(found, 4)}`);
}
