import { printable } from '../../model/printable.js';
import type { Style } from './style.js';
import { displayWidth, headOf } from './width.js';

/** A word, or what reads as one: `GPU 0`, `PID 41`, `8.6 GiB`, `4 min 58 s`. */
const WORD =
  /[^ ]+(?:(?:(?<=\bGPU|\bPID|\d (?:min|h|d)) (?=\d)|(?<=\d) (?=(?:[KMGT]iB|B|ms|s|min|h|d|W|MHz|°C)\b))[^ ]+){0,3}/g;

/**
 * Makes text printable and breaks it into lines of at most `width` columns. The first line starts with
 * `lead`, and the others hang beneath it. A word is split only when it is longer than a line.
 */
export function wrap(text: string, width: number, lead = ''): string[] {
  const indent = displayWidth(lead);
  const room = Math.max(2, width - indent);
  const lines: string[] = [];
  let line = '';
  for (let word of printable(text).match(WORD) ?? []) {
    if (line !== '' && displayWidth(line) + 1 + displayWidth(word) <= room) {
      line += ` ${word}`;
      continue;
    }
    if (line !== '') lines.push(line);
    for (let head = headOf(word, room); head !== word; head = headOf(word, room)) {
      lines.push(head);
      word = word.slice(head.length);
    }
    line = word;
  }
  lines.push(line);
  return lines.map((each, at) => ((at === 0 ? lead : ' '.repeat(indent)) + each).trimEnd());
}

/** Like `wrap` for a list, breaking between its items where it can. */
export function wrapItems(items: readonly string[], width: number, lead = '', separator = ';'): string[] {
  const indent = displayWidth(lead);
  const lines: string[] = [];
  items.forEach((item, at) => {
    const text = printable(item) + (at < items.length - 1 ? separator : '');
    const joined = `${lines.at(-1) ?? ''} ${text}`;
    if (at > 0 && displayWidth(joined) <= width) lines[lines.length - 1] = joined;
    else lines.push(...wrap(text, width, at === 0 ? lead : ' '.repeat(indent)));
  });
  return lines;
}

export function splitSentences(text: string): string[] {
  return text.split(/(?<=\.) (?=[A-Z\d])/);
}

/** Like `wrap`, breaking between sentences where it can. */
export function wrapSentences(text: string, width: number): string[] {
  return wrapItems(splitSentences(text), width, '', '');
}

/** A titled list. Empty when it has no items. */
export function listLines(title: string, items: readonly string[], { width, paint }: Style): string[] {
  if (items.length === 0) return [];
  return [...wrap(title, width).map(paint.bold), ...items.flatMap((item) => wrap(item, width, '  - '))];
}

/** Joins blocks of lines with a blank line between, leaving out the empty ones. No newline ends it. */
export function joinBlocks(blocks: readonly (readonly string[])[]): string {
  return blocks
    .filter((block) => block.length > 0)
    .map((block) => block.join('\n'))
    .join('\n\n');
}
