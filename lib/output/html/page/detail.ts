import type { Maybe } from '../../../model/metrics.js';
import { counted } from '../../../wording/phrasing.js';
import { type Format, rounded } from '../../text/figures.js';
import type { PageCard, PageFinding, PageStalls, Series } from '../page-data.js';
import { mebibytes } from './axes.js';
import { type ChartSpec, mountChart } from './chart.js';
import { element } from './dom.js';
import { swatch } from './canvas.js';
import type { Line } from './layers.js';
import * as overlays from './overlays.js';
import {
  CLOCKS,
  linesOf,
  mainLine,
  MEMORY,
  POWER,
  type Quantity,
  TEMPERATURE,
  topOf,
  UTILISATION,
} from './quantities.js';
import { highest, indexAt, readSlice, summarise } from './readings.js';
import { lineText, readout, spreadText } from './readout.js';
import type { View } from './view.js';

const MOST_ROWS = 6;
const LEADING_HEIGHT_PX = 230;
const LEAST_MARGIN_MIB = 4;
// Below this share of the card, an axis that reached its capacity would flatten the curve.
const LEAST_SHARE_FOR_CAPACITY = 0.3;
// A peak that is nearer than this to the highest reading would not change the picture.
const LEAST_UNSEEN_RATIO = 1.02;

interface Panel extends Omit<ChartSpec, 'frame'> {
  title: string;
  /** What follows a pinned figure. */
  suffix?: string;
  /** What is drawn in place of `lines`, which the legend still reads. */
  closeUp?: Pick<ChartSpec, 'lines' | 'timeMs'>;
  metric?: PageFinding['metric'];
  /** Legend entries beyond those of the lines and bands. */
  extras?: HTMLElement[];
  caption?: string;
}

function quantityPanel(view: View, quantity: Quantity): Panel {
  const top = topOf(quantity, view.data.cards) * 1.04;
  const { title, format, suffix } = quantity;
  const marks = [overlays.findingOverlay(view, view.card)];
  return {
    title,
    format,
    suffix,
    metric: quantity.lines[0]?.metric,
    heightPx: 84,
    lines: linesOf(quantity, view.card),
    range: () => [0, top],
    overlays: marks,
  };
}

/** A thinned line, with the readings around the stalls put back into it. */
function closeUpOf(line: Line, timeMs: number[], stalls: PageStalls): Panel['closeUp'] {
  const first = indexAt(timeMs, stalls.timeMs[0] ?? 0);
  const count = indexAt(timeMs, (stalls.timeMs.at(-1) ?? 0) + 1e-3) - first;
  const { high, low = high, mean = high } = line.series;
  const spliced = (values: Maybe[]) => values.toSpliced(first, count, ...stalls.percent);
  return {
    timeMs: timeMs.toSpliced(first, count, ...stalls.timeMs),
    lines: [{ ...line, series: { high: spliced(high), low: spliced(low), mean: spliced(mean) } }],
  };
}

function utilisationPanel(view: View): Panel {
  const { finding, card, data } = view;
  const panel = quantityPanel(view, UTILISATION);
  const [line] = panel.lines;
  const stalls = finding?.devices[0] === card.index && finding.stalls;
  if (!stalls || !line) return panel;
  const peakInView = () => summarise(line.series, data.timeMs, readSlice(view))?.high ?? 0;
  return {
    ...panel,
    // A starved card may never pass a few percent, so the axis fits what is in view, with room above for labels.
    range: () => [0, Math.min(114, 1.25 * Math.max(highest(stalls.percent), peakInView()))],
    closeUp: data.thinnedToMs === null ? undefined : closeUpOf(line, data.timeMs, stalls),
    overlays: [...(panel.overlays ?? []), overlays.stallOverlay(stalls)],
    extras: [element('li', '', swatch(overlays.STALL_PEN), counted(stalls.spans.length, 'typical stall'))],
  };
}

