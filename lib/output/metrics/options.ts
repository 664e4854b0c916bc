import type { FindingEvent } from '../../model/finding.js';
import { integerBetween, numberBetween, type Rule, type Rules, satisfying } from '../../model/options.js';
import { SAMPLING_RULES, type SamplingOptions } from '../../model/sampling.js';

/** What the Prometheus and OpenTelemetry integrations both take. */
export interface MetricsOptions extends Omit<SamplingOptions, 'metrics'> {
  /** How far back the peak looks. Keep it above the time between scrapes. Default 60 s. */
  peakWindowMs?: number;
  /** How many processes get series of their own, the largest first. */
  maxProcesses?: number;
  /**
   * `false` runs no detectors. For your own detectors or thresholds, pass
   * `monitor.findings({ detectors, thresholds, ref: false })`; it is ended along with the metrics.
   */
  findings?: false | AsyncIterable<FindingEvent>;
}

/** Metrics that are being kept up to date. Once the first reading is in, they do not keep Node alive. */
export interface MetricsHandle extends Disposable {
  /** Resolves once there is a first reading, or sampling has ended without one. */
  readonly ready: Promise<void>;
  /** Stops sampling and removes the metrics. The monitor stays open. It may be called again. */
  stop(): void;
}

const HOUR_MS = 3_600_000;

export const METRICS_RULES: Rules<MetricsOptions> = {
  intervalMs: SAMPLING_RULES.intervalMs,
  processIntervalMs: SAMPLING_RULES.processIntervalMs,
  processBudgetPercent: SAMPLING_RULES.processBudgetPercent,
  pids: SAMPLING_RULES.pids,
  signal: SAMPLING_RULES.signal,
  peakWindowMs: numberBetween(1, HOUR_MS),
  maxProcesses: integerBetween(0, 10_000),
  findings: satisfying(
    'false, or what monitor.findings() returns',
    (value) => value === false || Symbol.asyncIterator in Object(value),
  ),
};

/** Accepts any object with these methods, so that a second copy of a library will do. */
export function withMethods(allowed: string, methods: readonly string[]): Rule {
  return satisfying(allowed, (value) =>
    methods.every((name) => typeof Reflect.get(Object(value), name) === 'function'),
  );
}

export const aMonitor = withMethods('a Monitor, such as `await open()` gives', ['batches', 'findings']);
