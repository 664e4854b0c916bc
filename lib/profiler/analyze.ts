import { ANALYSIS_RULES, type AnalysisOptions } from '../analysis/analysis.js';
import { openReport } from '../analysis/report/stored-report.js';
import type { RunState } from '../analysis/state/run-state.js';
import type { ReplayOptions } from '../files/replay.js';
import { LiveStream } from '../live/live-stream.js';
import type { Batch } from '../model/batch.js';
import { GpuscopeError } from '../model/errors.js';
import { checkOptions, checkValue, pickOptions, satisfying } from '../model/options.js';
import type { Report } from '../model/report.js';
import { Session } from './session/session.js';
import { ABORTED, endedEarly } from './session/interruption.js';

/** A recording, log, snapshot or stored report (a path, a file URL, or `-` for standard input), or batches from anywhere. */
export type AnalyzeSource = string | URL | AsyncIterable<Batch> | Iterable<Batch>;

export interface AnalyzeOptions<Code extends string = string> extends ReplayOptions, AnalysisOptions<Code> {}

const aSource = satisfying(
  "a path, a file URL, '-' for standard input, or an iterable of batches",
  (value) =>
    typeof value === 'string'
      ? value !== ''
      : value instanceof URL || Symbol.asyncIterator in Object(value) || Symbol.iterator in Object(value),
);

function checkBatch(batch: unknown): void {
  const { timeMs, devices, processes, events, marks, subjectPids, warnings } = Object(
    batch,
  ) as Partial<Batch>;
  if (
    ArrayBuffer.isView(timeMs) &&
    [devices, processes, events, marks, subjectPids, warnings].every(Array.isArray)
  )
    return;
  throw new GpuscopeError(
    'BAD_INPUT',
    'The source gave something that is not a Batch. Pass monitor.batches() or replay(...), which also reads a stream of bytes.',
  );
}

/** Ends the batches when the signal aborts, even while waiting for the next one. */
async function* untilAborted(
  source: AsyncIterable<Batch>,
  signal: AbortSignal,
  ending: { isCut: boolean },
): AsyncGenerator<Batch> {
  const iterator = source[Symbol.asyncIterator]();
  let giveUp: (() => void) | undefined;
  // A turn later, because a stream that the same signal ends first delivers what it holds.
  const onAbort = () => setImmediate(() => giveUp?.());
  signal.addEventListener('abort', onAbort);
  try {
    for (let last = false; !last;) {
      last = signal.aborted;
      const next = await new Promise<IteratorResult<Batch> | undefined>((resolve, reject) => {
        giveUp = () => resolve(undefined);
        if (last) onAbort();
        iterator.next().then(resolve, reject);
      });
      ending.isCut = !next?.done;
      if (!next || next.done) return;
      yield next.value;
    }
  } finally {
    signal.removeEventListener('abort', onAbort);
    // Not awaited: a generator that is still waiting would hold this up too.
    iterator.return?.().catch(() => undefined);
  }
}

/** What lets one pass serve several outputs. */
export interface AnalyzeHooks {
  /** Before the first batch. */
  onState?: (run: RunState) => void;
  onBatch?: (batch: Batch) => unknown;
  /** Refuses a stored report. */
  needsSamples?: boolean;
}

export async function analyzeInto(
  source: AnalyzeSource,
  options: AnalyzeOptions,
  { onState, onBatch, needsSamples = false }: AnalyzeHooks = {},
): Promise<Report> {
  // The readers load on first use: a live monitor never needs them.
  const { readSource, refuseReport, REPLAY_RULES } = await import('../files/replay.js');
  checkValue('The source of analyze', source, aSource);
  checkOptions('analyze', options, { ...REPLAY_RULES, ...ANALYSIS_RULES });
  const session = new Session(options);
  onState?.(session.analysis.run);
  const { signal } = options;
  const ending = { isCut: false };
  let stored: Report | undefined;
  const judgesAfresh = (options.detectors ?? options.thresholds ?? options.pids) !== undefined;
  const onReport =
    needsSamples || judgesAfresh
      ? refuseReport
      : (report: object) => (stored = openReport('The file', report));
  let batches: AsyncIterable<Batch> | Iterable<Batch>;
  if (typeof source === 'string' || source instanceof URL)
    batches = readSource(source, pickOptions(options, REPLAY_RULES), onReport);
  else batches = signal && Symbol.asyncIterator in source ? untilAborted(source, signal, ending) : source;
  for await (const batch of batches) {
    checkBatch(batch);
    session.push(batch);
    await onBatch?.(batch);
  }
  if (stored) return stored;
  // A live stream has no other end than an abort.
  const isCut = ending.isCut && !(source instanceof LiveStream);
  return session.finish(undefined, isCut ? [endedEarly(ABORTED)] : []);
}
