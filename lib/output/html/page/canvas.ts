// Canvases cannot use CSS, so colours are looked up from the style sheet's variables as they are drawn.

export function colour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** A six-digit hex colour, made translucent. */
export function tint(name: string, opacity: number): string {
  return (
    colour(name) +
    Math.round(opacity * 255)
      .toString(16)
      .padStart(2, '0')
  );
}

export function font(sizePx: number, weight = 400): string {
  return `${weight} ${sizePx}px ${getComputedStyle(document.body).fontFamily}`;
}

const TILE_PX = 8;
// Strokes across a unit square. Each band has its own, so that bands differ without colour.
const HATCHES: [x0: number, y0: number, x1: number, y1: number][][] = [
  [],
  [[0, 1, 1, 0]],
  [[0.4, 0.5, 0.6, 0.5]],
  [[0, 0, 1, 1]],
  [[0.5, 0, 0.5, 1]],
  [
    [0, 0.5, 1, 0.5],
    [0.5, 0, 0.5, 1],
  ],
];

export function bandColourName(band: number): string {
  return `band-${band % HATCHES.length}`;
}

/** An opaque fill for the nth band of a stack. */
export function bandFill(band: number): CanvasPattern | string {
  const name = bandColourName(band);
  const tile = document.createElement('canvas');
  const size = (tile.width = tile.height = Math.round(TILE_PX * devicePixelRatio));
  const context = tile.getContext('2d');
  if (!context) return colour(name);
  for (const fill of [colour('panel'), tint(name, 0.3)]) {
    context.fillStyle = fill;
    context.fillRect(0, 0, size, size);
  }
  context.strokeStyle = tint(name, 0.75);
  context.lineWidth = devicePixelRatio;
  for (const [x0, y0, x1, y1] of HATCHES[band % HATCHES.length] ?? []) {
    context.moveTo(x0 * size, y0 * size);
    context.lineTo(x1 * size, y1 * size);
  }
  context.stroke();
  return context.createPattern(tile, 'repeat') ?? colour(name);
}

export interface Pen {
  colour: string;
  dash?: number[];
  widthPx?: number;
}

/** Strokes a path whose points are in device pixels. */
export function stroke(
  context: CanvasRenderingContext2D,
  pen: Pen,
  ...points: [x: number, y: number][]
): void {
  context.save();
  context.strokeStyle = colour(pen.colour);
  context.lineWidth = (pen.widthPx ?? 1) * devicePixelRatio;
  context.setLineDash((pen.dash ?? []).map((length) => length * devicePixelRatio));
  context.beginPath();
  for (const [x, y] of points) context.lineTo(x, y);
  context.stroke();
  context.restore();
}

/** A legend's sample of a line, or of the nth band. */
export function swatch(of: Pen | number): HTMLCanvasElement {
  const canvas = document.createElement('canvas');
  canvas.className = 'swatch';
  const width = (canvas.width = 18 * devicePixelRatio);
  const height = (canvas.height = 12 * devicePixelRatio);
  const context = canvas.getContext('2d');
  if (!context) return canvas;
  if (typeof of === 'number') {
    context.fillStyle = bandFill(of);
    context.fillRect(0, 0, width, height);
    stroke(context, { colour: bandColourName(of), widthPx: 2 }, [0, 0], [width, 0]);
  } else {
    stroke(context, { ...of, widthPx: 2 }, [0, height / 2], [width, height / 2]);
  }
  return canvas;
}
