import type { Maybe } from '../../model/metrics.js';
import { printable } from '../../model/printable.js';
import type { CardMetrics } from '../metrics/card-metrics.js';
import type { MetricsStore } from '../metrics/store.js';

/** A label that is null or undefined is left out. */
export type Labels = Record<string, string | number | null | undefined>;

/** One metric name, and how to get its series. Both prom-client and `serve` are fed from these. */
export interface Family {
  name: string;
  help: string;
  type: 'gauge' | 'counter';
  labelNames: readonly string[];
  read(store: MetricsStore): [labels: Labels, value: Maybe][];
}

export interface LabelledValue {
  labels: Record<string, string>;
  value: number;
}

/** On every series from the simulator, and on no other. */
export const SIMULATED_LABEL = 'simulated';

/** Spelt as dcgm-exporter spells them, so that its series and ours join. */
export const CARD_LABELS = ['gpu', 'UUID'];

export function cardLabels(card: CardMetrics | undefined): Labels {
  return { gpu: card?.info.index, UUID: card?.info.uuid };
}

/** Converts a unit. Null stays null. */
export function times(value: Maybe, factor: number): Maybe {
  return value === null ? null : value * factor;
}

/** A family's series now. An unknown value has none. */
export function seriesOf(family: Family, store: MetricsStore): LabelledValue[] {
  return family.read(store).flatMap(([given, value]) => {
    if (value === null || !Number.isFinite(value)) return [];
    const labels: LabelledValue['labels'] = {};
    for (const [name, text] of Object.entries(given)) {
      if (text !== null && text !== undefined) labels[name] = printable(String(text));
    }
    if (store.simulated) labels[SIMULATED_LABEL] = 'true';
    return [{ labels, value }];
  });
}
