// The next steps after an out-of-memory error, by its cause.
import type { DeviceInfo } from '../model/device.js';
import type { OomCause, OomExplanation } from '../model/oom.js';
import { formatBytes } from '../model/units.js';
import * as batches from './batch-size.js';
import type { BatchFit } from './batch-size.js';
import { cardName } from './cards.js';
import { type Framework, frameworkAdvice, isFramework, type Remedy } from './frameworks.js';
import { pidNames } from './holders.js';
import { sentences } from './phrasing.js';
import { adviseSite } from './sites.js';

/** The part of an explanation that was read or measured, rather than concluded. */
export type OomFacts = Omit<
  OomExplanation,
  'cause' | 'likelyCauses' | 'pids' | 'leakingPids' | 'sites' | 'nextBatchSize' | 'summary' | 'advice'
>;

const TESTS: Record<Exclude<OomCause, 'unknown'>, string> = {
  'other-process':
    'another process holds the card. Test: run `gpuscope snapshot` just before the job starts.',
  'workload-too-large': 'the work does not fit. Test: see whether smaller work runs to the end on that card.',
  'single-allocation-too-large':
    'that one request exceeds the card. Test: compare it with the total that `gpuscope snapshot` shows.',
  leak: 'a leak. Test: see whether it fails only after several equal steps, and a smaller batch only puts that off.',
  fragmentation: 'a fragmented pool. Test: see whether padding inputs to fixed shapes cures it.',
};

/** For an error that nothing but its own text tells of. */
export const MEASURE_IT =
  'To tell these apart, run it under `gpuscope run`, which sees who holds the card and whether memory grows.';

const OVER_CAP_TEST = 'the work needs more than the cap. Test: run it without one.';

/** The program whose settings a user can change. */
export function programOf({ wrapper, backend, framework }: OomFacts): Framework | undefined {
  return [wrapper, backend, framework].find(isFramework);
}

/** The settings of the program that failed. An unnamed one could be any, and gets none. */
export function settingsFor(facts: OomFacts, remedy: Remedy): string[] {
  const program = programOf(facts);
  return program ? frameworkAdvice(remedy, [program]) : [];
}

/** Where a leak is the likeliest cause, smaller work would only put the failure off. */
export function mayBeTooLarge(likelyCauses: readonly OomCause[]): boolean {
  return likelyCauses.includes('workload-too-large') && likelyCauses[0] !== 'leak';
}

/** A program that plans its own use of the card misjudged it, if what failed is the framework beneath. */
function misjudged(facts: OomFacts): string[] {
  return facts.wrapper !== null || facts.serverStage === 'warm-up' ? settingsFor(facts, 'leave-room') : [];
}

type Concluded = Omit<OomExplanation, 'summary' | 'advice'> & { fit: BatchFit | null };

function batchAdvice({ batchSize, nextBatchSize: next, fit }: Concluded): string[] {
  const input = 'lower resolution, shorter sequences';
  if (batchSize === null) return [`Use a smaller batch or a smaller input (${input}).`];
  if (fit && batchSize > 1) {
    return sentences(
      next === null ? batches.SIZE_UNKNOWN : batches.tryLargest(next, batchSize, fit.projected),
      fit.firstShare !== null && batches.splitAdvice(fit.firstShare, batchSize),
    );
  }
  return next === null
    ? [`Even one sample is too large, so shrink the input (${input}) or the model.`]
    : [`Try batch size ${next} instead of ${batchSize}, or a smaller input (${input}).`];
}

function shrinkAdvice(facts: Concluded): string[] {
  const { stage, serverStage, nextBatchSize, fit } = facts;
  if (fit?.overfull) return [batches.noBatchFits(fit.overfull), ...settingsFor(facts, 'smaller-model')];
  const forStage = serverStage ? settingsFor(facts, serverStage) : [];
  if (forStage.length > 0) return [...forStage, ...misjudged(facts)];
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
      ...misjudged(facts),
    ];
  }
  if (stage === 'optimizer' && nextBatchSize === null) {
    return [
      "The optimiser's state grows with the model, not with the batch: use an 8-bit or sharded optimiser, or train fewer parameters.",
    ];
  }
  // llama.cpp takes nearly all of its memory while loading, so with no stage the weights are as likely.
  const forWeights =
    stage === null && facts.framework === 'llama.cpp' ? settingsFor(facts, 'smaller-model') : [];
  return [
    ...batchAdvice(facts),
    ...settingsFor(facts, 'use-less-memory'),
    ...forWeights,
    ...misjudged(facts),
  ];
}

