import { GpuscopeError } from '../model/errors.js';
import {
  anObject,
  arrayOf,
  checkOptions,
  checkValue,
  integerBetween,
  numberBetween,
  type Rules,
} from '../model/options.js';
import { formatBytes, MIB } from '../model/units.js';

/** The most memory that a job used at one batch size. */
export interface BatchMeasurement {
  batchSize: number;
  peakBytes: number;
}

export interface FitBatchSizeOptions {
  /** What the job may use: the card's memory, less what others hold. */
  capacityBytes: number;
  /** The share of that to leave free, for fragmentation and longer inputs. Default 10. */
  marginPercent?: number;
}

const RULES: Rules<FitBatchSizeOptions> = {
  capacityBytes: numberBetween(1),
  marginPercent: numberBetween(0, 90),
};

/** Allocators round to 2 MiB, and a pool that was taken up front wobbles by less than 1%. */
const LEAST_RISE_BYTES = 2 * MIB;
const LEAST_RISE_SHARE = 0.01;
/** How far a measurement may lie from the line, as a share of the whole rise. */
const MOST_SCATTER_SHARE = 0.15;

function refuse(why: string): never {
  throw new GpuscopeError('BAD_INPUT', `Cannot fit a batch size: ${why}`);
}

/** The highest peak at each batch size, smallest batch first. */
function worstBySize(measurements: readonly BatchMeasurement[]): BatchMeasurement[] {
  checkValue('The measurements of fitBatchSize', measurements, arrayOf(anObject));
  const peaks = new Map<number, number>();
  for (const { batchSize, peakBytes } of measurements) {
    checkValue("A measurement's batchSize", batchSize, integerBetween(1));
    checkValue("A measurement's peakBytes", peakBytes, numberBetween(1));
    peaks.set(batchSize, Math.max(peakBytes, peaks.get(batchSize) ?? 0));
  }
  return [...peaks].sort(([a], [b]) => a - b).map(([batchSize, peakBytes]) => ({ batchSize, peakBytes }));
}

/** The least-squares slope. */
function bytesPerSampleOf(points: readonly BatchMeasurement[]): number {
  const meanSize = points.reduce((sum, point) => sum + point.batchSize, 0) / points.length;
  const spread = points.reduce((sum, point) => sum + (point.batchSize - meanSize) ** 2, 0);
  return points.reduce((sum, point) => sum + (point.batchSize - meanSize) * point.peakBytes, 0) / spread;
}

/** The least and the most that is left of the peaks once the samples' part is taken off. */
function fixedBytesRange(points: readonly BatchMeasurement[], bytesPerSample: number): [number, number] {
  const fixed = points
    .map((point) => point.peakBytes - bytesPerSample * point.batchSize)
    .sort((a, b) => a - b);
  return [fixed[0] ?? 0, fixed.at(-1) ?? 0];
}

/**
 * The largest batch that fits with a margin, from peaks measured at two or more batch sizes. Throws `BAD_INPUT`
 * when they cannot support an answer, and `TOO_LARGE` when not even one sample fits.
 */
export function fitBatchSize(
  measurements: readonly BatchMeasurement[],
  options: FitBatchSizeOptions,
): number {
  checkOptions('fitBatchSize', options, RULES, ['capacityBytes']);
  const { capacityBytes, marginPercent = 10 } = options;
  const points = worstBySize(measurements);
  const [smallest, largest] = [points[0], points.at(-1)];
  if (!smallest || !largest || smallest === largest) refuse('measure at least two different batch sizes.');

  const slope = bytesPerSampleOf(points);
  const riseBytes = slope * (largest.batchSize - smallest.batchSize);
  if (riseBytes < Math.max(LEAST_RISE_BYTES, largest.peakBytes * LEAST_RISE_SHARE)) {
    refuse(
      'the peak does not rise with the batch, so a pool or a cache hides what a sample costs. Measure sizes further apart, each in a fresh process, with preallocation off.',
    );
  }
  const [low, high] = fixedBytesRange(points, slope);
  if ((high - low) / 2 > riseBytes * MOST_SCATTER_SHARE) {
    refuse('the peaks do not lie near a line. Measure each size in a fresh process, on inputs of one shape.');
  }
  // A line that starts below zero would have the model take less than nothing.
  if (high < -riseBytes * MOST_SCATTER_SHARE) {
    refuse('the peak rises faster than the batch. Measure a third size, on inputs of one shape.');
  }

  // Err towards a smaller batch: take the slope of the larger sizes if steeper, on a line above every peak.
  const bytesPerSample = Math.max(slope, bytesPerSampleOf(points.slice((points.length - 1) >> 1)));
  const [, fixedBytes] = fixedBytesRange(points, bytesPerSample);
  const usableBytes = capacityBytes * (1 - marginPercent / 100);
  // The small addend keeps rounding error from costing a sample that fits exactly.
  const batchSize = Math.floor((usableBytes - fixedBytes) / bytesPerSample + 1e-9);
  if (batchSize >= 1) return batchSize;
  throw new GpuscopeError(
    'TOO_LARGE',
    `No batch fits: the model with one sample needs ${formatBytes(fixedBytes + bytesPerSample)}, and ${formatBytes(usableBytes)} is usable. Use a smaller model, a smaller input or a larger card.`,
  );
}
