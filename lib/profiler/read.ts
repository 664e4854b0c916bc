// The readers and the analysis load on first use, to keep `import 'gpuscope'` quick.
import type { ReplayOptions, ReplaySource } from '../files/replay.js';
import type { Batch } from '../model/batch.js';
import type { FindingCode } from '../model/finding.js';
import type { Report } from '../model/report.js';
import type { AnalyzeOptions, AnalyzeSource } from './analyze.js';

/** Streams a recording, or another tool's log, as batches. The content decides the format. */
export async function* replay(source: ReplaySource, options: ReplayOptions = {}): AsyncGenerator<Batch> {
  yield* (await import('../files/replay.js')).replay(source, options);
}

/** Summarises a recording, a log or a live stream, and runs the detectors on it. An abort reports what was read. */
export async function analyze<Code extends string = FindingCode>(
  source: AnalyzeSource,
  options: AnalyzeOptions<Code> = {},
): Promise<Report<Code | FindingCode>> {
  return (await import('./analyze.js')).analyzeInto(source, options);
}
