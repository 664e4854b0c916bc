import type { Attributes, Meter, ObservableResult } from '@opentelemetry/api';
import { checkOptions, checkValue } from '../../model/options.js';
import type { LiveSource } from '../../model/sampling.js';
import type { CardMetrics } from '../metrics/card-metrics.js';
import { follow } from '../metrics/follow.js';
import { knownSeries } from '../metrics/measure.js';
import {
  aMonitor,
  METRICS_RULES,
  type MetricsHandle,
  type MetricsOptions,
  withMethods,
} from '../metrics/options.js';
import type { MetricsStore } from '../metrics/store.js';
import { ATTRIBUTE_NAMES, cardAttributes, type Instrument, INSTRUMENTS } from './instruments.js';

export type { MetricsHandle, MetricsOptions } from '../metrics/options.js';

const aMeter = withMethods('an OpenTelemetry Meter, such as metrics.getMeter(name) gives', [
  'createObservableGauge',
]);

/** Returns the function that stops observing. */
function observe(meter: Meter, name: string, instrument: Instrument, store: MetricsStore): () => void {
  const { kind = 'Gauge', unit, help, endsAtZero } = instrument;
  const labelsOf = (card: CardMetrics) => ({ ...cardAttributes(card), ...instrument.attributes });
  let observed = new Map<string, Attributes>();
  const callback = (result: ObservableResult) => {
    const ended = observed;
    observed = new Map();
    for (const { labels, value } of knownSeries(instrument, store, labelsOf)) {
      const attributes: Attributes = Object.fromEntries(
        labels.map(([label, text]) => [ATTRIBUTE_NAMES[label] ?? label, text]),
      );
      if (store.simulated) attributes['gpuscope.simulated'] = true;
      result.observe(value, attributes);
      if (endsAtZero) observed.set(JSON.stringify(attributes), attributes);
    }
    for (const [key, attributes] of ended) if (!observed.has(key)) result.observe(0, attributes);
  };
  const observable = meter[`createObservable${kind}`](name, { unit, description: help });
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
    const stops = Object.entries(INSTRUMENTS).map(([name, each]) => observe(meter, name, each, store));
    return () => {
      for (const stop of stops) stop();
    };
  });
}
