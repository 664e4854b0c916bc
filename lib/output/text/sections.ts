import { deviceLabel } from '../../model/mig.js';
import type {
  CounterReport,
  DeviceReport,
  MemoryUsage,
  PhaseReport,
  ProcessReport,
  Report,
  Usage,
} from '../../model/report.js';
import { cardList, indexRanges } from '../../wording/cards.js';
import { allocationSections } from './allocations.js';
import * as figures from './figures.js';
import { omitted, section, type Section } from './section.js';
import { type Column, fillColumns } from './table.js';

function memoryColumns<Row>(usageOf: (row: Row) => MemoryUsage | null): Column<Row>[] {
  return [
    { title: 'Peak', cell: (row) => figures.bytes(usageOf(row)?.peakMemoryBytes ?? null) },
    { title: 'Baseline', cell: (row) => figures.bytes(usageOf(row)?.baselineMemoryBytes ?? null) },
    { title: 'Retained', cell: (row) => figures.signedBytes(usageOf(row)?.retainedBytes ?? null) },
  ];
}

function energyCaption(devices: readonly DeviceReport[]): string {
  const sources = { counter: "read from the card's counter", integrated: 'integrated from sampled power' };
  const used = Object.entries(sources)
    .map(([source, words]) => ({ words, cards: devices.filter((card) => card.energySource === source) }))
    .filter(({ cards }) => cards.length > 0);
  const parts = used.map(({ words, cards }) =>
    used.length > 1 ? `${words} on ${cardList(cards.map((card) => card.index))}` : words,
  );
  return parts.length > 0 ? `Energy is ${parts.join(', and ')}.` : '';
}

const INDEX: Column<{ index: number }> = { title: 'GPU', cell: (card) => deviceLabel(card.index) };
const NAME: Column<DeviceReport> = {
  title: 'Name',
  align: 'left',
  cell: (card) => figures.shortCardName(card.name),
};
const UTILISATION: Column<Usage> = {
  title: 'Mean util',
  cell: (usage) => figures.percent(usage.meanUtilizationPercent),
};
const ENERGY: Column<Usage> = { title: 'Energy', cell: (usage) => figures.joules(usage.energyJoules) };

function cardSections(devices: DeviceReport[]): Section[] {
  const memory: Column<DeviceReport>[] = [
    ...memoryColumns((card: DeviceReport) => card),
    { title: 'Capacity', cell: (card) => figures.bytes(card.memoryTotalBytes) },
  ];
  const work: Column<DeviceReport>[] = [
    UTILISATION,
    { title: 'Mean power', cell: (card) => figures.watts(card.meanPowerWatts) },
    { title: 'Peak power', cell: (card) => figures.watts(card.peakPowerWatts) },
    ENERGY,
  ];
  const ifKnown = (columns: Column<DeviceReport>[]) =>
    fillColumns(columns, devices).length > 0 ? [INDEX, NAME, ...columns] : [];
  const job = devices.filter((card) => card.subject);
  const inferred = job.flatMap(({ index, subjectBasis }) => (subjectBasis === 'inferred' ? index : []));
  const sampled = 'Peaks are sampled: a spike between two readings is missed.';
  return [
    section('Memory by card', ifKnown(memory), devices, [sampled, 'Retained is the end, less the baseline.']),
    section(
      "The job's own memory",
      [INDEX, ...memoryColumns((card: DeviceReport) => card.subject)],
      job,
      inferred.length > 0
        ? [
            `On ${cardList(inferred)}, these are inferred from the card's memory, which the job had to itself.`,
          ]
        : [],
    ),
    section('Work and power by card', ifKnown(work), devices, [
      'Means are weighted by time.',
      energyCaption(devices),
    ]),
  ];
}

