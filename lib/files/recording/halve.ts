import type { Batch, BatchDevice, DeviceEvent } from '../../model/batch.js';
import type { Status } from '../../model/device.js';
import { METRICS } from '../../model/metrics.js';

/** A card with only the rows from `start` up to `end`. */
export function sliceDevice(device: BatchDevice, start: number, end?: number): BatchDevice {
  const part = { ...device };
  for (const metric of METRICS) {
    const column = device[metric];
    if (column) part[metric] = column.slice(start, end);
  }
  return part;
}

/**
 * Cuts a batch into two that keep its order, or gives null when it holds a single item.
 * `statusBefore` is each card's status when the batch began.
 */
export function halveBatch(batch: Batch, statusBefore: ReadonlyMap<number, Status>): [Batch, Batch] | null {
  // Listed in the order that holds at equal times, which a stable sort keeps. Warnings have no time.
  const items = [
    ...batch.warnings.map(() => ({ part: 'warnings', timeMs: -Number.MAX_VALUE })),
    ...batch.events.map(({ timeMs }) => ({ part: 'events', timeMs })),
    ...Array.from(batch.timeMs, (timeMs) => ({ part: 'timeMs', timeMs })),
    ...batch.processes.map(({ timeMs }) => ({ part: 'processes', timeMs })),
    ...(batch.allocations ?? []).map(({ timeMs }) => ({ part: 'allocations', timeMs })),
    ...batch.marks.map(({ timeMs }) => ({ part: 'marks', timeMs })),
  ].sort((a, b) => a.timeMs - b.timeMs);
  if (items.length < 2) return null;
  const early = items.slice(0, items.length >> 1);
  const cut = (part: keyof Batch): number => early.filter((item) => item.part === part).length;
  const half = (range: (part: keyof Batch) => [start: number, end?: number]): Batch => ({
    ...batch,
    timeMs: batch.timeMs.slice(...range('timeMs')),
    devices: batch.devices.map((device) => sliceDevice(device, ...range('timeMs'))),
    processes: batch.processes.slice(...range('processes')),
    events: batch.events.slice(...range('events')),
    allocations: batch.allocations?.slice(...range('allocations')),
    marks: batch.marks.slice(...range('marks')),
    warnings: batch.warnings.slice(...range('warnings')),
  });
  const first = { ...half((part) => [0, cut(part)]), jobEnd: undefined };
  const second = { ...half((part) => [cut(part)]), dropped: 0, jobStart: undefined };
  for (const part of batch.skippedLists ? [first, second] : []) {
    const rowsMs = new Set(part.timeMs);
    part.skippedLists = batch.skippedLists?.filter(({ timeMs }) => rowsMs.has(timeMs));
  }
  for (const card of first.devices) {
    const isChange = ({ kind, device }: DeviceEvent) =>
      kind === 'status' && (device ?? card.index) === card.index;
    if (!second.events.some(isChange)) continue;
    const change = first.events.findLast(isChange);
    card.status = (change?.value as Status | undefined) ?? statusBefore.get(card.index) ?? 'ok';
  }
  return [first, second];
}
