import type {
  AllocationsReport,
  AllocatorReport,
  GrowingSite,
  LivePhase,
  Site,
  TagReport,
} from '../../model/allocations.js';
import type { Report } from '../../model/report.js';
import { describeLedger, namePlace } from '../../wording/ledger.js';
import { nameAllocator, nameFrame } from '../../wording/sites.js';
import * as figures from './figures.js';
import { omitted, section, type Section } from './section.js';
import type { Style } from './style.js';
import type { Column } from './table.js';
import { wrap } from './wrap.js';

const MOST_SITE_ROWS = 8;

/** A line for each card. A report that was stored before there were agents has no `allocations`. */
export function ledgerLines({ allocations }: Partial<Report>, { width, paint }: Style): string[] {
  const lines = (allocations?.ledgers ?? []).flatMap((ledger) =>
    wrap(describeLedger(ledger), width, `  ${namePlace(ledger.device)}   `),
  );
  return lines.length > 0 ? [paint.bold('Where the memory was at the end'), ...lines] : [];
}

/** Only those that tell the rows apart. */
function ownerColumns<Row extends Pick<Site, 'pid' | 'device'>>(rows: readonly Row[]): Column<Row>[] {
  const fields = [
    ['GPU', 'device'],
    ['PID', 'pid'],
  ] as const;
  return fields
    .filter(([, field]) => new Set(rows.map((row) => row[field])).size > 1)
    .map(([title, field]) => ({ title, cell: (row) => row[field]?.toString() ?? null }));
}

function allocatorSection(allocators: AllocatorReport[], mostRows: number): Section {
  const size = (title: string, field: keyof AllocatorReport & `${string}Bytes`): Column<AllocatorReport> => ({
    title,
    cell: (row) => figures.bytes(row[field]),
  });
  const columns: Column<AllocatorReport>[] = [
    ...ownerColumns(allocators),
    { title: 'Name', align: 'left', cell: (row) => nameAllocator(row.name) },
    size('Peak live', 'peakLiveBytes'),
    size('Peak pool', 'peakReservedBytes'),
    size('Weights', 'parameterBytes'),
    size('Gradients', 'gradientBytes'),
    size('Optimiser', 'optimizerBytes'),
    { title: 'Retries', cell: (row) => (row.retries ? String(row.retries) : null) },
  ];
  return section(
    'Allocators',
    columns,
    allocators.slice(0, mostRows),
    [],
    omitted(allocators.length - mostRows),
  );
}

/** Sites that differ only in their outer frames are one row, since a row shows one frame. */
function siteSection<Row extends Site>(
  title: string,
  sites: Row[],
  bytesOf: (site: Row) => number,
  mostRows = MOST_SITE_ROWS,
): Section {
  const byLine = new Map<string, Row & { bytes: number }>();
  for (const site of sites.some(({ frame }) => frame) ? sites : []) {
    const key = JSON.stringify([site.device, site.pid, site.tag, site.heldBy, site.frame]);
    byLine.set(key, { ...site, bytes: (byLine.get(key)?.bytes ?? 0) + bytesOf(site) });
  }
  const all = [...byLine.values()].sort((a, b) => b.bytes - a.bytes);
  const rows = all.slice(0, mostRows);
  const restBytes = all.slice(mostRows).reduce((sum, { bytes }) => sum + bytes, 0);
  const columns: Column<(typeof rows)[number]>[] = [
    ...ownerColumns(rows),
    { title: 'Size', cell: (row) => figures.bytes(row.bytes) },
    { title: 'Allocated at', align: 'left', cell: (row) => (row.frame ? nameFrame(row.frame) : 'no stack') },
    { title: 'Tag', align: 'left', cell: (row) => row.tag },
    { title: 'Held by', align: 'left', cell: (row) => row.heldBy },
  ];
  const rest = restBytes > 0 ? `Another ${figures.bytes(restBytes) ?? ''} is in the JSON report.` : '';
  return section(title, columns, rows, [], rest);
}

export function peakSection({ allocations }: Partial<Report>, mostRows?: number): Section {
  return siteSection('Live at the peak', allocations?.peak ?? [], (site) => site.liveBytes, mostRows);
}

function tagSection(tags: TagReport[], mostRows: number): Section {
  const columns: Column<TagReport>[] = [
    ...ownerColumns(tags),
    { title: 'Tag', align: 'left', cell: (row) => row.tag },
    { title: 'Calls', cell: (row) => String(row.calls) },
    { title: 'Peak live', cell: (row) => figures.bytes(row.peakLiveBytes) },
    { title: 'Left live', cell: (row) => figures.bytes(row.liveBytes) },
  ];
  return section('Live memory by tag', columns, tags.slice(0, mostRows), [], omitted(tags.length - mostRows));
}

function phaseSection(phases: LivePhase[], mostRows: number): Section {
  const columns: Column<LivePhase>[] = [
    { title: 'Phase', align: 'left', cell: (row) => row.name },
    { title: 'Peak live', cell: (row) => figures.bytes(row.peakLiveBytes) },
    { title: 'Retained', cell: (row) => figures.signedBytes(row.retainedLiveBytes) },
  ];
  const rows = phases.slice(0, mostRows);
  return section('Live memory by phase', columns, rows, [], omitted(phases.length - mostRows));
}

/** A leak has named what grew already. */
export function allocationSections({ allocations, findings }: Partial<Report>, mostRows: number): Section[] {
  if (!allocations) return [];
  const { allocators, grown, phases, tags }: AllocationsReport = allocations;
  const unexplained = findings?.some(({ code }) => code === 'leak') ? [] : grown;
  return [
    allocatorSection(allocators, mostRows),
    peakSection({ allocations }),
    siteSection('What grew while stacks were kept', unexplained, (site: GrowingSite) => site.grownBytes),
    phaseSection(phases, mostRows),
    tagSection(tags, mostRows),
  ];
}
