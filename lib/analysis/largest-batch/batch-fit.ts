import { isAlarm } from '../../model/finding.js';
import type { Report } from '../../model/report.js';
import { blamesGrowth, withFit } from '../detectors/out-of-memory/conclude.js';
import { fitOf, weightsFill } from './largest-batch.js';
import type { RunState } from '../state/run-state.js';

/** A report's job and error, with the batch that agents' figures say will fit. A job that leaks outgrows any. */
export function withBatchFit(
  run: RunState,
  { job, oom, allocations, findings }: Pick<Report, 'job' | 'oom' | 'allocations' | 'findings'>,
): Pick<Report, 'job' | 'oom'> {
  const pids = new Set(run.allocators.all().map(({ pid }) => pid));
  const leaks = oom
    ? blamesGrowth(oom)
    : findings.some(
        (finding) => finding.code === 'leak' && isAlarm(finding) && finding.pids.some((pid) => pids.has(pid)),
      );
  const fit = leaks ? null : (weightsFill(run, oom) ?? fitOf(run, allocations?.ledgers ?? [], oom));
  return {
    job: job && { ...job, largestBatchSize: fit?.largest ?? null, gpu0BatchSize: fit?.firstShare ?? null },
    oom: oom && withFit(oom, fit),
  };
}
