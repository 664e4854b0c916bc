import { type Finding, type FindingCode, isAlarm } from '../../model/finding.js';
import type { Report } from '../../model/report.js';
import { MIB } from '../../model/units.js';
import type { ChartBuckets } from './chart-buckets.js';
import type { PageData, PageFinding, PageStalls, PlottedMetric } from './page-data.js';
import { typicalStalls } from './stalls.js';

const METRIC_BY_CODE = new Map<FindingCode, PlottedMetric>([
  ['compute-imbalance', 'utilizationPercent'],
  ['starvation', 'utilizationPercent'],
  ['power-limit', 'powerWatts'],
  ['thermal-limit', 'temperatureCelsius'],
]);

function metricOf(finding: Finding): PlottedMetric {
  // Short of its cap, a slowed card's power looks healthy, and only its clock shows the trouble.
  if (finding.code === 'power-limit' && finding.evidence.cause !== 'cap' && finding.evidence.smClockMhz)
    return 'smClockMhz';
  return METRIC_BY_CODE.get(finding.code) ?? 'memoryUsedBytes';
}

type Drawn = Pick<PageData, 'timeMs' | 'thinnedToMs' | 'cards'>;

/** Where the run was thinned, only its excerpts are sure to show stalls as they were. */
function stallsOf(
  { devices: [device], startMs, endMs }: PageFinding,
  originMs: number,
  chart: ChartBuckets,
  { timeMs, thinnedToMs, cards }: Drawn,
): PageStalls | null {
  const excerpts = thinnedToMs === null ? [] : (chart.cards.get(device ?? NaN)?.utilization.traces ?? []);
  const traces = excerpts.map((trace) => ({ ...trace, timeMs: trace.timeMs.map((ms) => ms - originMs) }));
  const series = cards.find(({ index }) => index === device)?.series.utilizationPercent;
  return (
    typicalStalls(traces, [startMs, endMs]) ??
    typicalStalls([{ timeMs, values: series?.high ?? [] }], [startMs, endMs])
  );
}

/** Where a finding is on the charts, and what is drawn for it. */
export function findingData(
  finding: Finding,
  { startMs, durationMs, oom }: Report,
  chart: ChartBuckets,
  drawn: Drawn,
): PageFinding {
  const { device, straggler, heaviestDevice } = finding.evidence as Record<string, unknown>;
  const chief = device ?? straggler ?? heaviestDevice;
  const placed: PageFinding = {
    devices: finding.devices.toSorted((a, b) => Number(b === chief) - Number(a === chief)),
    metric: metricOf(finding),
    startMs: finding.startMs - startMs,
    endMs: finding.endMs === null ? durationMs : finding.endMs - startMs,
    isAlarm: isAlarm(finding),
    leak: null,
    stalls: null,
  };
  if (finding.code === 'starvation' && finding.evidence.stalls > 0)
    return { ...placed, stalls: stallsOf(placed, startMs, chart, drawn) };
  if (finding.code !== 'leak') return placed;
  const { onsetBytes, bytesPerSecond, latestMs, secondsToOom, basis } = finding.evidence;
  // A user's own leak detector need not give a fit.
  if (!Number.isFinite(onsetBytes + bytesPerSecond + latestMs)) return placed;
  const devices = placed.devices.length > 0 ? placed.devices : [null];
  // Once the card has filled, there is nothing to forecast.
  const hasFilled = secondsToOom === 0 || (oom !== null && devices.includes(oom.device));
  const leak = {
    onsetMib: onsetBytes / MIB,
    mibPerMs: bytesPerSecond / MIB / 1000,
    latestMs: latestMs - startMs,
    fullMs: secondsToOom === null || hasFilled ? null : latestMs - startMs + secondsToOom * 1000,
    isLive: basis === 'counter' && chart.ledgers.has(devices[0] ?? null),
  };
  return leak.isLive ? { ...placed, devices, metric: 'ledger', leak } : { ...placed, leak };
}
