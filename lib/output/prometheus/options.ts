import { aBoolean, type Rules } from '../../model/options.js';
import { METRICS_RULES, type MetricsOptions } from '../metrics/options.js';
import { DCGM_FAMILIES } from './dcgm-families.js';
import { type Family, OWN_FAMILIES } from './family.js';

/** The options of `registerMetrics`. `maxProcesses` defaults to 100. */
export interface PrometheusOptions extends MetricsOptions {
  /** Also gives dcgm-exporter's metrics, with its names, units and labels. Default false. */
  dcgm?: boolean;
}

export const PROMETHEUS_RULES: Rules<PrometheusOptions> = { ...METRICS_RULES, dcgm: aBoolean };

export function familiesFor({ dcgm }: PrometheusOptions): readonly Family[] {
  return dcgm ? [...DCGM_FAMILIES, ...OWN_FAMILIES] : OWN_FAMILIES;
}
