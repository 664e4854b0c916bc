import type uPlot from 'uplot';
import { colour } from './canvas.js';

const PRINTING = 'printing';
const DRAWING = 'drawing-for-paper';
/** Paper has finer dots than a screen. */
const PRINT_DENSITY = 3;
const printMedium = matchMedia('print');

export function isPrinting(): boolean {
  return document.documentElement.classList.contains(PRINTING);
}

/** While printing, gives `draw` the paper's width. Firefox has changed the medium by then, but still lays out for the window. */
export function atMediumWidth(draw: () => void): void {
  document.body.classList.toggle(DRAWING, isPrinting());
  draw();
  document.body.classList.remove(DRAWING);
}

/** Gives a cleared canvas more dots, for the same drawing. */
export function sharpen({ ctx, width }: uPlot): void {
  const { canvas } = ctx;
  const scale = Math.floor(PRINT_DENSITY / devicePixelRatio);
  if (scale < 2 || canvas.width > Math.ceil(width * devicePixelRatio)) return;
  canvas.width *= scale;
  canvas.height *= scale;
  ctx.scale(scale, scale);
}

/** Makes a drawn canvas an opaque picture. Chromium would print its drawing commands, whose hatching takes some PDF readers minutes. */
export function flatten({ ctx }: uPlot): void {
  const { width, height } = ctx.canvas;
  ctx.save();
  ctx.globalCompositeOperation = 'destination-over';
  ctx.fillStyle = colour('panel');
  ctx.fillRect(0, 0, width, height);
  ctx.restore();
  ctx.putImageData(ctx.getImageData(0, 0, width, height), 0, 0);
}

/**
 * Calls `redraw` as printing starts and ends. A browser prints canvases as they are, and gives scripts their turn before it
 * lays out the paper. So the page takes the paper's colours and width by a class, and opens what is folded.
 */
export function bindPrinting(redraw: () => void): void {
  let folded: HTMLDetailsElement[] = [];
  const setPrinting = (printing: boolean) => {
    if (printing === isPrinting()) return;
    document.documentElement.classList.toggle(PRINTING, printing);
    if (printing) folded = [...document.querySelectorAll<HTMLDetailsElement>('details:not([open])')];
    for (const details of folded) details.open = printing;
    redraw();
  };
  addEventListener('beforeprint', () => setPrinting(true));
  addEventListener('afterprint', () => setPrinting(printMedium.matches));
  // Safari, and tools that make pictures of a page, change only the medium.
  printMedium.addEventListener('change', () => setPrinting(printMedium.matches));
  setPrinting(printMedium.matches);
}
