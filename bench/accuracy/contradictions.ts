import { sharesMemory } from '../../lib/analysis/detectors/memory-cached/caches.js';
import { DEFAULT_THRESHOLDS } from '../../lib/analysis/detectors/thresholds.js';
import type { Batch } from '../../lib/model/batch.js';
import type { Finding } from '../../lib/model/finding.js';
import type { Metric } from '../../lib/model/metrics.js';
import type { Report } from '../../lib/model/report.js';
import { MIB } from '../../lib/model/units.js';

/** Detectors judge in frames and round what they say, so a figure may miss the rows' by this share, or these points. */
const SLACK_SHARE = 0.03;
const SLACK_POINTS = 3;
/** A card's total jitters by less than this while it counts as level. */
const JITTER_BYTES = 256 * MIB;

/** A metric's readings over a finding's span, each with the time since the reading before. */
function readingsIn({ startMs, endMs }: Finding, batches: readonly Batch[], device: number, metric: Metric) {
  let beforeMs = NaN;
  return batches.flatMap(({ timeMs, devices }) => {
    const column = devices.find(({ index }) => index === device)?.[metric] ?? [];
    return [...timeMs].flatMap((ms, row) => {
      const value = column[row] ?? NaN;
      if (Number.isNaN(value)) return [];
      const spanMs = ms - beforeMs || 0;
      beforeMs = ms;
      return ms > startMs && ms <= (endMs ?? Infinity) ? { value, spanMs } : [];
    });
  });
}

function* faultsOf(finding: Finding, report: Report, batches: readonly Batch[]): Generator<string> {
  const cards = report.devices.filter(({ index }) => finding.devices.includes(index));
  const peakBytes = Math.max(
    ...cards.map((card) => card.peakMemoryBytes ?? Infinity),
    cards.length > 0 ? 0 : Infinity,
  );
  const meanOf = (device: number, metric: Metric): number => {
    const readings = readingsIn(finding, batches, device, metric);
    const sum = (of: (reading: (typeof readings)[number]) => number) =>
      readings.reduce((total, each) => total + of(each), 0);
    return sum(({ value, spanMs }) => value * spanMs) / sum(({ spanMs }) => spanMs);
  };
  if (/NaN|undefined|Infinity/.test([finding.summary, ...finding.advice].join()))
    yield 'has a hole in its words';
  const verdict = report.coverage.detectors.find(({ code }) => code === finding.code);
  if (verdict?.verdict !== 'found' && !verdict?.strangerFindingIds.includes(finding.id))
    yield 'is missing from the coverage';

  if (finding.code === 'memory-cached') {
    const { heldBytes, basis } = finding.evidence;
    const doubts = [...report.findings, ...report.undecided].filter(({ code }) => code === 'leak');
    if (doubts.some((doubt) => sharesMemory(finding, doubt)))
      yield 'stands beside a leak, or an undecided one';
    if (heldBytes > peakBytes) yield "holds more than the card's peak";
    const isAlone = basis === 'device' || report.processes.length === 1;
    const highest = (device: number) =>
      readingsIn(finding, batches, device, 'memoryUsedBytes').at(-1)?.value ?? 0;
    if (
      isAlone &&
      finding.endMs === null &&
      Math.max(...finding.devices.map(highest)) > (1 + SLACK_SHARE) * heldBytes + JITTER_BYTES
    )
      yield 'levelled below what the card went on to hold';
  } else if (finding.code === 'leak') {
    const { ended, secondsToOom, grownBytes, basis } = finding.evidence;
    if (ended && (secondsToOom !== null || finding.summary.includes('would fill')))
      yield 'has ended, and forecasts a failure';
    if (basis !== 'counter' && grownBytes > (1 + SLACK_SHARE) * peakBytes)
      yield "grew by more than the card's peak";
  } else if (finding.code === 'memory-pressure') {
    if (finding.evidence.peakBytes > peakBytes) yield "peaks above the card's peak";
  } else if (finding.code === 'not-released') {
    if (finding.evidence.heldBytes > peakBytes) yield "holds more than the card's peak";
  } else if (finding.code === 'memory-imbalance') {
    const { cause, excessBytes, cards: loads } = finding.evidence;
    const percent = (100 * excessBytes) / Math.max(...loads.map(({ memoryBytes }) => memoryBytes));
    if (cause !== 'stray-contexts' && percent < DEFAULT_THRESHOLDS.imbalancePercent)
      yield 'is under its threshold';
  } else if (finding.code === 'starvation' && finding.devices.length === 1) {
    const { device, meanUtilizationPercent } = finding.evidence;
    const percent = meanOf(device, 'utilizationPercent');
    if (Math.abs(meanUtilizationPercent - percent) > SLACK_POINTS)
      yield `gives ${meanUtilizationPercent}% for a span that averages ${percent}%`;
  } else if (
    (finding.code === 'power-limit' || finding.code === 'thermal-limit') &&
    finding.devices.length === 1
  ) {
    const { device, powerWatts } = finding.evidence;
    const watts = meanOf(device, 'powerWatts');
    if (powerWatts !== null && Math.abs(powerWatts - watts) > SLACK_SHARE * watts)
      yield `gives ${powerWatts} W for a span that averages ${watts} W`;
  }
}

/** Where a report disagrees with itself, its own tables, or the readings that it was made from. */
export function contradictionsIn(report: Report, batches: readonly Batch[]): string[] {
  const failures = report.undecided.filter(({ message }) => /threw|NaN|undefined/.test(message));
  return [
    ...failures.map(({ message }) => message),
    ...report.findings.flatMap((finding) =>
      [...faultsOf(finding, report, batches)].map((fault) => `${finding.id} ${fault}: ${finding.summary}`),
    ),
  ];
}
