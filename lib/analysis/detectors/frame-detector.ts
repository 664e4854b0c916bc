import type { Batch } from '../../model/batch.js';
import type { EvidenceByCode, FindingCode } from '../../model/finding.js';
import type { Measurement } from '../../model/metrics.js';
import { HOLDER_METRICS, RunState } from '../state/run-state.js';
import type { Detector, DetectorContext, DetectorRun, RunContext } from './detector.js';
import { restMs } from './finding-log.js';
import { DEFAULT_THRESHOLDS } from './thresholds.js';

/** What the detectors of memory read. */
export const MEMORY_METRICS: readonly Measurement[] = [...HOLDER_METRICS, 'processes'];

export interface FrameContext<Code extends FindingCode> extends Omit<
  RunContext<EvidenceByCode[Code]>,
  'detector' | 'isJob'
> {
  /**
   * Whether the finding is not open, or is old enough to be restated. Wording one costs microseconds, so
   * report only when this is true, when severity or confidence changes, before closing, and in `finish`.
   */
  isDue(key: string): boolean;
}

export interface FrameRun extends Omit<DetectorRun, 'push' | 'frame'> {
  frame(run: RunState): void;
}

function frameContext<Code extends FindingCode>(
  findings: DetectorContext & Partial<RunContext>,
  run: RunState,
  thresholds: RunContext['thresholds'],
): FrameContext<Code> {
  const open = new Map<string, { startMs: number; openedMs: number; reportedMs: number }>();
  return {
    run,
    thresholds,
    isDue(key) {
      const times = open.get(key);
      return !times || run.timeMs - times.reportedMs >= restMs(run.timeMs - times.openedMs, thresholds);
    },
    report(key, draft) {
      const before = open.get(key);
      const startMs = draft.startMs ?? before?.startMs ?? run.timeMs;
      open.set(key, { startMs, openedMs: before?.openedMs ?? run.timeMs, reportedMs: run.timeMs });
      findings.report(key, { ...draft, startMs });
    },
    close(key, endMs = run.timeMs) {
      if (open.delete(key)) findings.close(key, endMs);
    },
    withdraw(key) {
      if (open.delete(key)) findings.withdraw(key);
    },
    withdrawClosed: (isWrong) => findings.withdrawClosed?.(isWrong),
  };
}

/** A context that was made by hand says who the job is only through `isJob`. */
function withJob(batch: Batch, context: DetectorContext): Batch {
  if (batch.subjectPids.length > 0) return batch;
  const listed = new Set(batch.processes.flatMap(({ list }) => list?.map(({ pid }) => pid) ?? []));
  return { ...batch, subjectPids: [...listed].filter((pid) => context.isJob(pid)) };
}

/** A detector that judges a `RunState` frame by frame. */
export function frameDetector<Code extends FindingCode>(definition: {
  code: Code;
  metrics: readonly Measurement[];
  scope?: Detector['scope'];
  start(context: FrameContext<Code>): FrameRun;
}): Detector<Code> {
  const { code, metrics, scope } = definition;
  const detector: Detector<Code> = {
    code,
    metrics,
    scope,
    start(context) {
      const { thresholds = DEFAULT_THRESHOLDS } = context;
      // A wrapper decides which batches its detector sees, so a wrapped one follows them in a state of its own.
      const shared = context.detector === detector ? context.run : undefined;
      const run =
        shared ?? new RunState({ pids: context.run?.job.roots, frameMs: thresholds.frameMs, metrics });
      const judge = definition.start(frameContext(context, run, thresholds));
      const frame = () => judge.frame(run);
      if (!shared) run.observe({ frame });
      return {
        push(batch) {
          if (!shared) run.push(context.run ? batch : withJob(batch, context));
        },
        frame: shared && frame,
        finish() {
          if (!shared) run.finish();
          judge.finish?.();
        },
        undecided: () => judge.undecided?.() ?? [],
        lacks: judge.lacks?.bind(judge),
        seesJob: judge.seesJob?.bind(judge),
      };
    },
  };
  return detector;
}
