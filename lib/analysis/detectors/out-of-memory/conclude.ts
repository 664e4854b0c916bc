import type { Maybe } from '../../../model/metrics.js';
import type { OomCause, OomExplanation } from '../../../model/oom.js';
import { TIB } from '../../../model/units.js';
import * as words from '../../../wording/out-of-memory.js';
import type { OomReason } from '../../../wording/out-of-memory.js';
import { adviceFor, mayBeTooLarge, type OomFacts } from '../../../wording/out-of-memory-advice.js';
import { sentences } from '../../../wording/phrasing.js';

export interface OomVerdict extends OomReason {
  cause: OomCause;
  likelyCauses?: OomCause[];
  pids?: number[];
}

/** No card comes near this, so a larger request is too large for whichever it was. */
export const LARGEST_CARD_BYTES = TIB;

function dependsOnBatch({ stage }: OomFacts): boolean {
  return stage === null || stage === 'forward' || stage === 'backward';
}

/** Half, which finds a size that fits in few tries; less when the failed request alone shows that half is too many. */
function nextBatchSize(facts: OomFacts, cause: OomCause): Maybe {
  const { batchSize, requestedBytes, capacityBytes, limitBytes } = facts;
  if (batchSize === null || !dependsOnBatch(facts) || cause === 'other-process' || cause === 'leak')
    return null;
  let share = 0.5;
  if (cause === 'single-allocation-too-large' && requestedBytes !== null) {
    const roomBytes =
      facts.limit === 'buffer' ? (limitBytes ?? requestedBytes) : (capacityBytes ?? LARGEST_CARD_BYTES);
    if (requestedBytes / batchSize > roomBytes) return null;
    // Leave as much again for the tensor's result or its gradient.
    share *= Math.min(1, roomBytes / requestedBytes);
  }
  return batchSize === 1 ? null : Math.max(1, Math.floor(batchSize * share));
}

/** Words a verdict, and adds the next steps that follow from it. */
export function conclude(facts: OomFacts, verdict: OomVerdict): OomExplanation {
  const { cause, reason, likelyCauses = [], pids = [], advice = [] } = verdict;
  const worthShrinking = cause !== 'unknown' || mayBeTooLarge(likelyCauses);
  const next = worthShrinking ? nextBatchSize(facts, cause) : null;
  const oom = { ...facts, cause, likelyCauses, pids, nextBatchSize: next };
  const remarks = sentences(facts.warningOnly && words.WARNING_ONLY, facts.remark);
  return { ...oom, summary: words.summary(oom, reason), advice: [...remarks, ...advice, ...adviceFor(oom)] };
}
