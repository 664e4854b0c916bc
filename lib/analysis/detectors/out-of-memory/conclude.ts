import type { Site } from '../../../model/allocations.js';
import type { Maybe } from '../../../model/metrics.js';
import type { OomCause, OomExplanation } from '../../../model/oom.js';
import { TIB } from '../../../model/units.js';
import type { BatchFit } from '../../../wording/batch-size.js';
import * as words from '../../../wording/out-of-memory.js';
import type { OomReason } from '../../../wording/out-of-memory.js';
import { adviceFor, mayBeTooLarge, type OomFacts } from '../../../wording/out-of-memory-advice.js';
import { sentences } from '../../../wording/phrasing.js';

export interface OomVerdict extends OomReason {
  cause: OomCause;
  likelyCauses?: OomCause[];
  pids?: number[];
  leakingPids?: number[];
  sites?: Site[];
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
  const { cause, reason, likelyCauses = [], pids = [], sites = [], advice = [], checks = [] } = verdict;
  const worthShrinking = cause !== 'unknown' || mayBeTooLarge(likelyCauses);
  const next = worthShrinking ? nextBatchSize(facts, cause) : null;
  const { leakingPids } = verdict;
  const leaking = leakingPids?.length ? { leakingPids } : {};
  const oom = { ...facts, cause, likelyCauses, pids, ...leaking, sites, nextBatchSize: next };
  const remarks = sentences(facts.warningOnly && words.WARNING_ONLY, facts.remark);
  return {
    ...oom,
    summary: words.summary(oom, reason),
    advice: [...remarks, ...advice, ...adviceFor({ ...oom, fit: null }), ...checks],
  };
}

/** Whether the batch is no more than a bystander, since the job would fail at any size. */
export function blamesGrowth({ cause, likelyCauses }: OomExplanation): boolean {
  return cause === 'leak' || likelyCauses[0] === 'leak';
}

/** Replaces the guess at a batch size with one that an agent's figures say will fit, or with none. */
export function withFit(oom: OomExplanation, fit: BatchFit | null): OomExplanation {
  if (!fit || blamesGrowth(oom)) return oom;
  const guessed = new Set(adviceFor({ ...oom, fit: null }));
  const fitted = { ...oom, nextBatchSize: oom.cause === 'other-process' ? null : fit.largest };
  const place = Math.max(
    0,
    oom.advice.findIndex((line) => guessed.has(line)),
  );
  const advice = oom.advice
    .filter((line) => !guessed.has(line))
    .toSpliced(place, 0, ...adviceFor({ ...fitted, fit }));
  return { ...fitted, advice };
}
