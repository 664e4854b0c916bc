import type { Maybe } from '../../../../model/metrics.js';
import type { OomFacts } from '../../../../wording/out-of-memory-advice.js';
import { DIGIT_BREAK } from '../log-lines.js';

/** What a message says, before any reasoning. Whatever it does not say is left out. */
export interface Statement extends Partial<Omit<OomFacts, 'device' | 'batchSize'>> {
  /** All that the failing process holds, inside its pool and outside. */
  processBytes?: Maybe;
  /** The processes that the message lists, which may include the failing one. */
  listed?: { pid: number; bytes: number }[];
  /** The framework itself found that the work exceeds its budget. Completes "It ran out: ...". */
  overBudget?: string;
  /** The framework would not start, and held nothing yet: the size of the work is beside the point. */
  refusedAtStart?: boolean;
  /** `allocatedBytes` may count idle memory too, or other processes'. */
  allocatedIsLoose?: boolean;
  /** It was not the framework's allocator that failed, but a call such as the one that makes a context. */
  outsideAllocator?: boolean;
  /** It is only a piece of a message, or a wrapper's summary of one, so any whole message tells more. */
  isFragment?: boolean;
}

/** The squashed text around a message's key phrase. */
export interface Surroundings {
  /** Up to the key phrase: room for a traceback. */
  before: string;
  /** From the key phrase on, and not into the next message of the same pattern. */
  message: string;
}

/** One message by which a framework says that GPU memory ran out. */
export interface MessagePattern {
  /** The key phrase, as `phrase` takes it. */
  key: string;
  /** Gives null for a look-alike. */
  read: (around: Surroundings) => Statement | null;
}

const PLACEHOLDERS = new Map([
  ['<size>', `(\\d[\\d,.${DIGIT_BREAK}]{0,30}(?:e\\+?\\d{1,2})?(?:[kmgtpe]i?b|[kmgt]|bytes?|b))`],
  ['<count>', '(\\d{1,20})'],
  ['<gpu>', '(\\d{1,3})'],
]);

/** C's printf follows the locale. A comma between thousands has exactly three digits after it. */
const DECIMAL_COMMA = /,(?=(?:\d{1,2}|\d{4,})[a-z])/;

const compiled = new Map<string, RegExp>();

/**
 * A pattern for squashed text, written with spaces so that it can be read. `<size>` captures a number with
 * a unit, and `<count>` and `<gpu>` one without. Every repeat must be bounded, to keep scanning linear.
 */
export function phrase(source: string): RegExp {
  let pattern = compiled.get(source);
  if (!pattern) {
    const squashed = source.replaceAll(' ', '').replace(/<\w+>/g, (name) => PLACEHOLDERS.get(name) ?? name);
    compiled.set(source, (pattern = new RegExp(squashed, 'g')));
  }
  return pattern;
}

export function says(text: string, source: string): boolean {
  return text.search(phrase(source)) >= 0;
}

export function matches(text: string, source: string): RegExpExecArray[] {
  return [...text.matchAll(phrase(source))];
}

/** A captured size or count as a number. Every unit is binary, as GPU tools mean them. */
export function toNumber(captured: string | undefined): Maybe {
  const plain = captured?.replaceAll(DIGIT_BREAK, '').replace(DECIMAL_COMMA, '.').replaceAll(',', '') ?? '';
  const [, digits, unit] = /^([\d.]+(?:e\+?\d+)?)([kmgtpe]?)/.exec(plain) ?? [];
  const value = Number(digits) * 1024 ** (unit ? 'kmgtpe'.indexOf(unit) + 1 : 0);
  return Number.isFinite(value) ? Math.round(value) : null;
}

/** The number that the first matching pattern captures. */
export function figure(text: string, ...sources: string[]): Maybe {
  for (const source of sources) {
    const [match] = text.matchAll(phrase(source));
    if (match) return toNumber(match[1]);
  }
  return null;
}

/** The number that a pattern captures where it last matches. */
export function lastFigure(text: string, source: string): Maybe {
  return toNumber(matches(text, source).at(-1)?.[1]);
}

/** The answer of the clue that stands nearest to the key phrase, within `reach` characters. */
export function nearest<Answer>(
  { before, message }: Surroundings,
  clues: readonly (readonly [source: string, answer: Answer])[],
  reach: number,
): Answer | null {
  const lead = before.slice(-reach);
  const text = lead + message.slice(0, reach);
  let best: { distance: number; answer: Answer } | undefined;
  for (const [source, answer] of clues) {
    for (const { index } of matches(text, source)) {
      const distance = Math.abs(index - lead.length);
      if (!best || distance < best.distance) best = { distance, answer };
    }
  }
  return best?.answer ?? null;
}
