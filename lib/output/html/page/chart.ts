import uPlot from 'uplot';
import type { Format } from '../../text/figures.js';
import type { NamedSeries } from '../page-data.js';
import { AXIS_WIDTH_PX, TIME_AXIS_HEIGHT_PX, timeAxis, valueAxis } from './axes.js';
import { layersOf, type Line } from './layers.js';
import { binsOf } from './readings.js';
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
}

const BIN_PX = 2;
const LEAST_DRAG_PX = 4;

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

function frameOf({ frame, format }: ChartSpec): Pick<uPlot.Options, 'axes' | 'padding'> {
  if (frame === 'sparkline') return { axes: [{ show: false }, { show: false }], padding: [2, 0, 1, 0] };
  const margin = format ? 7 : 0;
  return {
    axes: [timeAxis(frame === 'grid-and-times'), format ? valueAxis(format) : { show: false }],
    padding: [margin, 24, frame === 'grid' ? margin : 0, format ? 0 : AXIS_WIDTH_PX],
  };
}

/** Draws a chart that fills the width of `host` and follows the view, until `signal` aborts. */
export function mountChart(host: HTMLElement, spec: ChartSpec, view: View, signal: AbortSignal): void {
  const { timeMs } = view.data;
  const layers = layersOf(spec.lines, spec.bands ?? [], timeMs);
  const height = spec.heightPx + (spec.frame === 'grid-and-times' ? TIME_AXIS_HEIGHT_PX : 0);
  // uPlot sizes itself later; reserving the height stops the page from shifting.
  host.style.height = `${height}px`;
  const dataFor = (widthPx: number): uPlot.AlignedData => {
    const bins = binsOf(view, widthPx / BIN_PX);
    const middles = bins.map(([first, end]) => ((timeMs[first] ?? 0) + (timeMs[end - 1] ?? 0)) / 2);
    return [middles, ...layers.map((layer) => layer.values(bins))];
  };
  const zoomToSelection = (plot: uPlot) => {
    const { left, width } = plot.select;
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (width >= LEAST_DRAG_PX) view.show(plot.posToVal(left, 'x'), plot.posToVal(left + width, 'x'));
  };
  const options: uPlot.Options = {
    width: host.clientWidth,
    height,
    ...frameOf(spec),
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: true, y: false, setScale: false } },
    scales: { x: { time: false, range: () => [view.fromMs, view.toMs] }, y: { range: spec.range } },
    series: [{}, ...layers.map((layer) => ({ ...layer.style }))],
    bands: layers.flatMap(({ shade }, at): uPlot.Band[] =>
      shade ? [{ series: [at + 1, at + 2], fill: shade }] : [],
    ),
    hooks: { setSelect: [zoomToSelection], draw: [(plot) => drawOverlays(plot, spec.overlays ?? [])] },
  };
  const plot = new uPlot(options, dataFor(host.clientWidth), host);

  let isUnderMouse = false;
  const placeCursor = () => {
    // uPlot moves its own cursor with the mouse, and moving it too would upset a drag.
    if (isUnderMouse) return;
    const left =
      view.cursorMs === null ? -10 : ((view.cursorMs - view.fromMs) / view.spanMs) * plot.over.clientWidth;
    plot.setCursor({ left, top: 0 }, false);
  };
  const redraw = () => {
    plot.setData(dataFor(plot.width));
    placeCursor();
  };
  plot.over.addEventListener('mousemove', (event) => {
    isUnderMouse = true;
    view.pointAt(plot.posToVal(event.clientX - plot.over.getBoundingClientRect().left, 'x'));
    isUnderMouse = false;
  });
  plot.over.addEventListener('mouseleave', () => view.pointAt(null));
  plot.over.addEventListener('dblclick', () => view.reset());
  view.on('cursor', placeCursor, signal);
  view.on('range', redraw, signal);

  const resizes = new ResizeObserver(() => {
    if (host.clientWidth === plot.width || host.clientWidth === 0) return;
    plot.setSize({ width: host.clientWidth, height });
    redraw();
  });
  resizes.observe(host);
  signal.addEventListener('abort', () => {
    resizes.disconnect();
    plot.destroy();
  });
}
