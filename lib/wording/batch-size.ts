// Which batch fits, in words.
import type { Maybe } from '../model/metrics.js';
import { formatBytes } from '../model/units.js';
import { sentences } from './phrasing.js';

/** What an agent's trace of a step shows. */
export interface BatchFit {
  /** Null where no size can be promised. */
  largest: Maybe;
  /** The first step failed, so its end was estimated. */
  projected: boolean;
  /** Under DataParallel, the first card's share of the batch that the job was given. */
  firstShare: Maybe;
  /** What takes more than the card's room at any batch size. */
  overfull: { fixedBytes: number; roomBytes: number } | null;
}

export const SIZE_UNKNOWN =
  'Use a smaller batch or a smaller input. This run does not show which size fits: one short run with a batch that does, under `gpuscope run --batch-size`, gives the largest.';

export function tryLargest(largest: number, batchSize: number, projected: boolean): string {
  const basis = projected
    ? 'estimated to fit, from the part of the step that ran. A run at that size with `--batch-size` gives a closer figure'
    : 'predicted to fit, from a traced step';
  return `Try batch size ${largest} instead of ${batchSize}: it is the largest that is ${basis}.`;
}

export function fitsBeside(largest: number): string {
  return `Beside what is there now, batch size ${largest} is predicted to fit.`;
}

export function noBatchFits({ fixedBytes, roomBytes }: NonNullable<BatchFit['overfull']>): string {
  return `No batch size fits: weights, gradients, optimiser state and whatever else stays need at least ${formatBytes(fixedBytes)} of the ${formatBytes(roomBytes)} that there is room for. Use a smaller or sharded model, an 8-bit optimiser, or train fewer parameters.`;
}

export function splitAdvice(firstShare: number, batchSize: number): string {
  return `Under DataParallel, batch size ${batchSize} is balanced by gpu0_bsz=${firstShare} in BalancedDataParallel; DistributedDataParallel is the lasting cure.`;
}

/** For a job that ran. */
export function describeFit(batchSize: number, largest: number, firstShare: Maybe): string[] {
  return sentences(
    `The job ran with ${batchSize}. The largest batch that is predicted to fit is ${largest}, for inputs no longer than this run's.`,
    firstShare !== null && splitAdvice(firstShare, batchSize),
  );
}
