import type uPlot from 'uplot';
import type { Maybe } from '../../../model/metrics.js';
import { LIVE_STYLE, type NamedSeries, type Series } from '../page-data.js';
import { bandColourName, bandFill, colour, type Pen, tint } from './canvas.js';
import { type Slice, summarise } from './readings.js';

/** A quantity on a chart. Where points crowd, a line follows their peak or mean, and a shade their range. */
export interface Line {
  label: string;
  series: Series;
  follows: 'high' | 'mean';
  pen: Pen;
  /** Whether to shade the area beneath. */
  filled?: boolean;
}

/** One of uPlot's series, and its values for given bins. */
interface Layer {
  style: uPlot.Series;
  values: (bins: Slice[]) => Maybe[];
  /** Shades the space between this layer and the next. */
  shade?: string;
}

const UNSTROKED: uPlot.Series = { width: 0, stroke: 'transparent', points: { show: false } };

function strokeOf({ colour: name, dash, widthPx = 1.25 }: Pen): uPlot.Series {
  return {
    stroke: colour(name),
    width: widthPx,
    dash: dash?.map((length) => length * devicePixelRatio),
    points: {
      show: false,
      size: 4,
      fill: colour(name),
      // A reading between two gaps has no line to show it.
      filter: (plot, column) => {
        const values = Array.from(plot.data[column] ?? []);
        const lone = values.flatMap((value, at) =>
          value != null && values[at - 1] == null && values[at + 1] == null ? [at] : [],
        );
        return lone.length > 0 ? lone : null;
      },
    },
  };
}

/** The point of a bin at which the bands together are highest: their own peaks may not coincide. */
function fullestPoint(bands: readonly NamedSeries[], [first, end]: Slice): number {
  let [fullest, most] = [-1, -1];
  for (let at = first; at < end; at++) {
    // A ledger's live band counts twice, or its peak would be lost within a pool of constant size.
    const total = bands.reduce(
      (sum, band) => sum + (band.high[at] ?? NaN),
      bands[0]?.style === LIVE_STYLE ? (bands[0].high[at] ?? 0) : 0,
    );
    if (total > most) [fullest, most] = [at, total];
  }
  return fullest;
}

/** From the top of the stack down, each painted over the one before. */
function bandLayers(bands: readonly NamedSeries[]): Layer[] {
  return bands
    .map(({ style }, top): Layer => ({
      style: {
        fill: bandFill(style ?? top),
        ...strokeOf({ colour: bandColourName(style ?? top), widthPx: 1 }),
      },
      values: (bins) =>
        bins.map((bin) => {
          const at = fullestPoint(bands, bin);
          return at < 0 ? null : bands.slice(0, top + 1).reduce((sum, band) => sum + (band.high[at] ?? 0), 0);
        }),
    }))
    .reverse();
}

/** Everything that a chart draws, from the back. */
export function layersOf(lines: readonly Line[], bands: readonly NamedSeries[], timeMs: number[]): Layer[] {
  const valuesOf = (line: Line, part: 'low' | 'mean' | 'high') => (bins: Slice[]) =>
    bins.map((bin) => summarise(line.series, timeMs, bin)?.[part] ?? null);
  return [
    ...lines
      .filter((line) => line.filled)
      .map((line) => ({
        style: { ...UNSTROKED, fill: tint(line.pen.colour, 0.1) },
        values: valuesOf(line, line.follows),
      })),
    ...bandLayers(bands),
    ...lines.flatMap((line) => [
      { style: UNSTROKED, values: valuesOf(line, 'high'), shade: tint(line.pen.colour, 0.22) },
      { style: UNSTROKED, values: valuesOf(line, 'low') },
    ]),
    ...lines.map((line) => ({ style: strokeOf(line.pen), values: valuesOf(line, line.follows) })),
  ];
}
