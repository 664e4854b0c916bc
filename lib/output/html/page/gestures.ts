import type uPlot from 'uplot';
import type { View } from './view.js';

/** A press that moves less than this is a click. A finger wobbles more than a mouse. */
const LEAST_DRAG_PX = { mouse: 4, touch: 10 };
/** Fingers that are closer than this, as when one is above the other, would make the scale leap. */
const LEAST_PINCH_PX = 24;
/** A turn of the wheel by this much doubles the span, and no single event does more than half of that. */
const WHEEL_DOUBLING_PX = 100;

export interface Pointing {
  /** The point to read for a pointer at this time. */
  pointAt: (timeMs: number) => number;
  onClick: (point: number) => void;
}

interface Press {
  /** It is a `click` until it has moved. */
  kind: 'click' | 'select' | 'move';
  startX: number;
  /** Where each pointer is, from the plot's left edge. */
  pointers: Map<number, number>;
}

function middleAndGap({ pointers }: Press): [middle: number, gap: number] {
  const [first = 0, second = first] = pointers.values();
  return [(first + second) / 2, Math.max(LEAST_PINCH_PX, Math.abs(second - first))];
}

/**
 * A drag selects a stretch to zoom to. It pans instead with Shift, or with a finger once zoomed in, and two fingers
 * pinch and pan. The style sheet leaves a finger that moves up or down to the browser, which scrolls the page.
 */
export function bindGestures(
  plot: uPlot,
  view: View,
  { pointAt, onClick }: Pointing,
  signal: AbortSignal,
): void {
  const { over } = plot;
  let press: Press | undefined;
  const xOf = ({ clientX }: MouseEvent) => clientX - over.getBoundingClientRect().left;
  const inside = (x: number) => Math.max(0, Math.min(over.clientWidth, x));
  const timeAt = (x: number) => view.fromMs + (inside(x) / over.clientWidth) * view.spanMs;
  const select = (fromX: number, toX: number) => {
    const [left, right] = [inside(Math.min(fromX, toX)), inside(Math.max(fromX, toX))];
    plot.setSelect({ left, width: right - left, top: 0, height: over.clientHeight }, false);
  };

  over.addEventListener('pointerdown', (event) => {
    if (event.button !== 0) return;
    over.setPointerCapture(event.pointerId);
    press = { kind: 'click', startX: xOf(event), pointers: new Map([[event.pointerId, xOf(event)]]) };
    select(0, 0);
  });
  // A chart is hardly taller than two fingers, so the other finger of a pinch counts wherever it is.
  const addFinger = (event: PointerEvent) => {
    if (!press || event.pointerType !== 'touch' || press.pointers.has(event.pointerId)) return;
    event.stopPropagation();
    over.setPointerCapture(event.pointerId);
    press.kind = 'move';
    press.pointers.set(event.pointerId, xOf(event));
    select(0, 0);
  };
  for (const type of ['pointerdown', 'pointermove'] as const)
    addEventListener(type, addFinger, { capture: true, signal });
  over.addEventListener('pointermove', (event) => {
    const x = xOf(event);
    const isTouch = event.pointerType === 'touch';
    if (!isTouch && press?.kind !== 'move') view.pointAt(pointAt(timeAt(x)));
    if (!press?.pointers.has(event.pointerId)) return;
    if (press.kind === 'click') {
      if (Math.abs(x - press.startX) < LEAST_DRAG_PX[isTouch ? 'touch' : 'mouse']) return;
      press.kind = event.shiftKey || (isTouch && !view.showsWholeRun) ? 'move' : 'select';
    }
    const [middleBefore, gapBefore] = middleAndGap(press);
    press.pointers.set(event.pointerId, x);
    const [middle, gap] = middleAndGap(press);
    if (press.kind === 'select') {
      select(press.startX, x);
      return;
    }
    if (gap !== gapBefore) view.zoom(gapBefore / gap, timeAt(middleBefore));
    view.pan((middleBefore - middle) / over.clientWidth);
  });
  const release = (event: PointerEvent) => {
    if (!press?.pointers.delete(event.pointerId) || press.pointers.size > 0) return;
    const { kind, startX } = press;
    const [startMs, endMs] = [timeAt(startX), timeAt(xOf(event))];
    press = undefined;
    select(0, 0);
    if (event.type === 'pointercancel') return;
    if (kind === 'click') onClick(pointAt(startMs));
    // A drag that has come back to its start was thought better of.
    if (kind === 'select' && Math.abs(xOf(event) - startX) >= LEAST_DRAG_PX.mouse)
      view.show(Math.min(startMs, endMs), Math.max(startMs, endMs));
  };
  over.addEventListener('pointerup', release);
  over.addEventListener('pointercancel', release);
  over.addEventListener('pointerleave', () => view.pointAt(null));
  over.addEventListener('dblclick', () => {
    view.pin(null);
    view.reset();
  });
  // A pinch that drifts up or down must not turn into a scroll.
  over.addEventListener(
    'touchmove',
    (event) => {
      if (event.touches.length > 1 && event.cancelable) event.preventDefault();
    },
    { passive: false },
  );
  // A pinch on a trackpad comes as the wheel with Ctrl. The wheel alone scrolls the page.
  over.addEventListener(
    'wheel',
    (event) => {
      const { deltaX, deltaY, ctrlKey } = event;
      const doublings = Math.max(-0.5, Math.min(0.5, deltaY / WHEEL_DOUBLING_PX));
      if (ctrlKey) view.zoom(2 ** doublings, timeAt(xOf(event)));
      else if (Math.abs(deltaX) > Math.abs(deltaY) && !view.showsWholeRun)
        view.pan(deltaX / over.clientWidth);
      else return;
      event.preventDefault();
    },
    { passive: false },
  );
}
