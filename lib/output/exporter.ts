import type { Batch } from '../model/batch.js';
import type { Report } from '../model/report.js';

/**
 * Turns a run into a file, a batch at a time and in bounded memory. Each call gives the next piece of the
 * file's text, which may be empty.
 */
export interface Exporter<Ending = string> {
  push(batch: Batch): string;
  finish(report: Report): Ending;
}
