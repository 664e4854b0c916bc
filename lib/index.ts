export { compare } from './analysis/report/compare.js';
export { defaultDetectors } from './analysis/detectors/index.js';
export type * from './analysis/detectors/detector.js';
export type { AnalysisOptions } from './analysis/analysis.js';
export { type BatchMeasurement, fitBatchSize, type FitBatchSizeOptions } from './analysis/fit-batch-size.js';
export { checkGates } from './analysis/report/gates.js';
export { explainOom } from './analysis/detectors/out-of-memory/explain.js';
export { splitBatch, type SplitBatchOptions } from './analysis/split-batch.js';
export type { Allocator } from './analysis/state/allocators.js';
export type { Card } from './analysis/state/card.js';
export type { Counter } from './analysis/state/counters.js';
export type { Holder } from './analysis/state/holder.js';
export type { CardProcess } from './analysis/state/process.js';
export type { RunState } from './analysis/state/run-state.js';
export { DEFAULT_THRESHOLDS, type Thresholds } from './analysis/detectors/thresholds.js';
export type { ReplayOptions, ReplayProgress, ReplaySource } from './files/replay.js';
export type { CounterOptions } from './live/marks.js';
export type { DeviceSelection } from './live/select-cards.js';
export type {
  AgentStatus,
  AllocationRecord,
  AllocationsReport,
  AllocatorOrigin,
  AllocatorReport,
  AllocatorSites,
  AllocatorUsage,
  GrowingSite,
  Ledger,
  LedgerProcess,
  LivePhase,
  Site,
  SiteUsage,
  StackFrame,
  StepScaling,
  TagReport,
  TagUsage,
  TracedSteps,
} from './model/allocations.js';
export type * from './model/batch.js';
export type * from './model/comparison.js';
export type * from './model/compute-evidence.js';
export type * from './model/coverage.js';
export type {
  DeviceInfo,
  DeviceSnapshot,
  MigInstance,
  ProcessSample,
  RecoveryAction,
  Snapshot,
  Status,
} from './model/device.js';
export { type ErrorCode, GpuscopeError } from './model/errors.js';
export type {
  EvidenceByCode,
  Finding,
  FindingCode,
  FindingEvent,
  FindingOf,
  OwnFinding,
  Severity,
} from './model/finding.js';
export type * from './model/fit.js';
export type {
  GateFailure,
  Gates,
  IncreaseFigure,
  IncreaseJudgement,
  MemoryJudgement,
} from './model/gates.js';
export type * from './model/leak-check.js';
export type * from './model/memory-evidence.js';
export {
  CLOCK_REASONS,
  clockReasonNames,
  type Maybe,
  type Measurement,
  type Metric,
  METRICS,
} from './model/metrics.js';
export type { Note } from './model/note.js';
export type {
  ExplainOomOptions,
  OomBackend,
  OomCause,
  OomExplanation,
  OomLimit,
  OomServerStage,
  OomStage,
} from './model/oom.js';
export type {
  CounterReport,
  DeviceReport,
  JobReport,
  MemoryBasis,
  MemoryUsage,
  PhaseReport,
  ProcessReport,
  Report,
  Usage,
} from './model/report.js';
export type { LiveSource, SamplingOptions, StreamOptions } from './model/sampling.js';
export { toText } from './output/text/report.js';
export type { TextOptions } from './output/text/style.js';
export type { AnalyzeOptions, AnalyzeSource } from './profiler/analyze.js';
export { toCsv, toHtml, toPprof, toTrace } from './profiler/exports.js';
export type { FindingsOptions } from './profiler/findings-feed.js';
export { fit } from './profiler/fit/fit.js';
export type { FitOptions } from './profiler/fit/options.js';
export type { CheckLeakOptions } from './profiler/leak-check/check-leak.js';
export type { Monitor } from './profiler/monitor.js';
export { open, type OpenOptions } from './profiler/open.js';
export type { Recorder, RecordOptions } from './profiler/recorder.js';
export type { Lease } from './profiler/reserve/lease-queue.js';
export type { ReserveOptions } from './profiler/reserve/reserve.js';
export { analyze, replay } from './profiler/read.js';
export type { Profile, ProfileOptions, RunningScope, Scope } from './profiler/scope.js';
export type { Tracker, TrackOptions } from './profiler/trackers.js';
export type { WaitForMemoryOptions } from './profiler/wait-for-memory.js';
export type { MonitorOomOptions } from './profiler/watch.js';
export type { RunningJob, RunOptions, RunResult, RunStdio } from './profiler/run/options.js';
export { run } from './profiler/run/run.js';
