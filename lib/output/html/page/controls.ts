import { duration } from '../../text/figures.js';
import { element } from './dom.js';
import { indexAt, nearestPoint, visibleSlice } from './readings.js';
import type { View } from './view.js';

const CURSOR_STEPS = 100;

export function help({ data }: View): HTMLElement {
  const key = (name: string) => element('kbd', '', name);
  const thinned = duration(data.thinnedToMs);
  const forTouch =
    'Drag across a chart to zoom, and again to pan. Pinch to zoom further. Tap to pin a reading. ';
  const forMouse = [
    ...[
      'Drag to zoom, or with ',
      key('Shift'),
      ' to pan. Click to pin a reading; double-click for the whole run. ',
    ],
    ...['With the charts in focus, ', key('←'), key('→'), ' move the cursor, ', key('Enter'), ' pins it, '],
    ...[key('+'), key('−'), ' zoom, ', key('0'), ' resets'],
    ...(data.cards.length > 1 ? [', and ', key('↑'), key('↓'), ' change card'] : []),
    '. ',
  ];
  const text = element(
    'p',
    'caption help',
    element('span', 'for-touch', forTouch),
    element('span', 'for-mouse', ...forMouse),
    'The address holds the view. Where readings crowd, the shade spans the lowest to the highest.',
    thinned === null ? '' : ` Readings were thinned to one point every ${thinned}, keeping each one’s peak.`,
  );
  text.id = 'help';
  return text;
}

/** Moves the cursor, with its pin if it has one, to the point in view that is nearest to `point`. */
function moveCursor(view: View, point: number): void {
  const [first, end] = visibleSlice(view);
  const inView =
    first < end ? Math.max(first, Math.min(end - 1, point)) : nearestPoint(view.data.timeMs, view.fromMs);
  if (view.isPinned) view.pin(inView);
  else view.pointAt(inView);
}

/** A pinned cursor steps to the very next point. */
function stepCursor(view: View, direction: 1 | -1): void {
  const { cursor, cursorMs, spanMs, data } = view;
  if (cursor === null || cursorMs === null) moveCursor(view, -direction * Infinity);
  else if (view.isPinned) moveCursor(view, cursor + direction);
  else if (direction > 0) moveCursor(view, indexAt(data.timeMs, cursorMs + spanMs / CURSOR_STEPS));
  else moveCursor(view, indexAt(data.timeMs, cursorMs - spanMs / CURSOR_STEPS + 1e-6) - 1);
}

function reveal(...targets: (Element | null)[]): void {
  for (const target of targets) target?.scrollIntoView({ block: 'nearest' });
}

/** Scrolls as little as shows the card's heading, and its first chart if there is room. */
function revealStart(charts: HTMLElement): void {
  reveal(charts.querySelector('.leading'), charts.querySelector('h2'));
}

/** A browser counts what is under the toolbar as in view, and would leave the keyboard's focus there. */
export function keepFocusInView(overview: HTMLElement, charts: HTMLElement, view: View): void {
  const focusedRow = () => overview.querySelector(':focus-visible');
  charts.addEventListener('focus', () => charts.matches(':focus-visible') && revealStart(charts));
  overview.addEventListener('focusin', () => reveal(focusedRow()));
  view.on('card', () => focusedRow() && reveal(charts.querySelector('h2'), focusedRow()));
}

/** Makes `charts` one stop for the Tab key, and has a screen reader say what each key brings up. */
export function bindKeys(charts: HTMLElement, view: View): void {
  const spoken = element('p', 'unseen');
  spoken.setAttribute('aria-live', 'polite');
  charts.after(spoken);
  charts.tabIndex = 0;
  charts.setAttribute('role', 'application');
  charts.setAttribute('aria-label', 'Charts of the chosen card');
  charts.setAttribute('aria-describedby', 'help');

  const { cards } = view.data;
  // At either end the card stays, but should still come into view.
  const stepCard = (step: number) => {
    view.chooseCard(cards[cards.indexOf(view.card) + step]);
    revealStart(charts);
  };
  const actions: Record<string, (() => void) | undefined> = {
    ArrowLeft: () => stepCursor(view, -1),
    ArrowRight: () => stepCursor(view, 1),
    'Shift ArrowLeft': () => view.pan(-0.25),
    'Shift ArrowRight': () => view.pan(0.25),
    Home: () => moveCursor(view, -Infinity),
    End: () => moveCursor(view, Infinity),
    Enter: () => view.togglePin(view.cursor),
    '+': () => view.zoom(0.5),
    '=': () => view.zoom(0.5),
    '-': () => view.zoom(2),
    '0': () => view.reset(),
    Escape: () => view.pin(null),
    ...(cards.length > 1 && {
      ArrowUp: () => stepCard(-1),
      ArrowDown: () => stepCard(1),
    }),
  };
  charts.addEventListener('keydown', (event) => {
    const action = (event.shiftKey ? actions[`Shift ${event.key}`] : undefined) ?? actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
    spoken.textContent = `${document.getElementById('place')?.textContent ?? ''}. ${charts.innerText}`;
  });
}

/** Makes each verdict zoom the charts to its finding, and back on a second click. */
export function bindVerdicts(view: View, charts: HTMLElement): void {
  for (const verdict of document.querySelectorAll<HTMLElement>('[data-finding]')) {
    const finding = view.data.findings[Number(verdict.dataset.finding)];
    if (!finding) continue;
    const toggle = verdict.querySelector('button');
    const mark = () => toggle?.setAttribute('aria-pressed', String(view.finding === finding));
    mark();
    view.on('range', mark);
    verdict.classList.add('zooms');
    verdict.addEventListener('click', ({ target }) => {
      if (!(target instanceof Element) || target.closest('[data-finding]') !== verdict) return;
      // Opening the evidence, or selecting advice to copy it, is no request to zoom.
      const isReading = verdict.contains(target.closest('details, code')) || getSelection()?.type === 'Range';
      if (isReading && !toggle?.contains(target)) return;
      if (view.finding === finding) {
        view.reset();
        return;
      }
      view.chooseFinding(finding);
      revealStart(charts);
    });
  }
}
