import type { RunState } from '../analysis/state/run-state.js';
import type { Batch } from '../model/batch.js';
import type { Report } from '../model/report.js';

/**
 * Turns a run into a file, a batch at a time and in bounded memory. Each call gives the next piece of the
 * file's text, which may be empty.
 */
export interface Exporter<Ending = string> {
  /** Before the first batch: the state that the analysis walks, for an exporter that observes it. */
  follow?(run: RunState): void;
  push(batch: Batch): string;
  finish(report: Report): Ending;
}
