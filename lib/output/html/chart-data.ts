import type { Finding } from '../../model/finding.js';
import type { Maybe } from '../../model/metrics.js';
import { printable } from '../../model/printable.js';
import type { Report } from '../../model/report.js';
import { MIB } from '../../model/units.js';
import { cardName } from '../../wording/cards.js';
import { namePlace } from '../../wording/ledger.js';
import { assignRows } from '../span-rows.js';
import { isClockTime } from '../text/figures.js';
import { eventTitle } from '../text/verdict.js';
import { truncate } from '../text/width.js';
import type { Bucket, Envelope } from './envelope.js';
import { findingData } from './finding-data.js';
import { flamesOf } from './flame-data.js';
import { LEDGER_BANDS } from './ledger-bands.js';
import type { NamedSeries, PageCard, PageData, Series } from './page-data.js';
import { bandsOf } from './stack.js';
import type { ChartBuckets } from './chart-buckets.js';

const LABEL_WIDTH = 60;

function label(text: string): string {
  return truncate(printable(text), LABEL_WIDTH);
}

/** Five digits are more than a chart shows, and keep the page small. */
function compact(value: number): number {
  return Math.abs(value) >= 10_000 ? Math.round(value) : Number(value.toPrecision(5));
}

/** A bucket for each key, or undefined where all is unknown. One with no reading repeats the one before. */
function bucketsAt<Detail>(
  keys: readonly number[],
  envelope: Envelope<Detail>,
): (Bucket<Detail> | undefined)[] {
  let latest: Bucket<Detail> | undefined;
  return keys.map((key) => {
    latest = envelope.get(key) ?? latest;
    return latest?.count ? latest : undefined;
  });
}

function seriesOf(keys: readonly number[], envelope: Envelope, unit: number): Series | undefined {
  const buckets = bucketsAt(keys, envelope);
  const column = (valueOf: (bucket: Bucket<never>) => number): Maybe[] =>
    buckets.map((bucket) => (bucket ? compact(valueOf(bucket) / unit) : null));
  if (buckets.every((bucket) => !bucket)) return undefined;
  const high = column((bucket) => bucket.high);
  if (buckets.every((bucket) => bucket?.low === bucket?.high)) return { high };
  return { high, low: column((bucket) => bucket.low), mean: column(({ sum, count }) => sum / count) };
}

/** Parts that are always empty are left out. One moment alone, as in a snapshot with no clock, is no chart. */
function ledgerBands(keys: readonly number[], envelope: Envelope<number[]> | undefined): NamedSeries[] {
  if (!envelope || keys.length < 2) return [];
  const buckets = bucketsAt(keys, envelope);
  return LEDGER_BANDS.map((band, part) => ({
    ...band,
    high: buckets.map((bucket) => (bucket ? compact((bucket.detail?.[part] ?? 0) / MIB) : null)),
  })).filter(({ high }, part) => part === 0 || high.some(Boolean));
}

function cardOf(index: Maybe, chart: ChartBuckets, keys: readonly number[], report: Report): PageCard {
  const card = chart.cards.get(index ?? NaN);
  const device = report.devices.find((each) => each.index === index);
  const series: PageCard['series'] = {};
  for (const [metric, envelope] of card?.metrics ?? []) {
    series[metric] = seriesOf(keys, envelope, metric === 'memoryUsedBytes' ? MIB : 1);
  }
  if (series.utilizationPercent) series.utilizationPercent.runMean = device?.meanUtilizationPercent;
  if (series.powerWatts) series.powerWatts.runMean = device?.meanPowerWatts;
  const leakingPids = report.findings
    .filter((finding) => finding.code === 'leak' && finding.devices.includes(index ?? NaN))
    .flatMap((finding) => finding.pids);
  const stacks = card ? bucketsAt(keys, card.stacks).map((bucket) => bucket?.detail) : [];
  const allocators = report.allocations?.allocators.filter((each) => each.device === index) ?? [];
  return {
    index,
    title: namePlace(index),
    ledger: ledgerBands(keys, chart.ledgers.get(index)),
    peakLiveMib: Math.max(0, ...allocators.map(({ peakLiveBytes }) => peakLiveBytes ?? 0)) / MIB,
    name: device?.name ? label(device.name) : null,
    capacityMib: device?.memoryTotalBytes ? device.memoryTotalBytes / MIB : null,
    series,
    bands: bandsOf(stacks, leakingPids).map((band) => ({
      label: label(band.label),
      high: band.bytes.map((bytes) => (bytes === null ? null : compact(bytes / MIB))),
    })),
  };
}

function countersOf(chart: ChartBuckets, keys: readonly number[]): PageData['counters'] {
  return [...chart.counters.values()].flatMap(({ counter, values }) => {
    const inMib = /bytes$/i.test(counter.name);
    const series = seriesOf(keys, values, inMib ? MIB : 1);
    const owner = [
      counter.allocator === null ? '' : `, ${label(counter.allocator)}`,
      counter.device === null ? '' : `, ${cardName(counter.device)}`,
      counter.pid === null ? '' : `, PID ${counter.pid}`,
    ];
    return series ? [{ ...series, inMib, label: label(counter.name) + owner.join('') }] : [];
  });
}

/** What the charts draw, for a report and those of its findings that the page shows. */
export function chartData(chart: ChartBuckets, report: Report, findings: readonly Finding[]): PageData {
  const keys = chart.times.keys();
  const times = keys.flatMap((key) => chart.times.get(key) ?? []);
  const sinceStart = (timeMs: number) => Number((timeMs - report.startMs).toFixed(3));
  const phases = chart.phases
    .finish()
    .map(({ name, start, end }) => ({ name: label(name), start: sinceStart(start), end: sinceStart(end) }));
  const isThinned = times.some(({ low, high }) => low < high);
  const page = {
    clockMs: isClockTime(report.startMs) ? report.startMs : null,
    durationMs: report.durationMs,
    timeMs: times.map(({ low, high }) => sinceStart((low + high) / 2)),
    lengthMs: isThinned ? times.map(({ low, high }) => Number((high - low).toFixed(3))) : undefined,
    thinnedToMs: chart.bucketMs >= 1 && isThinned ? chart.bucketMs : null,
    cards: [...new Set([...chart.cards.keys(), ...chart.ledgers.keys()])]
      .sort((a, b) => (a ?? Infinity) - (b ?? Infinity))
      .map((index) => cardOf(index, chart, keys, report)),
    oomDevice: report.oom?.device ?? null,
    counters: countersOf(chart, keys),
    omittedCounters: Math.max(0, report.counters.length - chart.counters.size),
    phases: assignRows(phases, { nest: false }),
    omittedPhases: chart.phases.omitted,
    events: chart.events.map((event) => ({
      timeMs: sinceStart(event.timeMs),
      device: event.device,
      title: label(eventTitle(event)),
    })),
    flames: flamesOf(report),
  };
  return { ...page, findings: findings.map((finding) => findingData(finding, report, chart, page)) };
}
