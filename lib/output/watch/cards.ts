import type { DeviceSnapshot } from '../../model/device.js';
import { deviceLabel } from '../../model/mig.js';
import { printable } from '../../model/printable.js';
import { formatDuration, GIB } from '../../model/units.js';
import { celsius, shortCardName } from '../text/figures.js';
import type { Style } from '../text/style.js';
import { GAP, UNKNOWN, widthOf } from '../text/table.js';
import { type Alignment, displayWidth, fit, truncate } from '../text/width.js';
import { bar, sparkline, trendLine } from './graphs.js';
import { LONGEST_HISTORY, type WatchState } from './state.js';

interface CardColumn {
  title: (width: number) => string;
  width: number;
  align: Alignment;
  /** When room is short, the highest number goes first. Zero always stays. */
  dropOrder: number;
  /** Takes a share of the spare room. */
  grows?: true;
  /** Exactly `width` columns, painted. */
  cell: (card: DeviceSnapshot, width: number) => string;
}

const NEARLY_FULL = 0.95;
const LEAST_TREND_SHARE = 0.04;
const LEAST_GRAPH_WIDTH = 8;
const WIDEST_NAME = 18;

export function cardName({ name }: DeviceSnapshot): string {
  return printable(shortCardName(name) ?? UNKNOWN);
}

function outOf(value: number | null, limit: number | null, format: (value: number) => string): string {
  return (value === null ? UNKNOWN : format(value)) + (limit === null ? '' : `/${format(limit)}`);
}

function columnsFor(
  cards: DeviceSnapshot[],
  state: WatchState,
  { paint }: Style,
  named: boolean,
): CardColumn[] {
  // A minimum width stops the columns from shifting as the figures change.
  const text = (
    title: string,
    least: number,
    dropOrder: number,
    read: (card: DeviceSnapshot) => string,
  ): CardColumn => ({
    title: () => title,
    width: Math.max(least, title.length, ...cards.map((card) => displayWidth(read(card)))),
    align: 'right',
    dropOrder,
    cell: (card, width) => fit(read(card), width, 'right'),
  });
  const graph = (dropOrder: number, cell: CardColumn['cell']): CardColumn => ({
    title: (width) => `last ${formatDuration(width * state.stepMs)}`,
    width: LEAST_GRAPH_WIDTH,
    align: 'right',
    dropOrder,
    grows: true,
    cell,
  });
  const name: CardColumn = {
    ...text('Name', 0, 3, (card) => truncate(cardName(card), WIDEST_NAME)),
    align: 'left',
    cell: (card, width) => fit(cardName(card), width),
  };
  const fullness: CardColumn = {
    title: () => 'Memory',
    width: 10,
    align: 'left',
    dropOrder: 4,
    cell: ({ memoryUsedBytes: used, memoryFreeBytes: free }, width) => {
      if (used === null || free === null || used + free === 0) return ' '.repeat(width);
      const share = used / (used + free);
      const [filled, empty] = bar(share, width);
      return (share >= NEARLY_FULL ? paint.warning : paint.good)(filled) + paint.dim(empty);
    },
  };
  const gibibytes = (bytes: number) => (bytes / GIB).toFixed(1);
  return [
    text('GPU', 0, 0, (card) => deviceLabel(card.index)),
    ...(named ? [name] : []),
    fullness,
    text('GiB used', 9, 0, (card) => outOf(card.memoryUsedBytes, card.memoryTotalBytes, gibibytes)),
    graph(1, ({ index, memoryTotalBytes }, width) =>
      paint.info(
        trendLine(state.historyOf(index).peakMemoryBytes, width, LEAST_TREND_SHARE * (memoryTotalBytes ?? 0)),
      ),
    ),
    text('Util', 0, 0, ({ utilizationPercent: value }) =>
      value === null ? UNKNOWN : `${Math.round(value)}%`,
    ),
    graph(5, ({ index }, width) =>
      paint.info(sparkline(state.historyOf(index).utilizationPercent, width, 0, 100)),
    ),
    text('Watts', 7, 2, (card) => outOf(card.powerWatts, card.powerLimitWatts, (watts) => watts.toFixed(0))),
    text('Temp', 5, 6, (card) => celsius(card.temperatureCelsius) ?? UNKNOWN),
  ];
}

function fitted(all: CardColumn[], room: number): CardColumn[] {
  let columns = all;
  for (const order of all.map(({ dropOrder }) => dropOrder).sort((a, b) => b - a)) {
    if (order > 0 && widthOf(columns) > room) columns = columns.filter(({ dropOrder }) => dropOrder < order);
  }
  const extra = Math.floor((room - widthOf(columns)) / columns.filter(({ grows }) => grows).length);
  return columns.map((column) =>
    column.grows ? { ...column, width: Math.min(column.width + extra, LONGEST_HISTORY) } : column,
  );
}

/** A heading, then one line for each card. A failed card's line says why. */
export function cardLines(
  cards: DeviceSnapshot[],
  state: WatchState,
  style: Style,
  named: boolean,
): string[] {
  const { width, paint } = style;
  const columns = fitted(columnsFor(cards, state, style, named), width);
  const title = (column: CardColumn) => {
    const text = column.title(column.width);
    return fit(text.length > column.width ? text.replace('last ', '') : text, column.width, column.align);
  };
  return [
    paint.dim(columns.map(title).join(GAP)),
    ...cards.map((card) => {
      if (card.status === 'ok') return columns.map((column) => column.cell(card, column.width)).join(GAP);
      const reason = printable(card.unavailable.memoryUsedBytes ?? 'no reason is known');
      return paint.critical(
        truncate(`${fit(deviceLabel(card.index), 3, 'right')}${GAP}${card.status}: ${reason}`, width),
      );
    }),
  ];
}
