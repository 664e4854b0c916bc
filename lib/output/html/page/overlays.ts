import type uPlot from 'uplot';
import { duration } from '../../text/figures.js';
import type { PageCard, PageFinding, PageLeak, PageStalls } from '../page-data.js';
import { mebibytes } from './axes.js';
import type { Overlay } from './chart.js';
import { colour, font, type Pen, stroke, tint } from './canvas.js';
import type { View } from './view.js';

export const LIMIT_PEN: Pen = { colour: 'muted', dash: [5, 4] };
export const FIT_PEN: Pen = { colour: 'critical', widthPx: 2, dash: [8, 4] };
const PROJECTION_PEN: Pen = { ...FIT_PEN, dash: [2, 4] };
export const STALL_PEN: Pen = { colour: 'stall' };
export const ROW_HEIGHT_PX = 22;

const px = (cssPx: number) => cssPx * devicePixelRatio;
const xOf = (plot: uPlot, timeMs: number) => plot.valToPos(timeMs, 'x', true);
const yOf = (plot: uPlot, value: number) => plot.valToPos(value, 'y', true);

/** Writes a label with a halo, starting at `x` or as near as stays inside the plot. */
function annotate({ ctx, bbox }: uPlot, text: string, colourName: string, x: number, y: number): void {
  ctx.font = font(px(11.5), 600);
  ctx.textAlign = 'left';
  ctx.textBaseline = 'middle';
  const left = Math.max(
    bbox.left + px(6),
    Math.min(x, bbox.left + bbox.width - ctx.measureText(text).width - px(6)),
  );
  const middle = Math.max(bbox.top + px(8), Math.min(y, bbox.top + bbox.height - px(8)));
  ctx.setLineDash([]);
  ctx.lineJoin = 'round';
  ctx.lineWidth = px(4);
  ctx.strokeStyle = colour('panel');
  ctx.strokeText(text, left, middle);
  ctx.fillStyle = colour(colourName);
  ctx.fillText(text, left, middle);
}

function verticalLine(plot: uPlot, pen: Pen, timeMs: number): void {
  const { top, height } = plot.bbox;
  stroke(plot.ctx, pen, [xOf(plot, timeMs), top], [xOf(plot, timeMs), top + height]);
}

export function capacityOverlay(capacityMib: number): Overlay {
  return (plot) => {
    const { left, width, top } = plot.bbox;
    const y = yOf(plot, capacityMib);
    if (y < top) return;
    stroke(plot.ctx, LIMIT_PEN, [left, y], [left + width, y]);
    annotate(plot, `capacity ${mebibytes(capacityMib) ?? ''}`, 'muted', left, y - px(9));
  };
}

/** Marks the chosen finding's stretch, by fading what lies outside it. */
export function findingOverlay(view: View, card: PageCard): Overlay {
  return (plot) => {
    const { finding } = view;
    if (!finding || (finding.devices.length > 0 && !finding.devices.includes(card.index))) return;
    const { left, top, width, height } = plot.bbox;
    const [start, end] = [xOf(plot, finding.startMs), xOf(plot, finding.endMs)];
    plot.ctx.globalCompositeOperation = 'destination-out';
    // Around a single moment, all of the chart would fade.
    plot.ctx.fillStyle = tint('panel', finding.endMs > finding.startMs ? 0.55 : 0);
    plot.ctx.fillRect(left, top, Math.max(0, start - left), height);
    plot.ctx.fillRect(end, top, Math.max(0, left + width - end), height);
    plot.ctx.globalCompositeOperation = 'source-over';
    for (const timeMs of [finding.startMs, finding.endMs])
      verticalLine(plot, { colour: 'muted', dash: [1, 2] }, timeMs);
  };
}

/** Shades each stall, with its length where there is room. */
export function stallOverlay({ spans }: PageStalls): Overlay {
  return (plot) => {
    const { ctx, bbox } = plot;
    // A label may be wider than its stall, so long as it clears the next one's.
    const middles = spans.map(([startMs, endMs]) => xOf(plot, (startMs + endMs) / 2));
    const roomPx = Math.min(bbox.width, ...middles.map((x, at) => x - (middles[at - 1] ?? -Infinity)));
    for (const [startMs, endMs] of spans) {
      const [left, right] = [xOf(plot, startMs), xOf(plot, endMs)];
      if (right < bbox.left || left > bbox.left + bbox.width) continue;
      ctx.fillStyle = tint('stall', 0.16);
      ctx.fillRect(left, bbox.top, right - left, bbox.height);
      ctx.fillStyle = colour('stall');
      ctx.fillRect(left, bbox.top, Math.max(px(1), right - left), px(3));
      ctx.font = font(px(11.5), 600);
      const length = duration(endMs - startMs) ?? '';
      const fits = (text: string, withinPx: number) => ctx.measureText(text).width + px(4) < withinPx && text;
      const words = fits(`stall, ${length}`, right - left) || fits(length, roomPx);
      if (words)
        annotate(
          plot,
          words,
          'warning',
          (left + right - ctx.measureText(words).width) / 2,
          bbox.top + px(15),
        );
    }
  };
}

