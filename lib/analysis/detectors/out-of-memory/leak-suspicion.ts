// What a job's memory did before it failed, where that suggests a leak and is too little for a `leak` finding.
import * as words from '../../../wording/out-of-memory.js';
import type { OomFacts } from '../../../wording/out-of-memory-advice.js';
import type { OomVerdict } from './conclude.js';
import type { FailedCard } from './failed-card.js';
import { AS_FULL_SHARE, heldBytes, type Moment } from './history.js';
import { isBeforeWork, takesPoolUpFront } from './likely-causes.js';

/** One pass through a model climbs evenly too, layer by layer, but is usually over sooner than this. */
const LEAST_CLIMB_MS = 3000;
/** Two rises are weights and a batch; a third like them is a pattern. */
const LEAST_RISES = 3;
/** How far a climb may stray from a straight line, as a share of its height. Weights and then a pass stray further. */
const MOST_BEND = 0.15;
/** Work that goes on for this long has been through its batch, so the batch fitted. It also covers the time to die. */
const MANY_STEPS_MS = 5000;

interface High {
  moment: Moment;
  timeMs: number;
  bytes: number;
}

/** Each moment at which the job's side of the card was fuller than ever. Swings below those do not matter. */
function highsOf({ history, others }: FailedCard): High[] {
  const highs: High[] = [];
  for (const moment of history) {
    const held = moment.holders?.filter(({ pid }) => others.some((other) => other.pid === pid)) ?? [];
    const bytes = (moment.usedBytes ?? NaN) - heldBytes(held);
    if (bytes > (highs.at(-1)?.bytes ?? 0)) highs.push({ moment, timeMs: moment.timeMs, bytes });
  }
  return highs;
}

function isStraight(highs: readonly High[], from: High, to: High): boolean {
  return highs.every(({ timeMs, bytes }) => {
    const risen = (bytes - from.bytes) / (to.bytes - from.bytes);
    return Math.abs(risen - (timeMs - from.timeMs) / (to.timeMs - from.timeMs)) <= MOST_BEND;
  });
}

function climbed(highs: readonly High[], endMs: number): words.OomReason | null {
  const to = highs.at(-1);
  if (!to) return null;
  for (const [index, from] of highs.slice(0, 1 - LEAST_RISES).entries()) {
    const spanMs = to.timeMs - from.timeMs;
    // The first rise took an interval too.
    const rises = highs.length - index;
    if ((spanMs * rises) / (rises - 1) < LEAST_CLIMB_MS || from.bytes > to.bytes * AS_FULL_SHARE) break;
    const stopped = endMs - to.timeMs > Math.max(MANY_STEPS_MS, spanMs / 2);
    if (!stopped && isStraight(highs.slice(index), from, to))
      return words.climbed(to.bytes - from.bytes, spanMs);
  }
  return null;
}

/** `fillsRoom` says that the job held all that it could, so that a pool may have hidden what grew. */
export function suspectedLeak(oom: OomFacts, failed: FailedCard, fillsRoom: boolean): OomVerdict | null {
  const end = failed.history.at(-1);
  if (!end || isBeforeWork(oom)) return null;
  const highs = highsOf(failed);
  const leakFirst = {
    cause: 'unknown',
    likelyCauses: ['leak', 'workload-too-large'],
  } satisfies Partial<OomVerdict>;
  const climb = climbed(highs, end.timeMs);
  if (climb) return { ...leakFirst, ...climb };

  // An optimiser makes its state in the first step, however long that takes.
  if (!(fillsRoom || takesPoolUpFront(oom)) || oom.stage === 'optimizer') return null;
  const level = highs.find(({ bytes }) => bytes >= (highs.at(-1)?.bytes ?? 0) * AS_FULL_SHARE);
  if (!level) return null;
  const workMs = end.workMs - level.moment.workMs;
  if (workMs >= MANY_STEPS_MS) return { ...leakFirst, ...words.workedInsidePool(oom, level.bytes, workMs) };
  // Light work reads as none, and so does building a graph before the first step.
  const heldMs = end.timeMs - level.timeMs;
  if (!takesPoolUpFront(oom) || heldMs < 2 * MANY_STEPS_MS) return null;
  return {
    cause: 'unknown',
    likelyCauses: ['workload-too-large', 'leak'],
    ...words.heldPool(oom, level.bytes, heldMs),
  };
}
