import { PAGE_DATA_ID, type PageData } from '../page-data.js';
import { bindKeys, bindVerdicts, help, toolbar } from './controls.js';
import { mountDetail } from './detail.js';
import { element } from './dom.js';
import { mountOverview } from './overview.js';
import { View } from './view.js';
import 'uplot/dist/uPlot.min.css';
import './page.css';
import './charts.css';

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
  const card = data.cards.find(({ index }) => index === data.findings[0]?.devices[0]) ?? data.cards[0];
  if (!card || data.timeMs.length === 0) {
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

const host = document.getElementById('charts');
const json = document.getElementById(PAGE_DATA_ID)?.textContent;
if (host && json) showCharts(host, JSON.parse(json) as PageData);
