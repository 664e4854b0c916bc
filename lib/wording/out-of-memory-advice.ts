// The next steps after an out-of-memory error, by its cause.
import type { DeviceInfo } from '../model/device.js';
import type { Maybe } from '../model/metrics.js';
import type { OomCause, OomExplanation } from '../model/oom.js';
import { formatBytes } from '../model/units.js';
import { frameworkAdvice, FRAMEWORKS, type Remedy } from './frameworks.js';
import { pidNames } from './holders.js';

/** The part of an explanation that was read or measured, rather than concluded. */
export type OomFacts = Omit<
  OomExplanation,
  'cause' | 'likelyCauses' | 'pids' | 'nextBatchSize' | 'summary' | 'advice'
>;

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
  const failed = FRAMEWORKS.filter((name) => name === (facts.wrapper ?? facts.framework));
  return frameworkAdvice(remedy, failed);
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

export function adviceFor(facts: Omit<OomExplanation, 'summary' | 'advice'>): string[] {
  const { cause, pids, likelyCauses, nextBatchSize: next } = facts;
  switch (cause) {
    case 'other-process':
      return [
        pids.length > 0
          ? `Wait for ${pidNames(pids, 5)} to finish, or stop ${pids.length > 1 ? 'those that are' : 'it if it is'} yours.`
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

/** Names another card with room: for the whole job if it `fits`, or else for a part. */
export function otherCardAdvice(
  oom: OomFacts,
  { index, uuid }: DeviceInfo,
  freeBytes: number,
  fits: boolean,
): string[] {
  const room = `GPU ${index} has ${formatBytes(freeBytes)} free`;
  if (fits) {
    const choice = uuid ?? `${index} CUDA_DEVICE_ORDER=PCI_BUS_ID`;
    return [`${room}: run there with CUDA_VISIBLE_DEVICES=${choice}.`];
  }
  return [
    `${room}: too little for the whole job, but it could take a part.`,
    ...settingsFor(oom, 'spread-model'),
  ];
}
