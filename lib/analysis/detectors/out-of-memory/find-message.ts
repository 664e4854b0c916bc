import { LIBRARY_PATTERNS } from './messages/libraries.js';
import { LLM_SERVER_PATTERNS } from './messages/llm-servers.js';
import { matches, type MessagePattern, says, type Statement, type Surroundings } from './messages/pattern.js';
import { PYTORCH_PATTERNS } from './messages/pytorch.js';
import { RUNTIME_PATTERNS } from './messages/runtime.js';
import { TENSORFLOW_PATTERNS } from './messages/tensorflow.js';
import { stageOf } from './stage.js';

/** How much squashed text a message needs before its key phrase, and from it on. */
export const CHARACTERS_BEFORE = 24_000;
export const CHARACTERS_AFTER = 4000;

/** Only the last few uses of a pattern in a stretch are read, so that a flood of them costs no more. */
const READS_PER_PATTERN = 8;

const ANY_PATTERN =
  /memory|alloc|vram|kvcache|maxseqlen|tacticdevice|dsttensor|in-?use|capaci?ty|8007000e|buffersizelimit|gotanoom/;

const SPECIFIC_PATTERNS = [
  PYTORCH_PATTERNS,
  TENSORFLOW_PATTERNS,
  LLM_SERVER_PATTERNS,
  LIBRARY_PATTERNS,
].flat();

const PATTERNS = [...RUNTIME_PATTERNS, ...SPECIFIC_PATTERNS];
const ANY_KEY = PATTERNS.map(({ key }) => key).join('|');

/** A message, with how much it tells. */
export interface Found {
  statement: Statement;
  around: Surroundings;
  weight: number;
}

/** A warning, or the runtime's error with no size, counts least; a request together with what was in use, most. */
function weigh(statement: Statement, specific: boolean): number {
  const { warningOnly, overBudget, requestedBytes, capacityBytes, allocatedBytes } = statement;
  if (warningOnly === true) return 0;
  if (statement.isFragment) return (capacityBytes ?? allocatedBytes) ? 0.75 : 0;
  if (!specific) return requestedBytes ? 0.5 : 0;
  if (overBudget) return 4;
  return 1 + (requestedBytes ? 2 : 0) + ((capacityBytes ?? allocatedBytes) ? 1 : 0);
}

/** The message that tells more, or else the later one, since a job may have recovered from the earlier. */
export function preferred(earlier: Found | null, later: Found | null): Found | null {
  if (!earlier || !later) return earlier ?? later;
  if (earlier.weight !== later.weight) return earlier.weight > later.weight ? earlier : later;
  // A launcher's summary repeats the message without its traceback.
  const repeats = later.statement.requestedBytes === earlier.statement.requestedBytes;
  return repeats && !later.statement.stage && earlier.statement.stage ? earlier : later;
}

function usesOf(
  pattern: MessagePattern,
  text: string,
  from: number,
  to: number,
): (Found & { index: number })[] {
  const starts = matches(text, pattern.key).map(({ index }) => index);
  return starts
    .map((index, order) => ({
      index,
      end: Math.min(starts[order + 1] ?? Infinity, index + CHARACTERS_AFTER),
    }))
    .filter(({ index }) => index >= from && index < to)
    .slice(-READS_PER_PATTERN)
    .flatMap(({ index, end }) => {
      const around = {
        before: text.slice(Math.max(0, index - CHARACTERS_BEFORE), index),
        message: text.slice(index, end),
      };
      const read = pattern.read(around);
      if (!read) return [];
      const statement = { ...read, stage: read.stage ?? stageOf(around) };
      return [{ index, statement, around, weight: weigh(statement, SPECIFIC_PATTERNS.includes(pattern)) }];
    });
}

/** The most telling message whose key phrase starts in `text` between `from` and `to`. */
export function findMessage(text: string, from: number, to: number): Found | null {
  if (!ANY_PATTERN.test(text)) return null;
  return PATTERNS.flatMap((pattern) => usesOf(pattern, text, from, to))
    .sort((a, b) => a.index - b.index)
    .reduce<Found | null>(preferred, null);
}

/** Whether one squashed line has a message's key phrase. Far cheaper than reading the message. */
export function holdsMessage(line: string): boolean {
  return ANY_PATTERN.test(line) && says(line, ANY_KEY);
}
