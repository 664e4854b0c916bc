import { Counter, Gauge, type Registry, type RegistryContentType } from 'prom-client';
import { GpuscopeError } from '../../model/errors.js';
import { checkOptions, checkValue } from '../../model/options.js';
import type { LiveSource } from '../../model/sampling.js';
import { follow } from '../metrics/follow.js';
import { aMonitor, type MetricsHandle, withMethods } from '../metrics/options.js';
import type { MetricsStore } from '../metrics/store.js';
import { COMMON_LABELS, type Family, seriesOf } from './family.js';
import { familiesFor, PROMETHEUS_RULES, type PrometheusOptions } from './options.js';

export type { MetricsHandle, MetricsOptions } from '../metrics/options.js';
export type { PrometheusOptions } from './options.js';

const aRegistry = withMethods('a prom-client Registry', [
  'registerMetric',
  'getSingleMetric',
  'removeSingleMetric',
]);

function metricOf(family: Family, store: MetricsStore): Counter | Gauge {
  const metric = new (family.type === 'counter' ? Counter : Gauge)({
    name: family.name,
    help: family.help,
    labelNames: [...COMMON_LABELS, ...(family.labelNames ?? [])],
    registers: [],
    // The workers of a cluster all see the same cards, so a sum would count them again.
    aggregator: 'first',
    collect() {
      metric.reset();
      for (const { labels, value } of seriesOf(family, store)) metric.inc(labels, value);
    },
  });
  return metric;
}

/** Adds the monitor's cards, processes and findings to a prom-client registry, and keeps them up to date. */
export function registerMetrics(
  monitor: LiveSource,
  registry: Registry<RegistryContentType>,
  options: PrometheusOptions = {},
): MetricsHandle {
  checkValue('The first argument of registerMetrics', monitor, aMonitor);
  checkValue('The second argument of registerMetrics', registry, aRegistry);
  checkOptions('registerMetrics', options, PROMETHEUS_RULES);
  const families = familiesFor(options);
  const taken = families.find(({ name }) => registry.getSingleMetric(name));
  if (taken) {
    throw new GpuscopeError(
      'BAD_OPTION',
      `This registry already has ${taken.name}. Call stop() on the earlier registration, or use another registry.`,
    );
  }
  return follow(monitor, options, (store) => {
    for (const family of families) registry.registerMetric(metricOf(family, store));
    return () => {
      for (const { name } of families) registry.removeSingleMetric(name);
    };
  });
}
