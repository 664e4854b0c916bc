import { codeSpans, type TextSpan } from './code-spans.js';
import { breakablePieces, LONGEST_PIECE } from './line-breaks.js';
import { type Markup, markup } from './markup.js';

/** What reads badly across two lines: a figure and its unit, a time, a date, and a card or process and its number. */
const PAIR =
  /((?<![\d.])(?:\d+ (?:d|h|min) (?=[\d.]+ (?:h|min|s)\b))?[\d.]+ (?:[KMGT]i?B(?:\/\w+)?|ms|s|min|h|d|W|MHz|°C)\b|\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d UTC|\b(?:GPU|PID)s? \d+(?:-\d+)?)/;

/** Text whose figures stay with their units. */
export function plain(text: string): Markup[] {
  return text
    .split(PAIR)
    .map((part, at) => (at % 2 ? markup`<span class="pair">${part}</span>` : markup`${part}`));
}

/** A browser would break a line after any hyphen, as in `--ctx-size`. */
function withWholeWords(piece: string): Markup[] {
  const isAtRisk = (word: string) => word.includes('-') && word.length <= LONGEST_PIECE;
  return piece
    .split(/( )/)
    .map((word) => (isAtRisk(word) ? markup`<span class="pair">${word}</span>` : markup`${word}`));
}

/** A name or a path, which breaks at its punctuation. */
export function breakable(text: string): Markup[] {
  return breakablePieces(text).map((piece, at) => markup`${at > 0 && markup`<wbr>`}${withWholeWords(piece)}`);
}

/** Each piece of code is one box with the punctuation around it, so that it moves to the next line whole. */
export function spansOf(spans: readonly TextSpan[]): Markup[] {
  const opening = (at: number) => (spans[at + 1]?.isCode && spans[at]?.text.endsWith('(') ? '(' : '');
  const closing = (at: number) =>
    spans[at - 1]?.isCode && !spans[at]?.isCode
      ? (/^(?:[).,;:]{1,3}|'s)/.exec(spans[at]?.text ?? '')?.[0] ?? '')
      : '';
  return spans.flatMap(({ text, isCode }, at) =>
    isCode
      ? markup`<span class="box">${!spans[at - 1]?.isCode && opening(at - 1)}<code>${breakable(text)}</code>${closing(at + 1)}</span>`
      : plain(text.slice(closing(at).length, text.length - opening(at).length)),
  );
}

/** A sentence, with its code set as code. `known` finds a name that is shaped like a word. */
export function prose(text: string, known?: { name: string; at: number }): Markup[] {
  if (!known) return spansOf(codeSpans(text));
  const { name, at } = known;
  return spansOf([
    ...codeSpans(text.slice(0, at)),
    { text: name, isCode: true },
    ...codeSpans(text.slice(at + name.length)),
  ]);
}
