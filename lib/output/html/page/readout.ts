import type { Format } from '../../text/figures.js';
import type { NamedSeries, Series } from '../page-data.js';
import { element } from './dom.js';
import { fullestPoint, type Line } from './layers.js';
import { sliceAt, summarise, visibleSlice } from './readings.js';
import type { View } from './view.js';

const UNKNOWN = 'unknown';

/** A figure that is kept up to date as the cursor and the zoom move. */
export function readout(view: View, signal: AbortSignal, text: () => string): HTMLElement {
  const output = element('span', 'readout', text());
  const update = () => (output.textContent = text());
  view.on('cursor', update, signal);
  view.on('range', update, signal);
  return output;
}

/** A line's value at the cursor. Without one, its peak or mean over what is in view. */
export function lineText(
  view: View,
  { series, follows }: Pick<Line, 'series' | 'follows'>,
  format: Format,
): string {
  const { cursorMs, data } = view;
  const summary = summarise(
    series,
    data.timeMs,
    cursorMs === null ? visibleSlice(view) : sliceAt(view, cursorMs, series),
  );
  if (!summary) return UNKNOWN;
  const value = (cursorMs === null && view.showsWholeRun ? series.runMean : null) ?? summary[follows];
  const isSteady = summary.low === summary.high;
  const prefix = cursorMs !== null || isSteady ? '' : follows === 'high' ? 'peak ' : 'mean ';
  return prefix + (format(value) ?? UNKNOWN);
}

/** The lowest and highest readings behind the mean at the cursor; empty when they are equal. */
export function spreadText(view: View, series: Series, format: Format): string {
  if (view.cursorMs === null) return '';
  const summary = summarise(series, view.data.timeMs, sliceAt(view, view.cursorMs, series));
  const [low, high] = [format(summary?.low ?? null), format(summary?.high ?? null)];
  return low === high ? '' : ` (${low ?? ''} to ${high ?? ''})`;
}

/** A band's share of the stack as it is drawn at the cursor. */
export function bandText(view: View, bands: readonly NamedSeries[], band: Series, format: Format): string {
  if (view.cursorMs === null) return lineText(view, { series: band, follows: 'high' }, format);
  return format(band.high[fullestPoint(bands, sliceAt(view, view.cursorMs, band))] ?? null) ?? UNKNOWN;
}
