import type { Format } from '../../text/figures.js';
import type { Series } from '../page-data.js';
import { element } from './dom.js';
import type { Line } from './layers.js';
import { readSlice, summarise } from './readings.js';
import type { View } from './view.js';

const UNKNOWN = 'unknown';

/** How a quantity is put into words. */
export interface Unit {
  format: Format;
  /** What follows a figure that is given in full. */
  suffix: string;
}

/** A figure that is kept up to date as the cursor and the zoom move. */
export function readout(view: View, signal: AbortSignal, text: () => string): HTMLElement {
  const output = element('span', 'readout', text());
  const update = () => (output.textContent = text());
  view.on('cursor', update, signal);
  view.on('range', update, signal);
  return output;
}

function formatOf(view: View, { format, suffix }: Unit): Format {
  return view.isPinned
    ? (value) => (value === null ? null : `${Number(value.toPrecision(12))}${suffix}`)
    : format;
}

/** A line's reading at the cursor. For a point that stands for many, or with no cursor, it says that it is their peak or mean. */
export function lineText(
  view: View,
  { series, follows }: Pick<Line, 'series' | 'follows'>,
  unit: Unit,
): string {
  const summary = summarise(series, view.data.timeMs, readSlice(view));
  if (!summary) return UNKNOWN;
  const value = (view.cursor === null && view.showsWholeRun ? series.runMean : null) ?? summary[follows];
  const prefix = summary.low === summary.high ? '' : follows === 'high' ? 'peak ' : 'mean ';
  return prefix + (formatOf(view, unit)(value) ?? UNKNOWN);
}

/** The lowest and highest readings behind the point at the cursor; empty when they are equal. */
export function spreadText(view: View, series: Series, unit: Unit): string {
  if (view.cursor === null) return '';
  const summary = summarise(series, view.data.timeMs, readSlice(view));
  const [low, high] = [summary?.low ?? null, summary?.high ?? null].map(formatOf(view, unit));
  return low === high ? '' : ` (${low ?? ''} to ${high ?? ''})`;
}
