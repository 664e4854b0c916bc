import { printable } from '../../model/printable.js';
import type { CardMetrics } from '../metrics/card-metrics.js';
import { knownSeries, type Labels, type Measure } from '../metrics/measure.js';
import { MEASURES } from '../metrics/measures.js';
import type { MetricsStore } from '../metrics/store.js';

/** One metric name, and how to get its series. Both prom-client and `serve` are fed from these. */
export interface Family extends Measure {
  name: string;
  type: 'gauge' | 'counter';
  /** What it says of a card, besides `gpu` and `UUID`. */
  cardLabels?: (card: CardMetrics) => Labels;
}

/** What any series may have. The first two are spelt as dcgm-exporter does, so that its series and ours join. */
export const COMMON_LABELS = ['gpu', 'UUID', 'simulated'];

export const OWN_FAMILIES = Object.entries(MEASURES).map(([name, measure]): Family => ({
  ...measure,
  name: `gpuscope_${name}`,
  type: name.endsWith('_total') ? 'counter' : 'gauge',
}));

export function seriesOf(
  family: Family,
  store: MetricsStore,
): { labels: Record<string, string>; value: number }[] {
  const labelsOf = (card: CardMetrics) => ({
    gpu: card.info.index,
    UUID: card.info.uuid,
    ...family.cardLabels?.(card),
  });
  return knownSeries(family, store, labelsOf).map(({ labels, value }) => {
    const texts = Object.fromEntries(labels.map(([name, text]) => [name, printable(String(text))]));
    return { labels: store.simulated ? { ...texts, simulated: 'true' } : texts, value };
  });
}