function freeTheCard({ pids, leakingPids }: Concluded): string {
  if (leakingPids)
    return `The leak in ${pidNames(leakingPids, 5)} will take any room that you make. Tell its owner, or restart it if it is yours.`;
  return pids.length > 0
    ? `Wait for ${pidNames(pids, 5)} to finish, or stop ${pids.length > 1 ? 'those that are' : 'it if it is'} yours.`
    : 'Find what holds the card with `gpuscope snapshot` (on the host, if this is a container), and wait for it, or stop it if it is yours.';
}

function neighbourAdvice(facts: Concluded): string[] {
  const { fit, leakingPids } = facts;
  return [
    freeTheCard(facts),
    ...sentences(facts.backend === 'cuda' && 'Or choose another card with CUDA_VISIBLE_DEVICES.'),
    ...sharingAdvice(facts),
    ...(fit?.largest && !leakingPids ? [batches.fitsBeside(fit.largest)] : []),
  ];
}

/** These take most of a card, or keep models on it, so the neighbour is often another copy of the same program. */
function sharingAdvice(facts: OomFacts): string[] {
  const program = programOf(facts);
  if (program === 'ollama') return settingsFor(facts, 'release-model');
  const takesCard = ['vllm', 'sglang', 'tgi', 'tensorflow', 'tfjs', 'jax'].includes(program ?? '');
  return takesCard ? settingsFor(facts, 'limit-pool') : [];
}

function oneRequestAdvice(facts: Concluded): string[] {
  const { limit, stage } = facts;
  const forBuffer = limit === 'buffer' && stage !== 'loading' ? settingsFor(facts, 'smaller-buffer') : [];
  const isTensor = stage !== 'loading' && stage !== 'reserving' && limit !== 'buffer';
  return [
    isTensor
      ? 'Freeing memory cannot help. Check the shapes at the failing line for an unintended broadcast, or do that operation in chunks.'
      : 'Freeing memory cannot help: that one buffer must be smaller.',
    ...(forBuffer.length > 0 ? forBuffer : shrinkAdvice(facts)),
  ];
}

function capAdvice(facts: OomFacts): string[] {
  if (facts.limit !== 'pool') return [];
  return [
    `A setting limits the process to ${formatBytes(facts.limitBytes ?? 0)}: raise or remove that cap.`,
    ...settingsFor(facts, 'raise-cap'),
  ];
}

function adviceByCause(facts: Concluded): string[] {
  const { cause, likelyCauses, nextBatchSize: next, sites } = facts;
  switch (cause) {
    case 'other-process':
      return neighbourAdvice(facts);
    case 'leak':
      return [
        'Fix the leak: anything else only delays the failure.',
        ...(sites[0] ? adviseSite(sites[0]) : settingsFor(facts, 'fix-leak')),
      ];
    case 'fragmentation':
      return [
        ...settingsFor(facts, 'defragment'),
        'Pad or bucket inputs to a few fixed shapes, so that freed blocks can be used again.',
        next === null
          ? 'If it still fails, use a smaller batch or shorter inputs: the step may need more than this one request.'
          : `If it still fails, try a smaller batch: batch size ${next}.`,
      ];
    case 'single-allocation-too-large':
      return oneRequestAdvice(facts);
    case 'workload-too-large':
      return shrinkAdvice(facts);
    case 'unknown':
      return [
        ...likelyCauses.flatMap((likely, rank) => {
          if (likely === 'unknown') return [];
          const test =
            facts.limit === 'pool' && likely === 'workload-too-large' ? OVER_CAP_TEST : TESTS[likely];
          if (rank > 0) return `Or: ${test}`;
          return [`Most likely: ${test}`, ...(likely === 'leak' ? settingsFor(facts, 'fix-leak') : [])];
        }),
        ...(likelyCauses[0] === 'other-process' && !facts.remark ? sharingAdvice(facts) : []),
        ...(mayBeTooLarge(likelyCauses) ? shrinkAdvice(facts) : []),
        ...(likelyCauses.includes('fragmentation') ? settingsFor(facts, 'defragment') : []),
      ];
  }
}

export function adviceFor(facts: Concluded): string[] {
  return [...capAdvice(facts), ...adviceByCause(facts)];
}

/** Names another card with room: for the whole job if it `fits`, or else for a part. */
export function otherCardAdvice(
  oom: OomFacts,
  { index, uuid }: DeviceInfo,
  freeBytes: number,
  fits: boolean,
): string[] {
  const room = `${cardName(index)} has ${formatBytes(freeBytes)} free`;
  if (fits) {
    const choice = uuid ?? `${index} CUDA_DEVICE_ORDER=PCI_BUS_ID`;
    return [`${room}: run there with CUDA_VISIBLE_DEVICES=${choice}.`];
  }
  return [
    `${room}: too little for the whole job, but it could take a part.`,
    ...settingsFor(oom, 'spread-model'),
  ];
}
