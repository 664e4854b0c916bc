import { explainOom } from '../../analysis/detectors/out-of-memory/explain.js';
import type { RunState } from '../../analysis/state/run-state.js';
import { GpuscopeError } from '../../model/errors.js';
import type { FitTrial } from '../../model/fit.js';
import { toMaybe } from '../../model/metrics.js';
import type { Report } from '../../model/report.js';
import * as words from '../../wording/fit.js';
import type { RunOptions, RunResult } from '../run/options.js';
import { runJob } from '../run/run-job.js';
import { TrialWatch } from './trial-watch.js';

export const SIZE_PLACEHOLDER = '{}';

export interface TrialPlan extends Pick<FitTrial, 'size' | 'purpose'> {
  longestMs: number;
  /** The most that a smaller size took. */
  earlierPeakBytes: number;
}

/** An error is at the end of the output, and reading all that is kept would take seconds. */
const LAST_CHARACTERS = 2 ** 18;

type Figures = Pick<FitTrial, 'peakBytes' | 'roomBytes' | 'peakLiveBytes' | 'peakReservedBytes'>;

/** Those of the job's card with the least to spare. */
function figuresOf({ coverage, devices, allocations }: Report, run: RunState | undefined): Figures {
  const cards = coverage.memory.flatMap(({ device, leastBytes: peakBytes }) => {
    const card = run?.card(device);
    if (!peakBytes || !card) return [];
    const baseBytes = devices.find(({ index }) => index === device)?.baselineMemoryBytes ?? 0;
    const allocators = allocations?.allocators.filter((allocator) => allocator.device === device) ?? [];
    const total = (field: 'peakLiveBytes' | 'peakReservedBytes') =>
      allocators.reduce((sum, allocator) => sum + (allocator[field] ?? NaN), 0) || null;
    const roomBytes = toMaybe(card.usedBytes + card.freeBytes - baseBytes);
    return {
      peakBytes,
      roomBytes,
      peakLiveBytes: total('peakLiveBytes'),
      peakReservedBytes: total('peakReservedBytes'),
    };
  });
  const spareOf = ({ roomBytes, peakBytes }: (typeof cards)[number]) => (roomBytes ?? Infinity) - peakBytes;
  const [tightest] = cards.sort((a, b) => spareOf(a) - spareOf(b));
  return tightest ?? { peakBytes: null, roomBytes: null, peakLiveBytes: null, peakReservedBytes: null };
}

/** A size at which the job caught the error and went on does not fit either. */
function ranOutOfMemory({ report, stdout, stderr, exitCode, aborted, timedOut }: RunResult): boolean {
  if (report.oom) return true;
  const failed = exitCode !== 0 && !aborted && !timedOut;
  // After a failure, the report has weighed standard error already.
  const texts = failed ? [stdout] : [stdout, stderr];
  return texts.some((text) => explainOom(text?.slice(-LAST_CHARACTERS) ?? '')?.warningOnly === false);
}

/** Runs the program at one size. Throws `JOB_FAILED` if it fails of anything but a lack of GPU memory. */
export async function runTrial(
  command: string,
  args: readonly string[],
  { size, purpose, longestMs, earlierPeakBytes }: TrialPlan,
  options: RunOptions,
): Promise<{ trial: FitTrial; simulated: boolean }> {
  const settled = new AbortController();
  let run: RunState | undefined;
  let watch: TrialWatch | undefined;
  const result = await runJob(
    command,
    args.map((argument) => argument.replaceAll(SIZE_PLACEHOLDER, String(size))),
    {
      ...options,
      batchSize: size,
      stdio: 'pipe',
      timeoutMs: longestMs,
      signal: AbortSignal.any([settled.signal, ...(options.signal ? [options.signal] : [])]),
    },
    {
      // A worker that kept its memory would make the next sizes fail.
      endsLeftovers: true,
      onState(state) {
        run = state;
        watch = new TrialWatch(state, earlierPeakBytes, () => purpose === 'search' && settled.abort());
      },
    },
  );
  options.signal?.throwIfAborted();
  const { report, exitCode, aborted, timedOut } = result;
  const passed = !ranOutOfMemory(result);
  if (passed && exitCode !== 0 && !aborted && !timedOut)
    throw new GpuscopeError('JOB_FAILED', words.jobFailed(size, result));
  const figures = figuresOf(report, run);
  if (passed && figures.peakBytes === null)
    throw new GpuscopeError('JOB_FAILED', words.jobUnseen(size, report.coverage.gaps[0]?.message));
  const trial: FitTrial = {
    size,
    purpose,
    passed,
    ending: !passed ? 'out-of-memory' : aborted ? 'settled' : timedOut ? 'time-up' : 'finished',
    durationMs: Math.min(report.durationMs, longestMs),
    ...figures,
    predictedSize: report.job?.largestBatchSize ?? null,
    neighbours: watch?.neighbours ?? [],
    repeated: false,
  };
  return { trial, simulated: report.simulated };
}
