import type { ExplainOomOptions, OomExplanation } from '../../../model/oom.js';
import { OomScanner } from './scanner.js';

/** Where errors, and the results of child processes, keep their text and their causes. */
const TEXT_FIELDS = ['stdout', 'stderr', 'cause', 'error', 'errors', 'suppressed'];
const MAX_LINKED_ERRORS = 256;

function pushAll(scanner: OomScanner, value: unknown, seen: Set<object>): void {
  if (typeof value === 'string' || value instanceof Uint8Array) {
    scanner.push(typeof value === 'string' ? value : new TextDecoder().decode(value));
    scanner.push('\n');
    return;
  }
  if (typeof value !== 'object' || value === null || seen.has(value) || seen.size >= MAX_LINKED_ERRORS)
    return;
  seen.add(value);
  if (Array.isArray(value)) {
    for (const item of value) pushAll(scanner, item, seen);
    return;
  }
  const fields = value as Record<string, unknown>;
  const { message, stack } = fields;
  // A stack starts with the message, unless that was changed later.
  if (typeof stack !== 'string' || typeof message !== 'string' || !stack.includes(message)) {
    pushAll(scanner, message, seen);
  }
  pushAll(scanner, stack, seen);
  for (const field of TEXT_FIELDS) pushAll(scanner, fields[field], seen);
}

/**
 * Explains a GPU out-of-memory error from its text alone. It takes a log, or anything that was thrown, and
 * follows `cause`, `errors` and `stderr`. Gives null for any other error, including the host running out.
 */
export function explainOom(errorOrText: unknown, options: ExplainOomOptions = {}): OomExplanation | null {
  const scanner = new OomScanner();
  pushAll(scanner, errorOrText, new Set());
  return scanner.explain(options);
}