/** A slow leak on a large card is a flat line until the axis closes in on it. */
function magnifiedRange(view: View, series: Series | undefined): [number, number] | null {
  const summary = view.magnifiesMemory && series && summarise(series, view.data.timeMs, readSlice(view));
  if (!summary) return null;
  const marginMib = Math.max(LEAST_MARGIN_MIB, (summary.high - summary.low) / 10);
  return [Math.max(0, summary.low - marginMib), summary.high + marginMib];
}

/** Agents read between steps, when little is live, so what looks cached may be in use at every step. */
function ledgerCaption({ ledger, peakLiveMib }: PageCard): string | undefined {
  if (peakLiveMib <= highest(ledger[0]?.high) * LEAST_UNSEEN_RATIO) return undefined;
  return `Between these readings, live memory reached ${mebibytes(peakLiveMib) ?? ''}.`;
}

/** The card's memory by process, or its ledger. */
function memoryPanel(view: View, isLedger: boolean): Panel {
  const { card } = view;
  const magnified = isLedger ? card.ledger[0] : mainLine(MEMORY, card)?.series;
  const capacityMib = card.capacityMib ?? 0;
  const peakMib = topOf(MEMORY, view.data.cards);
  const leaks = overlays.leaksOf(view, card, isLedger);
  const showsCapacity = () =>
    peakMib >= capacityMib * LEAST_SHARE_FOR_CAPACITY ||
    view.toMs >= (view.finding?.leak?.fullMs ?? Infinity);
  const projectedMib = () => {
    const leak = view.finding?.leak;
    return leak ? leak.mibPerMs * Math.max(0, view.toMs - leak.latestMs) : 0;
  };
  return {
    ...quantityPanel(view, MEMORY),
    heightPx: 164,
    ...(isLedger
      ? { title: 'Ledger', metric: 'ledger', lines: [], bands: card.ledger, caption: ledgerCaption(card) }
      : { bands: card.bands }),
    range: () =>
      magnifiedRange(view, magnified) ?? [
        0,
        (showsCapacity() ? Math.max(peakMib, capacityMib) : peakMib + projectedMib()) * 1.12,
      ],
    overlays: [
      overlays.findingOverlay(view, card),
      ...(capacityMib > 0 ? [overlays.capacityOverlay(capacityMib)] : []),
      overlays.leakOverlay(view, card, isLedger),
      overlays.eventOverlay(view, card),
    ],
    extras: leaks.length > 0 ? [element('li', '', swatch(overlays.FIT_PEN), 'fitted leak')] : [],
  };
}

function phasePanels(view: View, signal: AbortSignal): Panel[] {
  const { phases, omittedPhases } = view.data;
  if (phases.length === 0) return [];
  const rows = Math.min(MOST_ROWS, 1 + highest(phases.map((phase) => phase.row)));
  const underCursor = () =>
    phases
      .filter(({ start, end }) => view.cursorMs !== null && start <= view.cursorMs && view.cursorMs < end)
      .map((phase) => phase.name)
      .slice(0, MOST_ROWS)
      .join(' › ');
  return [
    {
      title: 'Phases',
      heightPx: rows * overlays.ROW_HEIGHT_PX,
      lines: [],
      range: () => [0, 1],
      overlays: [overlays.phaseOverlay(view)],
      extras: [
        element(
          'li',
          '',
          omittedPhases > 0 ? `${omittedPhases} shorter ones not drawn` : '',
          readout(view, signal, underCursor),
        ),
      ],
    },
  ];
}

function counterPanels(view: View): Panel[] {
  const plain: Format = (value) => (value === null ? null : rounded(value));
  const { counters, omittedCounters } = view.data;
  return counters.map((series, place) => {
    const isCut = place === counters.length - 1 && omittedCounters > 0;
    const bottom = -highest((series.low ?? series.high).map((value) => -(value ?? 0)));
    const top = highest(series.high) * 1.08 || 1;
    const line: Line = { label: '', series, follows: 'high', pen: { colour: 'band-0' }, filled: true };
    return {
      title: isCut
        ? `${series.label} (${omittedCounters} more counters are in the JSON report)`
        : series.label,
      format: series.inMib ? mebibytes : plain,
      suffix: series.inMib ? MEMORY.suffix : '',
      heightPx: 84,
      lines: [line],
      range: () => [bottom, top],
    };
  });
}

