import type {
  Change,
  Comparison,
  DeviceComparison,
  LedgerComparison,
  SiteComparison,
} from '../../model/comparison.js';
import type { Finding } from '../../model/finding.js';
import { cardName } from '../../wording/cards.js';
import { namePlace } from '../../wording/ledger.js';
import { counted, sentences } from '../../wording/phrasing.js';
import { nameFrame } from '../../wording/sites.js';
import { cardsOf, troublesOf } from '../troubles.js';
import * as figures from './figures.js';
import { styleOf, type TextOptions } from './style.js';
import { type Column, fillColumns, table, UNKNOWN } from './table.js';
import { describeRepeats, describeSymptoms } from './trouble.js';
import { joinBlocks, listLines, wrap } from './wrap.js';

const MOST_PHASES = 24;
const MOST_SITES = 8;

interface ChangeRow {
  label: string;
  change: Change;
  format: figures.Format;
}

function row(label: string, change: Change | undefined, format: figures.Format): ChangeRow[] {
  return change && (change.before !== null || change.after !== null) ? [{ label, change, format }] : [];
}

function signed(value: number | null, format: figures.Format): string | null {
  if (value === null) return null;
  return value === 0 ? 'same' : (value > 0 ? '+' : '') + (format(value) ?? UNKNOWN);
}

const points: figures.Format = (value) => figures.percent(value)?.replace('%', ' points') ?? null;

const COLUMNS: Column<ChangeRow>[] = [
  { title: '', align: 'left', cell: ({ label }) => label },
  { title: 'Before', cell: ({ change, format }) => format(change.before) ?? UNKNOWN },
  { title: 'After', cell: ({ change, format }) => format(change.after) ?? UNKNOWN },
  {
    title: 'Change',
    cell: ({ change, format }) => signed(change.difference, format === figures.percent ? points : format),
  },
  {
    title: '',
    cell: ({ change, format }) =>
      change.percent && format !== figures.percent ? signed(change.percent, figures.percent) : '',
  },
];

function cardTitle({ index, name, beforeIndex, afterIndex }: DeviceComparison): string {
  const title = [cardName(index), figures.shortCardName(name)].filter(Boolean).join(': ');
  if (beforeIndex === null || afterIndex === null)
    return `${title} (only ${afterIndex === null ? 'before' : 'after'})`;
  return beforeIndex === afterIndex ? title : `${title} (was ${cardName(beforeIndex)})`;
}

function cardRows(card: DeviceComparison): ChangeRow[] {
  return [
    ...row('Peak memory', card.peakMemoryBytes, figures.bytes),
    ...row('Peak above baseline', card.peakAboveBaselineBytes, figures.bytes),
    ...row('Retained', card.retainedBytes, figures.bytes),
    ...row("The job's peak", card.subject?.peakMemoryBytes, figures.bytes),
    ...row('Mean utilisation', card.meanUtilizationPercent, figures.percent),
    ...row('Mean power', card.meanPowerWatts, figures.watts),
    ...row('Energy', card.energyJoules, figures.joules),
  ];
}

function ledgerRows(ledger: LedgerComparison | undefined): ChangeRow[] {
  return [
    ...row('Peak live', ledger?.peakLiveBytes, figures.bytes),
    ...row('Peak pool', ledger?.peakReservedBytes, figures.bytes),
    ...row('Live at the end', ledger?.liveBytes, figures.bytes),
    ...row('Cached', ledger?.cachedBytes, figures.bytes),
    ...row('Outside the allocator', ledger?.outsideBytes, figures.bytes),
    ...row('Others', ledger?.otherBytes, figures.bytes),
  ];
}

function siteRows(sites: readonly SiteComparison[] = []): ChangeRow[] {
  return sites.slice(0, MOST_SITES).flatMap(({ frame, tag, liveBytes }) => {
    const place = frame ? nameFrame(frame) : 'no stack';
    return row(tag === null ? place : `${place} (${tag})`, liveBytes, figures.bytes);
  });
}

function siteTitle(moment: string, sites: readonly SiteComparison[] = []): string {
  const most = sites.length > MOST_SITES ? ` (${MOST_SITES} of ${sites.length}; all are in the JSON)` : '';
  return `Lines that differ at the ${moment}${most}`;
}

