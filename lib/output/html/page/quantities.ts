import * as figures from '../../text/figures.js';
import type { PageCard, PlottedMetric } from '../page-data.js';
import { mebibytes } from './axes.js';
import type { Line } from './layers.js';
import { LIMIT_PEN } from './overlays.js';
import { highest } from './readings.js';
import type { Unit } from './readout.js';

/** What one chart shows of a card. */
export interface Quantity extends Unit {
  title: string;
  /** The first is the one that cards are compared by. */
  lines: (Omit<Line, 'series'> & { metric: PlottedMetric })[];
  /** The axis reaches at least this high. */
  leastTop: number;
}

export const MEMORY: Quantity = {
  title: 'Memory',
  format: mebibytes,
  suffix: ' MiB',
  lines: [
    {
      metric: 'memoryUsedBytes',
      label: 'whole card',
      follows: 'high',
      pen: { colour: 'memory' },
      filled: true,
    },
  ],
  leastTop: 4,
};

export const UTILISATION: Quantity = {
  title: 'Utilisation',
  format: figures.percent,
  suffix: '%',
  lines: [
    { metric: 'utilizationPercent', label: '', follows: 'mean', pen: { colour: 'work' }, filled: true },
  ],
  leastTop: 100,
};

export const POWER: Quantity = {
  title: 'Power',
  format: figures.watts,
  suffix: ' W',
  lines: [
    { metric: 'powerWatts', label: 'draw', follows: 'mean', pen: { colour: 'power' }, filled: true },
    { metric: 'powerLimitWatts', label: 'limit', follows: 'high', pen: LIMIT_PEN },
  ],
  leastTop: 10,
};

export const CLOCKS: Quantity = {
  title: 'Clocks',
  format: figures.megahertz,
  suffix: ' MHz',
  lines: [
    { metric: 'smClockMhz', label: 'SM', follows: 'mean', pen: { colour: 'clock' } },
    { metric: 'memoryClockMhz', label: 'memory', follows: 'mean', pen: { colour: 'muted', dash: [2, 2] } },
  ],
  leastTop: 100,
};

export const TEMPERATURE: Quantity = {
  title: 'Temperature',
  format: figures.celsius,
  suffix: ' °C',
  lines: [{ metric: 'temperatureCelsius', label: '', follows: 'mean', pen: { colour: 'heat' } }],
  leastTop: 100,
};

export function linesOf(quantity: Quantity, card: PageCard): Line[] {
  return quantity.lines.flatMap((line) => {
    const series = card.series[line.metric];
    return series ? [{ ...line, series }] : [];
  });
}

/** What a card's processes or allocators hold together, for a source that has no figure for the card itself. */
function stackTotal(card: PageCard): Line[] {
  const bands = card.bands.length > 0 ? card.bands : card.ledger;
  const high = bands[0]?.high.map((value, at) =>
    value === null ? null : bands.reduce((sum, band) => sum + (band.high[at] ?? 0), 0),
  );
  return high
    ? [{ label: 'processes', series: { high }, follows: 'high', pen: { colour: 'memory' }, filled: true }]
    : [];
}

/** The line that cards are compared by. */
export function mainLine(quantity: Quantity, card: PageCard): Line | undefined {
  const [line] = linesOf({ ...quantity, lines: quantity.lines.slice(0, 1) }, card);
  return line ?? (quantity === MEMORY ? stackTotal(card)[0] : undefined);
}

/** The highest value on any card. Cards share their scales, so that they compare at a glance. */
export function topOf(quantity: Quantity, cards: readonly PageCard[]): number {
  const lines = cards.flatMap((card) => [
    ...linesOf(quantity, card),
    ...(quantity === MEMORY ? stackTotal(card) : []),
  ]);
  return lines.reduce((top, line) => Math.max(top, highest(line.series.high)), quantity.leastTop);
}
