import { allocatorKind } from '../../../../wording/sites.js';
import type { RiseLimits } from '../../../series/rise.js';
import type { AllocatorReading } from '../../../state/allocators.js';
import { type Reading, WorkSeries } from './work-series.js';

/** A reading of one figure of an allocator's, before it is placed in a series. */
export function readingOf(usage: AllocatorReading, bytes: number, count: number, size = bytes): Reading {
  return {
    position: NaN,
    worked: NaN,
    timeMs: usage.timeMs,
    size,
    bytes,
    count,
    steps: usage.steps ?? NaN,
    failures: usage.failures ?? NaN,
    peakBytes: usage.peakLiveBytes ?? NaN,
    peakInputBytes: usage.peakInputBytes ?? NaN,
    gradients: allocatorKind(usage.allocator) === 'tfjs' ? (usage.steps ?? 0) : NaN,
    parameterBytes: usage.parameterBytes ?? NaN,
    gradientBytes: usage.gradientBytes ?? NaN,
    optimizerBytes: usage.optimizerBytes ?? NaN,
  };
}

/** One figure of an allocator's: by step while the job takes steps, and by time from when it took the last. */
export class UsageSeries {
  readonly byStep: WorkSeries;
  readonly byTime: WorkSeries;
  #hasBoundaries = false;

  constructor(limits: RiseLimits, idleFactor: number) {
    this.byStep = new WorkSeries(limits, idleFactor);
    this.byTime = new WorkSeries(limits, idleFactor);
  }

  /** `isBusy` says that the card shows the process at work. */
  add(reading: Reading, atBoundary: boolean, isBusy: boolean): void {
    const { timeMs, size, steps } = reading;
    const lastStep = this.byStep.history.latest;
    this.#hasBoundaries ||= atBoundary;
    const isStep = this.#hasBoundaries ? atBoundary : steps > 0 && steps !== lastStep?.steps;
    if (isStep) {
      this.byStep.addStep(reading);
      this.byTime.sincePosition = timeMs;
    }

    const last = this.byTime.history.latest;
    const position = Math.max(timeMs, last?.position ?? timeMs);
    const hasWorked = isBusy || isStep || size !== last?.size || steps > last.steps;
    const worked = last ? last.worked + (hasWorked ? position - last.position : 0) : 0;
    this.byTime.history.add({ ...reading, position, worked });
    // What grew before the first steps, and not with them, was the loading of a model.
    const { rise, paused } = this.byTime;
    if (isStep && !lastStep && (rise ?? paused)) this.byTime.rise = this.byTime.paused = undefined;
  }
}
