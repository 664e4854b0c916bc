import type { Report } from '../../model/report.js';
import { describeFit } from '../../wording/batch-size.js';
import type { Style } from './style.js';
import { wrap } from './wrap.js';

/** The largest batch for a job that ran. After an out-of-memory error, its advice has said that already. */
export function batchLines({ job, oom }: Partial<Report>, { width, paint }: Style): string[] {
  if (oom || !job?.batchSize || !job.largestBatchSize) return [];
  const lines = describeFit(job.batchSize, job.largestBatchSize, job.gpu0BatchSize);
  return [paint.bold('Batch size'), ...lines.flatMap((line) => wrap(line, width, '  '))];
}