function processSection(processes: readonly ProcessReport[], mostRows: number): Section {
  const rows = processes
    .toSorted(
      (a, b) =>
        Number(b.subject) - Number(a.subject) || (b.peakMemoryBytes ?? -1) - (a.peakMemoryBytes ?? -1),
    )
    .slice(0, mostRows);
  const jobIsKnown = rows.some((row) => row.subject);
  const columns: Column<ProcessReport>[] = [
    { title: 'GPU', cell: (row) => deviceLabel(row.device) },
    { title: 'PID', cell: (row) => String(row.pid) },
    { title: 'Name', align: 'left', cell: (row) => row.name },
    { title: 'Job', cell: (row) => (jobIsKnown ? (row.subject ? 'yes' : 'no') : null) },
    ...memoryColumns((row: ProcessReport) => row),
  ];
  const memory = rows.some((row) => row.peakMemoryBytes !== null)
    ? 'Peaks are sampled.'
    : 'Their memory is unknown.';
  return section('Processes', columns, rows, [memory], omitted(processes.length - mostRows));
}

type NumberField = Exclude<keyof Usage, 'subject' | 'subjectBasis' | 'energySource'>;

/** A row for each phase and card of the job; when those are many, a row for each phase. */
export function phaseSection({ phases, startMs }: Report, mostRows: number): Section {
  const together = phases.map((phase) => {
    const used = phase.devices.filter((card) => (card.subject?.peakMemoryBytes ?? 0) > 0);
    return used.length > 0 ? { ...phase, devices: used } : phase;
  });
  const apart = together.flatMap((phase) =>
    phase.devices.length > 1 ? phase.devices.map((card) => ({ ...phase, devices: [card] })) : phase,
  );
  const all = apart.length > mostRows / 2 ? together : apart;
  const rows = all.slice(0, mostRows);
  const across = (
    title: string,
    field: NumberField,
    join: (values: number[]) => number,
    format: figures.Format,
  ) => ({
    title,
    cell: ({ devices }: PhaseReport) => {
      const values = devices.flatMap((card) => card[field] ?? []);
      return values.length > 0 ? format(join(values)) : null;
    },
  });
  const sum = (values: number[]) => values.reduce((total, value) => total + value);
  const columns: Column<PhaseReport>[] = [
    { title: 'Phase', align: 'left', cell: (row) => row.name },
    { title: 'Start', cell: (row) => figures.moment(row.startMs, startMs) },
    { title: 'Length', cell: (row) => figures.duration(row.durationMs) },
    { title: 'GPU', cell: (row) => indexRanges(row.devices.map((card) => card.index)) || null },
    across('Peak', 'peakMemoryBytes', (values) => Math.max(...values), figures.bytes),
    across('Retained', 'retainedBytes', sum, figures.signedBytes),
    across('Util', 'meanUtilizationPercent', (values) => sum(values) / values.length, figures.percent),
    across('Energy', 'energyJoules', sum, figures.joules),
  ];
  const combined = rows.some((row) => row.devices.length > 1)
    ? 'Over several cards, the peak is the highest, utilisation the mean, and the others are sums.'
    : '';
  const whose = "Figures are the whole card's, and peaks are sampled.";
  return section('Phases', columns, rows, [whose, combined], omitted(all.length - mostRows));
}

/** A report that was stored before there were counters has none. */
export function counterSection({ counters = [] }: Partial<Report>, mostRows: number): Section {
  const value = (title: string, field: 'first' | 'last' | 'max'): Column<CounterReport> => ({
    title,
    cell: (row) => (/bytes$/i.test(row.name) ? figures.bytes(row[field]) : figures.rounded(row[field])),
  });
  const columns: Column<CounterReport>[] = [
    { title: 'Name', align: 'left', cell: (row) => row.name },
    { title: 'Allocator', align: 'left', cell: (row) => row.allocator },
    { title: 'GPU', cell: (row) => row.device?.toString() ?? null },
    { title: 'PID', cell: (row) => row.pid?.toString() ?? null },
    value('First', 'first'),
    value('Peak', 'max'),
    value('Last', 'last'),
  ];
  return section('Counters', columns, counters.slice(0, mostRows), [], omitted(counters.length - mostRows));
}

/** The report's tables that have something to show. Those of processes and phases stop at `mostRows`, and say so. */
export function reportSections(report: Report, mostRows: number): Section[] {
  return [
    ...allocationSections(report, mostRows),
    ...cardSections(report.devices),
    processSection(report.processes, mostRows),
    phaseSection(report, mostRows),
    counterSection(report, mostRows),
  ].filter(({ columns }) => columns.length > 0);
}
