import { PAGE_DATA_ID, type PageCard, type PageData } from '../page-data.js';
import { bindKeys, bindVerdicts, help, toolbar } from './controls.js';
import { mountDetail } from './detail.js';
import { element } from './dom.js';
import { mountFlames } from './flame.js';
import { mountOverview } from './overview.js';
import { View } from './view.js';
import 'uplot/dist/uPlot.min.css';
import './page.css';
import './charts.css';
import './flame.css';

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

function showCharts(host: HTMLElement, data: PageData): void {
  const card =
    data.cards.find(({ index }) => index === data.findings[0]?.devices[0]) ??
    data.cards.find(({ ledger }) => ledger.length > 0) ??
    data.cards[0];
  const hasSeries = ({ series, bands, ledger }: PageCard) =>
    [Object.keys(series), bands, ledger].flat().length > 0;
  if (!card || data.timeMs.length === 0 || (data.timeMs.length === 1 && !data.cards.some(hasSeries))) {
    host.replaceChildren(element('p', 'caption', 'There are no readings to draw.'));
    return;
  }
  const view = new View(data, card);
  const [overview, detail] = [element('div', 'overview'), element('div', 'detail')];
  host.replaceChildren(toolbar(view), overview, detail, help(view));
  const remountOverview = remountable((signal) => {
    if (data.cards.length > 1) mountOverview(overview, view, signal);
  });
  const remountDetail = remountable((signal) => mountDetail(detail, view, signal));
  view.on('card', remountDetail);
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => {
    remountOverview();
    remountDetail();
  });
  bindKeys(detail, view);
  bindVerdicts(view, host);
}

const [charts, flames] = ['charts', 'flames'].map((id) => document.getElementById(id));
const json = document.getElementById(PAGE_DATA_ID)?.textContent;
if (charts && json) {
  const data = JSON.parse(json) as PageData;
  showCharts(charts, data);
  if (flames) mountFlames(flames, data.flames);
}
