import type { DeviceSnapshot, ProcessSample, Snapshot } from '../../model/device.js';
import { deviceLabel } from '../../model/mig.js';
import { cardList } from '../../wording/cards.js';
import * as figures from './figures.js';
import { type Style, styleOf, type TextOptions } from './style.js';
import { type Column, fillColumns, table, UNKNOWN } from './table.js';
import { SIMULATED_NOTICE } from './verdict.js';
import { joinBlocks, wrap } from './wrap.js';

const SHOWN_FIELDS = {
  memoryUsedBytes: 'memory',
  utilizationPercent: 'utilisation',
  powerWatts: 'power',
  temperatureCelsius: 'temperature',
  processes: 'processes',
};

function outOf(value: string | null, limit: string | null): string | null {
  return limit === null ? value : `${value ?? UNKNOWN} / ${limit}`;
}

function cardLines(cards: DeviceSnapshot[], style: Style): string[] {
  const columns: Column<DeviceSnapshot>[] = [
    { title: 'GPU', cell: (card) => deviceLabel(card.index) },
    { title: 'Name', align: 'left', cell: (card) => figures.shortCardName(card.name) },
    {
      title: 'Memory',
      cell: (card) => outOf(figures.bytes(card.memoryUsedBytes), figures.bytes(card.memoryTotalBytes)),
    },
    { title: 'Util', cell: (card) => figures.percent(card.utilizationPercent) },
    {
      title: 'Power',
      cell: (card) => outOf(figures.watts(card.powerWatts), figures.watts(card.powerLimitWatts)),
    },
    { title: 'Temp', cell: (card) => figures.celsius(card.temperatureCelsius) },
    {
      title: 'Status',
      cell: (card) => (cards.every(({ status }) => status === 'ok') ? null : card.status),
      paint: (card) => (card.status === 'ok' ? undefined : style.paint.critical),
    },
  ];
  return table(fillColumns(columns, cards), style);
}

function processLines(cards: DeviceSnapshot[], style: Style): string[] {
  const rows = cards.flatMap(({ index, processes }) =>
    (processes ?? [])
      .map((process) => ({ ...process, index }))
      .sort((a, b) => (b.memoryBytes ?? -1) - (a.memoryBytes ?? -1)),
  );
  if (rows.length === 0) {
    return cards.some((card) => card.processes) ? ['The driver lists no processes.'] : [];
  }
  const columns: Column<ProcessSample & { index: number }>[] = [
    { title: 'GPU', cell: (row) => deviceLabel(row.index) },
    { title: 'PID', cell: (row) => String(row.pid) },
    { title: 'Process', align: 'left', cell: (row) => row.name },
    { title: 'Memory', cell: (row) => figures.bytes(row.memoryBytes) ?? UNKNOWN },
    { title: 'Util', cell: (row) => figures.percent(row.utilizationPercent) },
    { title: 'CPU', cell: (row) => figures.percent(row.cpuPercent) },
  ];
  return table(fillColumns(columns, rows), style);
}

/** Why the figures above are missing: one line for each reason, however many cards share it. */
function unavailableLines(cards: DeviceSnapshot[], { width, paint }: Style): string[] {
  const indicesByText = new Map<string, number[]>();
  for (const card of cards) {
    const missing = Object.entries(SHOWN_FIELDS).map(([field, word]) => ({
      word,
      reason: card.unavailable[field],
    }));
    for (const reason of new Set(missing.map((field) => field.reason))) {
      if (reason === undefined) continue;
      const words = missing.filter((field) => field.reason === reason).map((field) => field.word);
      const text = `${words.join(', ')} unknown (${reason})`;
      indicesByText.set(text, [...(indicesByText.get(text) ?? []), card.index]);
    }
  }
  return [...indicesByText].flatMap(([text, indices]) =>
    wrap(`${cardList(indices)}: ${text}`, width).map(paint.dim),
  );
}

/** The cards and their processes at one moment, and why any figure is missing. */
export function snapshotText(snapshot: Snapshot, options: TextOptions = {}): string {
  const style = styleOf('snapshotText', options);
  const { devices } = snapshot;
  return joinBlocks([
    snapshot.simulated ? wrap(SIMULATED_NOTICE, style.width).map(style.paint.info) : [],
    devices.length === 0 ? ['The driver lists no cards.'] : cardLines(devices, style),
    processLines(devices, style),
    unavailableLines(devices, style),
  ]);
}