function drawLeak(
  plot: uPlot,
  view: View,
  startMs: number,
  leak: PageLeak,
  capacityMib: number | null,
): void {
  const { onsetMib, mibPerMs, latestMs, fullMs } = leak;
  const point = (timeMs: number, mib: number): [number, number] => [xOf(plot, timeMs), yOf(plot, mib)];
  // Lines stop at the view's edges: a canvas takes ages to dash one that is millions of pixels long.
  const segment = (pen: Pen, fromMs: number, toMs: number, mibAt: (timeMs: number) => number) => {
    const [first, last] = [Math.max(fromMs, view.fromMs), Math.min(toMs, view.toMs)];
    if (first < last) stroke(plot.ctx, pen, point(first, mibAt(first)), point(last, mibAt(last)));
  };
  const fitAt = (timeMs: number) => onsetMib + mibPerMs * (timeMs - startMs);
  segment(FIT_PEN, startMs, latestMs, fitAt);
  if (fullMs === null || capacityMib === null || view.toMs <= latestMs) return;

  // The fit follows the leak's floor. The card fills sooner, by whatever else it holds on top of that.
  const projectedAt = (timeMs: number) => capacityMib - mibPerMs * (fullMs - timeMs);
  stroke(plot.ctx, PROJECTION_PEN, point(latestMs, fitAt(latestMs)), point(latestMs, projectedAt(latestMs)));
  segment(PROJECTION_PEN, latestMs, fullMs, projectedAt);
  const words = `full in ${duration(fullMs - latestMs) ?? ''}`;
  const endMs = Math.min(fullMs, view.toMs);
  const [x, y] = point(endMs, projectedAt(endMs));
  annotate(plot, endMs < fullMs ? `${words} →` : words, 'critical', x - px(40), y - px(13));
  if (endMs < fullMs) return;
  plot.ctx.beginPath();
  plot.ctx.arc(x, y, px(4), 0, 2 * Math.PI);
  plot.ctx.fill();
}

/** Those that belong on the ledger, or the others. */
export function leaksOf(view: View, card: PageCard, isLive: boolean): PageFinding[] {
  return view.data.findings.filter(
    ({ leak, devices }) => leak?.isLive === isLive && devices.includes(card.index),
  );
}

/** Each leak's fitted line, and the chosen one's course to the card's capacity. */
export function leakOverlay(view: View, card: PageCard, isLive: boolean): Overlay {
  return (plot) => {
    for (const finding of leaksOf(view, card, isLive)) {
      const capacityMib = finding === view.finding ? card.capacityMib : null;
      if (finding.leak) drawLeak(plot, view, finding.startMs, finding.leak, capacityMib);
    }
  };
}

/** Xids, ECC errors and changes of status. Those that crowd share the first one's label. */
export function eventOverlay(view: View, card: PageCard): Overlay {
  return (plot) => {
    let clearFromX = -Infinity;
    for (const { timeMs, device, title } of view.data.events) {
      if ((device ?? card.index) !== card.index || timeMs < view.fromMs || timeMs > view.toMs) continue;
      verticalLine(plot, { colour: 'critical' }, timeMs);
      const x = xOf(plot, timeMs) + px(4);
      if (x < clearFromX) continue;
      annotate(plot, title, 'critical', x, plot.bbox.top + plot.bbox.height);
      clearFromX = x + plot.ctx.measureText(title).width + px(8);
    }
  };
}

export function phaseOverlay(view: View): Overlay {
  return (plot) => {
    const { ctx, bbox } = plot;
    const [barColour, textColour] = [colour('phase'), colour('text')];
    ctx.font = font(px(11.5), 500);
    ctx.textAlign = 'left';
    ctx.textBaseline = 'middle';
    for (const { name, start, end, row } of view.data.phases) {
      if (end < view.fromMs || start > view.toMs) continue;
      const left = xOf(plot, Math.max(start, view.fromMs));
      const width = Math.max(px(1), xOf(plot, Math.min(end, view.toMs)) - left - px(2));
      const top = bbox.top + px(row * ROW_HEIGHT_PX);
      ctx.save();
      ctx.beginPath();
      ctx.roundRect(left, top, width, px(ROW_HEIGHT_PX - 2), px(3));
      ctx.fillStyle = barColour;
      ctx.fill();
      ctx.clip();
      ctx.fillStyle = textColour;
      if (width > px(28)) ctx.fillText(name, left + px(6), top + px(ROW_HEIGHT_PX / 2 - 0.5));
      ctx.restore();
    }
  };
}
