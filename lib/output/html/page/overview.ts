import { mountChart } from './chart.js';
import { button, element } from './dom.js';
import { findingOverlay } from './overlays.js';
import { mainLine, MEMORY, POWER, topOf, UTILISATION } from './quantities.js';
import { lineText, readout } from './readout.js';
import type { View } from './view.js';

/** A level line at the very top would look like a frame. */
const HEADROOM = 1.1;

/** A row of sparklines for each card, on shared scales. Choosing a row shows that card in detail. */
export function mountOverview(host: HTMLElement, view: View, signal: AbortSignal): void {
  const { cards } = view.data;
  const columns = [MEMORY, UTILISATION, POWER]
    .filter((quantity) => cards.some((card) => mainLine(quantity, card)))
    .map((quantity) => ({ quantity, top: topOf(quantity, cards) * HEADROOM }));
  const titles = columns.map(({ quantity }) => element('h3', '', quantity.title));
  host.replaceChildren(element('div', 'card-row', element('h2', '', 'Cards'), ...titles));

  // Charts are mounted once every row is in place, so that the page is laid out once.
  const mounts = cards.flatMap((card) => {
    const choice = button('', () => view.chooseCard(card), card.index === null ? 'No card' : card.title);
    const row = host.appendChild(element('div', 'card-row', choice));
    row.addEventListener('click', ({ target }) => {
      // A sparkline tells its own clicks from drags.
      if (target instanceof Element && !target.closest('.u-over')) view.chooseCard(card);
    });
    const onClick = (point: number) => (card === view.card ? view.togglePin(point) : view.chooseCard(card));
    const mark = () => choice.setAttribute('aria-pressed', String(card === view.card));
    mark();
    view.on('card', mark, signal);

    return columns.flatMap(({ quantity, top }) => {
      const line = mainLine(quantity, card);
      const plot = element('div', 'plot');
      const figure = readout(view, signal, () => (line ? lineText(view, line, quantity) : 'unknown'));
      row.append(element('div', 'spark', plot, figure));
      if (!line) return [];
      const lines = [{ ...line, pen: { ...line.pen, widthPx: 1 } }];
      const overlays = [findingOverlay(view, card)];
      return () =>
        mountChart(
          plot,
          { frame: 'sparkline', heightPx: 28, lines, range: () => [0, top], overlays, onClick },
          view,
          signal,
        );
    });
  });
  for (const mount of mounts) mount();
}
