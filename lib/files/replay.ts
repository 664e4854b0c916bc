import type { Batch } from '../model/batch.js';
import { GpuscopeError } from '../model/errors.js';
import { aFunction, aSignal, checkOptions, checkValue, type Rules, satisfying } from '../model/options.js';
import { ContentReader } from './content-reader.js';
import { openSource, type ReplaySource } from './input/source.js';
import { TextInput, type ReplayProgress } from './input/text.js';
import { LOG_RULES, type LogOptions } from './logs/options.js';
import { ReportReader, startsReport } from './report-reader.js';
import { SnapshotReader } from './snapshot/snapshot-reader.js';

export type { ReplayProgress, ReplaySource };

/** How to read a recording or a log. */
export interface ReplayOptions extends LogOptions {
  /** Ends the reading without throwing, after delivering what has been read. */
  signal?: AbortSignal;
  /** Called after each chunk of the source. */
  onProgress?: (progress: ReplayProgress) => void;
}

export const REPLAY_RULES: Rules<ReplayOptions> = { ...LOG_RULES, signal: aSignal, onProgress: aFunction };

const aSource = satisfying(
  "a path, a file URL, '-' for standard input, or an async iterable of bytes",
  (value) =>
    typeof value === 'string' ? value !== '' : value instanceof URL || Symbol.asyncIterator in Object(value),
);

/** Streams a gpuscope recording, another tool's log or a PyTorch snapshot as batches. The content decides the format. */
export async function* replay(source: ReplaySource, options: ReplayOptions = {}): AsyncGenerator<Batch> {
  yield* readSource(source, options, refuseReport);
}

export function refuseReport(): never {
  throw new GpuscopeError(
    'BAD_INPUT',
    'This is a finished report, which holds no samples to replay, export or judge afresh. Use a recording, which `gpuscope run -o` writes.',
  );
}

/** `replay`, for a source that may be a stored report instead. */
export async function* readSource(
  source: ReplaySource,
  options: ReplayOptions,
  onReport: (stored: object) => void,
): AsyncGenerator<Batch> {
  checkValue('The source of replay', source, aSource);
  checkOptions('replay', options, REPLAY_RULES);
  const { signal, onProgress } = options;
  const opened = await openSource(source);
  try {
    const input = new TextInput(opened, signal, onProgress);
    let reader: ContentReader | SnapshotReader | ReportReader = new ContentReader(options);
    let isStart = true;
    for await (const piece of input.pieces()) {
      if (input.isPickle && reader instanceof ContentReader) reader = new SnapshotReader(opened.totalBytes);
      else if (isStart && piece && startsReport(piece)) reader = new ReportReader();
      isStart &&= !piece?.length;
      yield* piece === null ? reader.flush() : reader.write(piece);
    }
    const ending = input.truncated ? 'truncated' : 'whole';
    if (reader instanceof ReportReader) onReport(reader.parse());
    else yield* reader.end(signal?.aborted ? 'aborted' : ending, input.storedStart);
  } finally {
    opened.close();
  }
}
