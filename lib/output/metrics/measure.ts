import type { Maybe, Metric } from '../../model/metrics.js';
import type { CardMetrics } from './card-metrics.js';
import type { MetricsStore } from './store.js';

/** A label that is null or undefined is left out. */
export type Labels = Record<string, string | number | null | undefined>;

/** One quantity on a dashboard. Each format gives it a name, and labels its cards, in its own way. */
export interface Measure {
  help: string;
  /** Those that its series may have, besides their card's. */
  labelNames?: readonly string[];
  read(store: MetricsStore): { card?: CardMetrics | undefined; labels?: Labels; value: Maybe }[];
}

export function single(help: string, read: (store: MetricsStore) => Maybe): Measure {
  return { help, read: (store) => [{ value: read(store) }] };
}

/** `convert` changes the unit of a value that is known. */
export function perCard(
  help: string,
  source: Metric | ((card: CardMetrics) => Maybe),
  convert = (value: number) => value,
): Measure {
  const seriesOf = (card: CardMetrics) => {
    const value = typeof source === 'string' ? card.latest(source) : source(card);
    return { card, value: value && convert(value) };
  };
  return { help, read: ({ cards }) => cards.map(seriesOf) };
}

/** A series for each card and each value of one label. */
export function perCardBy(
  help: string,
  label: string,
  read: (card: CardMetrics) => [string, Maybe][],
): Measure {
  const seriesOf = (card: CardMetrics) =>
    read(card).map(([text, value]) => ({ card, labels: { [label]: text }, value }));
  return { help, labelNames: [label], read: ({ cards }) => cards.flatMap(seriesOf) };
}

/** A measure's series now, with their cards' labels. An unknown value has none. */
export function knownSeries(
  measure: Measure,
  store: MetricsStore,
  cardLabels: (card: CardMetrics) => Labels,
) {
  return measure.read(store).flatMap(({ card, labels, value }) => {
    if (value === null || !Number.isFinite(value)) return [];
    const all = Object.entries({ ...(card && cardLabels(card)), ...labels });
    return { labels: all.filter((entry): entry is [string, string | number] => entry[1] != null), value };
  });
}
