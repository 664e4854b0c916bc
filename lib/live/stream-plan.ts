import { MEASUREMENTS, type Metric, METRICS } from '../model/metrics.js';
import type { StreamOptions } from '../model/sampling.js';
import { MIB } from '../model/units.js';
import type { RawStreamConfig } from './addon-types.js';

export const DEFAULT_INTERVAL_MS = 100;
const DEFAULT_BUDGET_PERCENT = 5;
const BUFFER_BYTES = 32 * MIB;
// Enough for 8 s at 1 kHz however many cards there are, and for an hour and a half at the default rate.
const FEWEST_BUFFER_TICKS = 8192;
const MOST_BUFFER_TICKS = 65_536;

/** A stream's columns, in the order in which they arrive, and what to ask the addon for. */
export interface StreamPlan {
  metrics: Metric[];
  config: RawStreamConfig;
}

export function planStream(options: StreamOptions, cardCount: number): StreamPlan {
  const wanted = new Set(options.metrics ?? MEASUREMENTS);
  // The peak costs no driver call, and preserves the highest reading of any dropped ticks.
  if (wanted.has('memoryUsedBytes')) wanted.add('peakMemoryBytes');
  const metrics = METRICS.filter((metric) => wanted.has(metric));
  const rowBytes = Float64Array.BYTES_PER_ELEMENT * (1 + cardCount * metrics.length);
  const fittingTicks = Math.floor(BUFFER_BYTES / rowBytes);
  return {
    metrics,
    config: {
      intervalMs: options.intervalMs ?? DEFAULT_INTERVAL_MS,
      metricMask: metrics.reduce((mask, metric) => mask | (1 << METRICS.indexOf(metric)), 0),
      processes: wanted.has('processes'),
      faults: options.metrics === undefined,
      latestOnly: false,
      processIntervalMs: options.processIntervalMs,
      processBudgetPercent: options.processBudgetPercent ?? DEFAULT_BUDGET_PERCENT,
      bufferTicks:
        options.bufferTicks ?? Math.min(Math.max(fittingTicks, FEWEST_BUFFER_TICKS), MOST_BUFFER_TICKS),
      channel: 0,
    },
  };
}
