import uPlot from 'uplot';
import type { Format } from '../../text/figures.js';
import type { NamedSeries } from '../page-data.js';
import { marginsPx, TIME_AXIS_HEIGHT_PX, timeAxis, valueAxis } from './axes.js';
import { stroke } from './canvas.js';
import { bindGestures } from './gestures.js';
import { layersOf, type Line } from './layers.js';
import { flatten, isPrinting, sharpen } from './print.js';
import { binsOf, pointNear } from './readings.js';
import type { View } from './view.js';

export type Overlay = (plot: uPlot) => void;

export interface ChartSpec {
  heightPx: number;
  lines: Line[];
  bands?: NamedSeries[];
  /** The lowest and highest value shown. */
  range: () => [number, number];
  /** Labels the value axis. */
  format?: Format;
  /** A sparkline has no axes and no grid. */
  frame: 'sparkline' | 'grid' | 'grid-and-times';
  /** Drawn on top, clipped to the plot. */
  overlays?: Overlay[];
  /** The times of `lines`, where they are not the page's. */
  timeMs?: number[];
  /** By default, a click pins the cursor. */
  onClick?: (point: number) => void;
}

const BIN_PX = 2;
/** The cursor finds a spike this far to either side of the pointer. */
const REACH_PX = 1.5;
/** uPlot knows only the mouse, so `bindGestures` takes its place. */
const UNBOUND = Object.fromEntries(
  ['mousedown', 'mouseup', 'mousemove', 'mouseenter', 'mouseleave', 'dblclick'].map((type) => [
    type,
    () => null,
  ]),
);

/** It is on the canvas, unlike the cursor, so that it is printed. */
function pinOverlay(view: View): Overlay {
  return (plot) => {
    if (!view.isPinned || view.cursorMs === null) return;
    const { top, height } = plot.bbox;
    const x = plot.valToPos(view.cursorMs, 'x', true);
    stroke(plot.ctx, { colour: 'accent', widthPx: 2 }, [x, top], [x, top + height]);
  };
}

function drawOverlays(plot: uPlot, overlays: readonly Overlay[]): void {
  const { ctx, bbox } = plot;
  for (const overlay of overlays) {
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    overlay(plot);
    ctx.restore();
  }
}

function frameOf({ frame, format }: ChartSpec, widthPx: number): Pick<uPlot.Options, 'axes' | 'padding'> {
  if (frame === 'sparkline') return { axes: [{ show: false }, { show: false }], padding: [2, 0, 1, 0] };
  const margin = format ? 7 : 0;
  const [leftPx, rightPx] = marginsPx(widthPx);
  return {
    axes: [timeAxis(frame === 'grid-and-times'), format ? valueAxis(format, leftPx) : { show: false }],
    padding: [margin, rightPx, frame === 'grid' ? margin : 0, format ? 0 : leftPx],
  };
}

/** Draws a chart that fills the width of `host` and follows the view, until `signal` aborts. */
export function mountChart(host: HTMLElement, spec: ChartSpec, view: View, signal: AbortSignal): void {
  const { timeMs = view.data.timeMs, lines, bands = [] } = spec;
  const layers = layersOf(lines, bands, timeMs);
  const overlays = [...(spec.overlays ?? []), pinOverlay(view)];
  const height = spec.heightPx + (spec.frame === 'grid-and-times' ? TIME_AXIS_HEIGHT_PX : 0);
  // uPlot sizes itself later; reserving the height stops the page from shifting.
  host.style.height = `${height}px`;
  const dataFor = (widthPx: number): uPlot.AlignedData => {
    const bins = binsOf(view, timeMs, widthPx / BIN_PX);
    const middles = bins.map(([first, end]) => ((timeMs[first] ?? 0) + (timeMs[end - 1] ?? 0)) / 2);
    return [middles, ...layers.map((layer) => layer.values(bins))];
  };
  const options: uPlot.Options = {
    width: host.clientWidth,
    height,
    ...frameOf(spec, host.clientWidth),
    legend: { show: false },
    cursor: { y: false, points: { show: false }, bind: UNBOUND },
    scales: { x: { time: false, range: () => [view.fromMs, view.toMs] }, y: { range: spec.range } },
    series: [{}, ...layers.map((layer) => ({ ...layer.style }))],
    bands: layers.flatMap(({ shade }, at): uPlot.Band[] =>
      shade ? [{ series: [at + 1, at + 2], fill: shade }] : [],
    ),
    hooks: {
      drawClear: isPrinting() ? [sharpen] : [],
      draw: [(plot) => drawOverlays(plot, overlays), ...(isPrinting() ? [flatten] : [])],
    },
  };
  const plot = new uPlot(options, dataFor(host.clientWidth), host);
  // uPlot draws in a microtask, and Firefox has copied the page for printing by then. A batch draws at once.
  if (isPrinting()) plot.batch(() => undefined);

  const placeCursor = () => {
    const share = view.isPinned ? NaN : ((view.cursorMs ?? NaN) - view.fromMs) / view.spanMs;
    plot.setCursor({ left: share >= 0 && share <= 1 ? share * plot.over.clientWidth : -10, top: 0 }, false);
  };
  const redraw = () => {
    plot.setData(dataFor(plot.width));
    placeCursor();
  };
  const peaks = lines[0] ? (lines[0].follows === 'high' ? lines[0].series.high : []) : bands[0]?.high;
  bindGestures(
    plot,
    view,
    {
      pointAt: (atMs) =>
        pointNear(view.data.timeMs, atMs, (REACH_PX * view.spanMs) / plot.over.clientWidth, peaks),
      onClick: spec.onClick ?? ((point) => view.togglePin(point)),
    },
    signal,
  );
  view.on('cursor', placeCursor, signal);
  view.on('pin', () => plot.redraw(false), signal);
  view.on('range', redraw, signal);

  const resizes = new ResizeObserver(() => {
    if (host.clientWidth === plot.width || host.clientWidth === 0 || isPrinting()) return;
    plot.setSize({ width: host.clientWidth, height });
    redraw();
  });
  resizes.observe(host);
  signal.addEventListener('abort', () => {
    resizes.disconnect();
    plot.destroy();
  });
}
