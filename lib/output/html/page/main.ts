import { PAGE_DATA_ID, type PageCard, type PageData } from '../page-data.js';
import { bindAddress } from './address.js';
import { bindKeys, bindVerdicts, help, keepFocusInView } from './controls.js';
import { bindCopying } from './copy.js';
import { mountDetail } from './detail.js';
import { element } from './dom.js';
import { mountFlames } from './flame.js';
import { mountOverview } from './overview.js';
import { atMediumWidth, bindPrinting } from './print.js';
import { toolbar } from './toolbar.js';
import { View } from './view.js';
import 'uplot/dist/uPlot.min.css';
import './page.css';
import './verdicts.css';
import './charts.css';
import './flame.css';
import './print.css';

/** Mounts now, and gives a function that replaces what was mounted. */
function remountable(mount: (signal: AbortSignal) => void): () => void {
  let mounted: AbortController | undefined;
  const remount = () => {
    mounted?.abort();
    mounted = new AbortController();
    mount(mounted.signal);
  };
  remount();
  return remount;
}

/** Gives a function that draws them anew. */
function showCharts(host: HTMLElement, data: PageData): (() => void) | undefined {
  const card =
    data.cards.find(({ index }) => index !== null && index === data.oomDevice) ??
    data.cards.find(({ index }) => index === data.findings[0]?.devices[0]) ??
    data.cards.find(({ ledger }) => ledger.length > 0) ??
    data.cards[0];
  const hasSeries = ({ series, bands, ledger }: PageCard) =>
    [Object.keys(series), bands, ledger].flat().length > 0;
  if (!card || data.timeMs.length === 0 || (data.timeMs.length === 1 && !data.cards.some(hasSeries))) {
    host.replaceChildren(element('p', 'caption', 'There are no readings to draw.'));
    return undefined;
  }
  const view = new View(data, card);
  bindAddress(view);
  const [overview, detail] = [element('div', 'overview'), element('div', 'detail')];
  host.replaceChildren(toolbar(view), overview, detail, help(view));
  const remountOverview = remountable((signal) => {
    if (data.cards.length > 1) mountOverview(overview, view, signal);
  });
  let { finding } = view;
  const remountDetail = remountable((signal) => {
    ({ finding } = view);
    mountDetail(detail, view, signal);
  });
  view.on('card', remountDetail);
  view.on('range', () => view.finding === finding || remountDetail());
  bindKeys(detail, view);
  keepFocusInView(overview, detail, view);
  bindVerdicts(view, detail);
  return () =>
    atMediumWidth(() => {
      view.pointAt(null);
      remountOverview();
      remountDetail();
    });
}

const [charts, flames] = ['charts', 'flames'].map((id) => document.getElementById(id));
const json = document.getElementById(PAGE_DATA_ID)?.textContent;
if (charts && json) {
  const data = JSON.parse(json) as PageData;
  const redraw = showCharts(charts, data) ?? (() => undefined);
  if (flames) mountFlames(flames, data.flames);
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redraw);
  // uPlot sends this when the browser's zoom changes the size of a pixel.
  addEventListener('dppxchange', redraw);
  bindPrinting(redraw);
  bindCopying();
}
