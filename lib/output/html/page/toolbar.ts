import { clockTime, elapsed } from '../../text/figures.js';
import { button, element } from './dom.js';
import { mainLine, MEMORY } from './quantities.js';
import { readSlice, visibleSlice } from './readings.js';
import type { View } from './view.js';

const FINEST_STEP_MS = 0.01;

/** The largest power of ten, up to a second, that is no longer than `ms`. */
function stepWithin(ms: number): number {
  return Math.max(FINEST_STEP_MS, Math.min(1000, 10 ** Math.floor(Math.log10(ms))));
}

function rangeText({ fromMs, toMs, spanMs, data }: View): string {
  if (data.durationMs === 0 && data.timeMs.length === 1) return 'One reading';
  const stepMs = spanMs > 6 * 3_600_000 ? 60_000 : stepWithin(spanMs / 100);
  return `${elapsed(fromMs, stepMs)} to ${elapsed(toMs, stepMs)}`;
}

/** A point's time, with enough digits to tell it from its neighbours, or the stretch that it stands for. */
function pointText({ data: { timeMs, lengthMs }, isPinned }: View, point: number): string {
  const atMs = timeMs[point] ?? 0;
  const gapMs = Math.min(atMs - (timeMs[point - 1] ?? -Infinity), (timeMs[point + 1] ?? Infinity) - atMs);
  const halfMs = (lengthMs?.[point] ?? 0) / 2;
  // Only a single reading has an exact time.
  const stepMs = stepWithin(isPinned && halfMs === 0 ? Math.min(1, gapMs) : gapMs);
  const [first, last] = [elapsed(atMs - halfMs, stepMs), elapsed(atMs + halfMs, stepMs)];
  return first === last ? first : `${first} to ${last}`;
}

/** What else there is to say of the figures: their time by the clock, or that they are from outside the view. */
function remarkOf(view: View): string {
  const { cursorMs, data } = view;
  if (cursorMs !== null) return data.clockMs === null ? '' : clockTime(data.clockMs + cursorMs);
  const [first, end] = visibleSlice(view);
  return first < end ? '' : `nearest reading: ${pointText(view, readSlice(view)[0])}`;
}

/** A phone has room only for the sign. */
function signedButton(sign: string, name: string, onClick: () => void): HTMLElement {
  const made = button('signed', onClick, element('span', 'words', name));
  made.dataset.sign = sign;
  made.title = name;
  return made;
}

/** Says which card is shown and where the cursor is, or else what is in view, beside the buttons that change the view. */
export function toolbar(view: View): HTMLElement {
  const [card, place, remark] = [element('span', 'card'), element('b', ''), element('span', 'caption')];
  place.id = 'place';
  const unpin = button('unpin', () => view.pin(null), 'Unpin');
  const magnify = button('', () => view.toggleMagnifying(), 'Magnify memory');
  magnify.title = 'Fit the memory axis to the readings in view';
  const update = () => {
    card.textContent = view.data.cards.length > 1 ? view.card.title : '';
    place.textContent = view.cursor === null ? rangeText(view) : `At ${pointText(view, view.cursor)}`;
    remark.textContent = remarkOf(view);
    unpin.hidden = !view.isPinned;
    magnify.setAttribute('aria-pressed', String(view.magnifiesMemory));
  };
  update();
  for (const change of ['range', 'cursor', 'card'] as const) view.on(change, update);
  const pans = [
    signedButton('‹', 'Earlier', () => view.pan(-0.5)),
    signedButton('›', 'Later', () => view.pan(0.5)),
  ];
  for (const pan of pans) pan.classList.add('pan');
  const bar = element(
    'div',
    'toolbar',
    element('p', '', card, place, unpin, remark),
    element(
      'div',
      'buttons',
      view.data.cards.some((each) => mainLine(MEMORY, each)) ? magnify : '',
      signedButton('+', 'Zoom in', () => view.zoom(0.5)),
      signedButton('−', 'Zoom out', () => view.zoom(2)),
      ...pans,
      button('', () => view.reset(), 'Whole run'),
    ),
  );
  // The bar stays on top of the charts, so whatever is scrolled into view must clear it.
  new ResizeObserver(() =>
    bar.parentElement?.style.setProperty('--toolbar', `${bar.offsetHeight}px`),
  ).observe(bar);
  return bar;
}
