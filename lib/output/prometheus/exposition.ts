// Prometheus's text format, written here so that `gpuscope serve` works without prom-client.
import type { MetricsStore } from '../metrics/store.js';
import { type Family, seriesOf } from './family.js';

export const EXPOSITION_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

// Labels hold no newlines: `seriesOf` has spelt them out.
function labelsText(labels: Record<string, string>): string {
  const pairs = Object.entries(labels).map(([name, text]) => `${name}="${text.replace(/["\\]/g, '\\$&')}"`);
  return pairs.length > 0 ? `{${pairs.join(',')}}` : '';
}

export function exposition(families: readonly Family[], store: MetricsStore): string {
  return families
    .flatMap((family) => {
      const { name, help, type } = family;
      const lines = seriesOf(family, store).map(
        ({ labels, value }) => `${name}${labelsText(labels)} ${value}\n`,
      );
      return lines.length > 0 ? [`# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`, ...lines] : [];
    })
    .join('');
}