function phaseRows({ durationMs, devices }: Comparison['phases'][number]): ChangeRow[] {
  return [
    ...row('Time', durationMs, figures.duration),
    ...devices.flatMap((card) => [
      ...row(`${cardName(card.index)} peak memory`, card.peakMemoryBytes, figures.bytes),
      ...row(`${cardName(card.index)} mean utilisation`, card.meanUtilizationPercent, figures.percent),
      ...row(`${cardName(card.index)} energy`, card.energyJoules, figures.joules),
    ]),
  ];
}

/** An item for each trouble, however many ranks have it and detectors saw it. */
function troubleItems(findings: Finding[]): string[] {
  return troublesOf({ findings }).flatMap((trouble) => {
    if (trouble.oom) return [];
    const { severity, finding, repeats, symptoms } = trouble;
    return sentences(
      `${severity.toUpperCase()} ${finding.code}: ${finding.summary}`,
      describeRepeats(repeats),
      describeSymptoms(symptoms, cardsOf(trouble)),
    ).join(' ');
  });
}

function headline(comparison: Comparison): string {
  const { devices, durationMs, allocations, findingsGained, findingsLost } = comparison;
  const cardPeaks = devices.map((card) => card.peakMemoryBytes);
  const livePeaks = allocations?.ledgers.map((ledger) => ledger.peakLiveBytes) ?? [];
  const highest = (changes: Change[], run: 'before' | 'after') => {
    const peaks = changes.flatMap((change) => change[run] ?? []);
    return peaks.length > 0 ? figures.bytes(Math.max(...peaks)) : null;
  };
  const move = (label: string, before: string | null, after: string | null) => {
    if (before === null || after === null) return [];
    return before === after ? `${label} stayed at ${after}.` : `${label} went from ${before} to ${after}.`;
  };
  const jobPeaks = [comparison.jobPeakBytes];
  const jobMove = move("The job's peak", highest(jobPeaks, 'before'), highest(jobPeaks, 'after'));
  return [
    jobMove.length > 0
      ? jobMove
      : move(
          devices.length > 1 ? 'The highest peak' : 'Peak memory',
          highest(cardPeaks, 'before'),
          highest(cardPeaks, 'after'),
        ),
    move('Peak live memory', highest(livePeaks, 'before'), highest(livePeaks, 'after')),
    move('Time', figures.duration(durationMs.before), figures.duration(durationMs.after)),
    `${counted(findingsGained.length, 'finding')} gained, ${findingsLost.length} lost.`,
  ]
    .flat()
    .join(' ');
}

/** Two runs side by side: what changed, why the figures may not compare, then each card and phase. */
export function comparisonText(comparison: Comparison, options: TextOptions = {}): string {
  const style = styleOf('comparisonText', options);
  const { width, paint } = style;
  const { simulated, warnings, findingsGained, findingsLost, devices, phases, allocations } = comparison;
  const ledgerOn = (device: number | null) =>
    ledgerRows(allocations?.ledgers.find((each) => each.device === device));
  const block = (title: string, rows: ChangeRow[]) => [
    ...wrap(title, width).map(paint.bold),
    ...table(fillColumns(COLUMNS, rows), style, '  '),
  ];
  const blockIfAny = (title: string, rows: ChangeRow[]) => (rows.length > 0 ? block(title, rows) : []);
  const omitted = phases.length - MOST_PHASES;
  return joinBlocks([
    [
      ...wrap(headline(comparison), width).map(paint.bold),
      ...(simulated
        ? wrap('Simulated: at least one run comes from the simulator.', width).map(paint.info)
        : []),
    ],
    listLines(
      'Warnings',
      warnings.map(({ code, message }) => `${code}: ${message}`),
      style,
    ),
    listLines('Findings gained', troubleItems(findingsGained), style),
    listLines('Findings lost', troubleItems(findingsLost), style),
    block('Whole run', row('Time', comparison.durationMs, figures.duration)),
    ...devices.map((card) => block(cardTitle(card), [...cardRows(card), ...ledgerOn(card.index)])),
    blockIfAny(namePlace(null), ledgerOn(null)),
    ...(['peak', 'end'] as const).map((moment) =>
      blockIfAny(siteTitle(moment, allocations?.[moment]), siteRows(allocations?.[moment])),
    ),
    ...phases.slice(0, MOST_PHASES).map((phase) => block(`Phase ${phase.name}`, phaseRows(phase))),
    wrap(
      `${allocations ? "Cards' peaks" : 'Peaks'} are sampled.${omitted > 0 ? ` ${omitted} more phases are in the JSON.` : ''}`,
      width,
    ).map(paint.dim),
  ]);
}