function legendOf(
  { lines, bands = [], format, suffix = '', extras = [] }: Panel,
  view: View,
  signal: AbortSignal,
): HTMLElement {
  const entry = (sample: Node | string, label: string, text: () => string) =>
    element('li', '', sample, element('span', 'name', label), readout(view, signal, text));
  if (!format) return element('ul', 'legend', ...extras);
  const unit = { format, suffix };
  const lineEntries = lines.map((line) => {
    const spread = () => (line.follows === 'mean' ? spreadText(view, line.series, unit) : '');
    return entry(line.label && swatch(line.pen), line.label, () => lineText(view, line, unit) + spread());
  });
  const bandEntries = bands.map((series, at) =>
    entry(swatch(series.style ?? at), series.label, () => lineText(view, { series, follows: 'high' }, unit)),
  );
  return element('ul', 'legend', ...lineEntries, ...bandEntries, ...extras);
}

/** Fills `host` with the chosen card's charts, until `signal` aborts. */
export function mountDetail(host: HTMLElement, view: View, signal: AbortSignal): void {
  const { title, name, capacityMib, ledger, series } = view.card;
  const ofCard = [
    ...(ledger.length > 0 ? [memoryPanel(view, true)] : []),
    memoryPanel(view, false),
    utilisationPanel(view),
    ...[POWER, CLOCKS, TEMPERATURE].map((each) => quantityPanel(view, each)),
  ];
  const isKnown = (panel: Panel) => panel.lines.length + (panel.bands?.length ?? 0) > 0;
  // The chart that shows the chosen finding, or else the first alarm, comes first and is the largest.
  const { metric } = view.finding ?? view.data.findings.find(({ isAlarm }) => isAlarm) ?? {};
  const leads = (panel: Panel) =>
    Number(panel.metric === metric && (metric !== 'memoryUsedBytes' || view.finding !== null));
  const known = ofCard.filter(isKnown).sort((a, b) => leads(b) - leads(a));
  const missing = ofCard.filter((panel) => !isKnown(panel)).map((panel) => panel.title.toLowerCase());
  const wasRead = ledger.length === 0 || Object.keys(series).length > 0;
  const panels = [...phasePanels(view, signal), ...known, ...counterPanels(view)];
  const facts = [name, mebibytes(capacityMib)].filter(Boolean).join(' · ');

  const plots = panels.map((panel) => ({ panel, plot: element('div', 'plot') }));
  // Were the page to shrink while the charts are swapped, it would scroll.
  host.style.minHeight = `${host.offsetHeight}px`;
  host.replaceChildren(
    element('h2', '', `${title} `, element('span', 'caption', facts)),
    ...plots.map(({ panel, plot }) =>
      element(
        'figure',
        panel === known[0] ? 'leading' : '',
        element('figcaption', '', element('h3', '', panel.title), legendOf(panel, view, signal)),
        plot,
        panel.caption ? element('p', 'caption', panel.caption) : '',
      ),
    ),
    missing.length > 0 && wasRead ? element('p', 'caption', `No readings of ${missing.join(', ')}.`) : '',
  );
  for (const { panel, plot } of plots) {
    if (panel.metric) plot.dataset.metric = panel.metric;
    plot.setAttribute('role', 'img');
    plot.setAttribute('aria-label', `${panel.title} over time`);
    const frame = panel === known[0] || panel === panels.at(-1) ? 'grid-and-times' : 'grid';
    const heightPx = panel === known[0] ? LEADING_HEIGHT_PX : panel.heightPx;
    mountChart(plot, { ...panel, ...panel.closeUp, frame, heightPx }, view, signal);
  }
  host.style.minHeight = '';
}
