import type { FitTrial } from '../model/fit.js';
import { PAGE_BYTES } from '../model/units.js';

/** The sizes that may be tried: the multiples of `step` from `min` to `max`. */
export interface SizeRange {
  min: number;
  max: number;
  step: number;
}

/** Small enough for most models, and not 1, which batch normalisation refuses. */
const FIRST_SIZE = 8;
/** The driver counts in pages, so a rise of only a few gives no slope. */
const LEAST_RISE_BYTES = 4 * PAGE_BYTES;
/** A slope is taken between sizes at least this far apart where there are any, since rounding spoils a short one. */
const SLOPE_SPAN = 0.75;

/** The least and the most that the largest size can be, if memory rises in a line through the passes. */
function believedRange(passes: readonly FitTrial[]): [number, number] | undefined {
  const last = passes.at(-1);
  const before = last && (passes.findLast(({ size }) => size <= SLOPE_SPAN * last.size) ?? passes[0]);
  if (!last?.peakBytes || !before || last.roomBytes === null) return undefined;
  const reach = (field: 'peakBytes' | 'peakLiveBytes', spareBytes: number) => {
    const riseBytes = (last[field] ?? NaN) - (before[field] ?? NaN);
    // Rounded up, since a pass near the limit tells more than a failure.
    const bytesEach = (riseBytes + PAGE_BYTES) / (last.size - before.size);
    return riseBytes >= LEAST_RISE_BYTES ? Math.floor(last.size + spareBytes / bytesEach) : NaN;
  };
  const spareBytes = last.roomBytes - last.peakBytes;
  // An allocator gives up its cache before it fails, but never all of it.
  const cachedBytes = (last.peakReservedBytes ?? NaN) - (last.peakLiveBytes ?? NaN);
  const bounds = [reach('peakBytes', spareBytes), reach('peakLiveBytes', spareBytes + cachedBytes)];
  const known = bounds.filter(Number.isFinite);
  return known.length > 0 ? [Math.min(...known), Math.max(...known)] : undefined;
}

/** With one pass, only a bound: what would fit if all of its memory grew with the size. */
function boldStep({ size, peakBytes, roomBytes, predictedSize }: FitTrial): number {
  if (predictedSize !== null && predictedSize > size) return predictedSize;
  return Math.max(2 * size, peakBytes && roomBytes ? (size * roomBytes) / peakBytes : 0);
}

/** Chooses each size to try: where the measured peaks point, and by halves where they point nowhere. */
export class SizeSearch {
  readonly #range: SizeRange;
  /** By size. */
  readonly #passes: FitTrial[] = [];
  #smallestFailure: FitTrial | undefined;
  /** How many trials the line through the peaks has got wrong. Each doubles the stride away from it. */
  #misses = 0;

  constructor(range: SizeRange) {
    this.#range = range;
  }

  /** The smallest size that may be tried. */
  get smallest(): number {
    const { min, step } = this.#range;
    return Math.ceil(min / step) * step;
  }

  get largestPassed(): number | undefined {
    return this.#passes.at(-1)?.size;
  }

  /** The most that any pass took. */
  get peakBytes(): number {
    return Math.max(0, ...this.#passes.map(({ peakBytes }) => peakBytes ?? 0));
  }

  /** Takes the outcome of the size that `next` gave. */
  add(trial: FitTrial): void {
    const [least, most] = believedRange(this.#passes) ?? [0, Infinity];
    if (trial.passed ? trial.size > most : trial.size <= least) this.#misses++;
    if (trial.passed) this.#passes.push(trial);
    else this.#smallestFailure = trial;
  }

  /** Undefined once the largest size is known. */
  next(): number | undefined {
    const { max, step } = this.#range;
    const first = this.largestPassed === undefined ? this.smallest : this.largestPassed + step;
    const last = Math.floor(Math.min(max, (this.#smallestFailure?.size ?? Infinity) - 1) / step) * step;
    if (first > last) return undefined;
    return Math.min(last, Math.max(first, Math.floor(this.#guess() / step) * step));
  }

  #guess(): number {
    const pass = this.#passes.at(-1);
    const failure = this.#smallestFailure;
    if (!pass) return failure ? Math.min(failure.size / 2, failure.predictedSize ?? Infinity) : FIRST_SIZE;
    const failedSize = failure?.size ?? Infinity;
    const halfway = (pass.size + failedSize) / 2;
    const believed = believedRange(this.#passes);
    if (!believed) return Math.min(halfway, boldStep(pass));
    const least = Math.max(believed[0], pass.size);
    const most = Math.min(believed[1], failedSize - 1);
    // One miss is usually rounding. From then on the stride grows fourfold, so a wrong line costs few trials.
    const stride = this.#range.step * 4 ** Math.max(0, this.#misses - 1);
    if (least > most) return Math.max(halfway, failedSize - stride);
    return Math.max(Math.ceil((least + most) / 2), Math.min(halfway, pass.size + stride));
  }
}
