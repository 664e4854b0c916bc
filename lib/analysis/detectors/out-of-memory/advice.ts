import type { Maybe } from '../../../model/metrics.js';
import type { OomCause, OomExplanation, OomStage } from '../../../model/oom.js';
import { formatBytes, TIB } from '../../../model/units.js';
import { frameworkAdvice, FRAMEWORKS, type Remedy } from '../../../wording/frameworks.js';

/** The part of an explanation that was read or measured, rather than concluded. */
export type OomFacts = Omit<
  OomExplanation,
  'cause' | 'likelyCauses' | 'pids' | 'nextBatchSize' | 'summary' | 'advice'
>;

export interface Verdict {
  cause: OomCause;
  /** The evidence, as the second half of a sentence. */
  reason: string;
  likelyCauses?: OomCause[];
  pids?: number[];
  /** Goes before the usual advice for the cause. */
  advice?: string[];
}

/** No card comes near this, so a larger request is too large for whichever it was. */
export const LARGEST_CARD_BYTES = TIB;

const STAGE_PHRASES: Record<OomStage, string> = {
  loading: ' while loading the model',
  reserving: ' while reserving its cache at start-up',
  forward: ' in the forward pass',
  backward: ' in the backward pass',
  optimizer: " in the optimiser's step",
};

const TESTS: Record<Exclude<OomCause, 'unknown'>, string> = {
  'other-process':
    'another process holds the card. Test: run `gpuscope snapshot` just before the job starts.',
  'workload-too-large':
    'the work does not fit. Test: run it under `gpuscope run`, and see whether the job alone fills the card.',
  'single-allocation-too-large':
    'that one request exceeds the card. Test: compare it with the total that `gpuscope snapshot` shows.',
  leak: 'a leak. Test: see whether it fails only after several equal steps, and a smaller batch only puts that off; `gpuscope run` then shows a rising floor.',
  fragmentation: 'a fragmented pool. Test: see whether padding inputs to fixed shapes cures it.',
};

/** The settings of the framework that failed. An unnamed one could be any, and gets none. */
export function settingsFor(facts: OomFacts, remedy: Remedy): string[] {
  const name = facts.wrapper ?? facts.framework;
  return frameworkAdvice(
    remedy,
    FRAMEWORKS.filter((framework) => framework === name),
  );
}

function dependsOnBatch({ stage }: OomFacts): boolean {
  return stage === null || stage === 'forward' || stage === 'backward';
}

/** Half, which finds a size that fits in few tries; less when the failed request alone shows that half is too many. */
function nextBatchSize(facts: OomFacts, cause: OomCause): Maybe {
  const { batchSize, requestedBytes, capacityBytes } = facts;
  if (batchSize === null || !dependsOnBatch(facts) || cause === 'other-process' || cause === 'leak')
    return null;
  let share = 0.5;
  if (cause === 'single-allocation-too-large' && requestedBytes !== null) {
    const roomBytes = capacityBytes ?? LARGEST_CARD_BYTES;
    if (requestedBytes / batchSize > roomBytes) return null;
    // A tensor seldom lives alone: leave as much again for its result or its gradient.
    share = roomBytes / requestedBytes / 2;
  }
  return batchSize === 1 ? null : Math.max(1, Math.floor(batchSize * share));
}

function shrinkAdvice(facts: OomFacts, next: Maybe): string[] {
  const { stage, batchSize } = facts;
  if (stage === 'loading') {
    return [
      'No batch had run yet, so the batch size is not the cause: the weights need more room, or must take less.',
      ...settingsFor(facts, 'smaller-model'),
    ];
  }
  if (stage === 'reserving') {
    return [
      'Ask for a shorter context or fewer sequences at once.',
      ...settingsFor(facts, 'use-less-memory'),
    ];
  }
  if (stage === 'optimizer') {
    return [
      "The optimiser's state grows with the model, not with the batch: use an 8-bit or sharded optimiser, or train fewer parameters.",
    ];
  }
  const input = 'lower resolution, shorter sequences';
  const first =
    batchSize === null
      ? `Use a smaller batch or a smaller input (${input}).`
      : next === null
        ? `Even one sample is too large, so shrink the input (${input}) or the model.`
        : `Try batch size ${next} instead of ${batchSize}, or a smaller input (${input}).`;
  return [first, ...settingsFor(facts, 'use-less-memory')];
}

function adviceFor(facts: OomFacts, verdict: Verdict, next: Maybe): string[] {
  const { cause, pids = [], likelyCauses = [] } = verdict;
  switch (cause) {
    case 'other-process':
      return [
        pids.length > 0
          ? `Wait for PID ${pids.slice(0, 5).join(', ')} to finish, or stop it if it is yours.`
          : 'Find what holds the card with `gpuscope snapshot` (on the host, if this is a container), and wait for it, or stop it if it is yours.',
        'Or choose another card with CUDA_VISIBLE_DEVICES.',
        ...(facts.framework === 'vllm' ? settingsFor(facts, 'limit-pool') : []),
      ];
    case 'leak':
      return ['Fix the leak: anything else only delays the failure.', ...settingsFor(facts, 'fix-leak')];
    case 'fragmentation':
      return [
        ...settingsFor(facts, 'defragment'),
        'Pad or bucket inputs to a few fixed shapes, so that freed blocks can be used again.',
        ...(next === null ? [] : [`If it still fails, try batch size ${next}.`]),
      ];
    case 'single-allocation-too-large':
      return [
        'Freeing memory cannot help. Check the shapes at the failing line for an unintended broadcast, or do that operation in chunks.',
        ...shrinkAdvice(facts, next),
      ];
    case 'workload-too-large':
      return shrinkAdvice(facts, next);
    case 'unknown':
      return [
        ...likelyCauses.flatMap((likely, rank) =>
          likely === 'unknown' ? [] : `${rank === 0 ? 'Most likely' : 'Or'}: ${TESTS[likely]}`,
        ),
        ...(likelyCauses[0] === 'leak' ? settingsFor(facts, 'fix-leak') : []),
        ...(likelyCauses.includes('workload-too-large') ? shrinkAdvice(facts, next) : []),
        ...(likelyCauses.includes('fragmentation') ? settingsFor(facts, 'defragment') : []),
      ];
  }
}

/** Words a verdict, and adds the next steps that follow from it. */
export function conclude(facts: OomFacts, verdict: Verdict): OomExplanation {
  const { cause, reason, likelyCauses = [], pids = [], advice = [] } = verdict;
  const { gpu, device, stage, requestedBytes } = facts;
  const ordinal = gpu === null || gpu === device ? '' : ` (CUDA device ${gpu})`;
  const card =
    device === null ? (gpu === null ? 'The GPU' : `CUDA device ${gpu}`) : `GPU ${device}${ordinal}`;
  const request = requestedBytes === null ? '' : ` on a request for ${formatBytes(requestedBytes)}`;
  const worthShrinking = cause !== 'unknown' || likelyCauses.includes('workload-too-large');
  const next = worthShrinking ? nextBatchSize(facts, cause) : null;
  return {
    ...facts,
    cause,
    likelyCauses,
    pids,
    nextBatchSize: next,
    summary: `${card} ran out of memory${request}${stage ? STAGE_PHRASES[stage] : ''}: ${reason}.`,
    advice: [...advice, ...adviceFor(facts, verdict, next)],
  };
}
