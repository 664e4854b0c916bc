import type { Attributes, Meter, ObservableResult } from '@opentelemetry/api';
import { checkOptions, checkValue } from '../../model/options.js';
import type { LiveSource } from '../../model/sampling.js';
import { follow } from '../metrics/follow.js';
import {
  aMonitor,
  METRICS_RULES,
  type MetricsHandle,
  type MetricsOptions,
  withMethods,
} from '../metrics/options.js';
import type { MetricsStore } from '../metrics/store.js';
import { type Instrument, INSTRUMENTS } from './instruments.js';

export type { MetricsHandle, MetricsOptions } from '../metrics/options.js';

const aMeter = withMethods('an OpenTelemetry Meter, such as metrics.getMeter(name) gives', [
  'createObservableGauge',
]);

/** Returns the function that stops observing. */
function observe(meter: Meter, instrument: Instrument, store: MetricsStore): () => void {
  const { name, kind, unit, description, endsAtZero } = instrument;
  let observed = new Map<string, Attributes>();
  const callback = (result: ObservableResult) => {
    const ended = observed;
    observed = new Map();
    for (const [given, value] of instrument.read(store)) {
      if (value === null || !Number.isFinite(value)) continue;
      const attributes = store.simulated ? { ...given, 'gpuscope.simulated': true } : given;
      result.observe(value, attributes);
      if (endsAtZero) observed.set(JSON.stringify(attributes), attributes);
    }
    for (const [key, attributes] of ended) if (!observed.has(key)) result.observe(0, attributes);
  };
  const observable = meter[`createObservable${kind}`](name, { unit, description });
  observable.addCallback(callback);
  return () => observable.removeCallback(callback);
}

/**
 * Reports the monitor's cards and findings to a meter, under OpenTelemetry's `hw.*` conventions.
 * `maxProcesses` defaults to 0, because the SDK remembers every PID that it has been shown.
 */
export function observeMetrics(
  monitor: LiveSource,
  meter: Meter,
  options: MetricsOptions = {},
): MetricsHandle {
  checkValue('The first argument of observeMetrics', monitor, aMonitor);
  checkValue('The second argument of observeMetrics', meter, aMeter);
  checkOptions('observeMetrics', options, METRICS_RULES);
  return follow(monitor, { ...options, maxProcesses: options.maxProcesses ?? 0 }, (store) => {
    const stops = INSTRUMENTS.map((instrument) => observe(meter, instrument, store));
    return () => {
      for (const stop of stops) stop();
    };
  });
}
