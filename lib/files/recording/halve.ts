import type { Batch, BatchDevice } from '../../model/batch.js';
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
  const timeOf = (item: { timeMs: number }): number => item.timeMs;
  // Listed in the order that holds at equal times, which a stable sort keeps. Warnings have no time.
  const items = [
    batch.warnings.map(() => -Number.MAX_VALUE),
    batch.events.map(timeOf),
    Array.from(batch.timeMs),
    batch.processes.map(timeOf),
    batch.marks.map(timeOf),
  ]
    .flatMap((times, kind) => times.map((timeMs) => ({ timeMs, kind })))
    .sort((a, b) => a.timeMs - b.timeMs);
  if (items.length < 2) return null;
  const early = items.slice(0, items.length >> 1);
  const count = (kind: number): number => early.filter((item) => item.kind === kind).length;
  const [warnings, events, rows, lists, marks] = [count(0), count(1), count(2), count(3), count(4)];

  const statusAtCut = ({ index, status }: BatchDevice): Status => {
    const isChange = ({ kind, device }: Batch['events'][number]): boolean =>
      kind === 'status' && (device === null || device === index);
    if (!batch.events.slice(events).some(isChange)) return status;
    const change = batch.events.slice(0, events).findLast(isChange);
    return (change?.value as Status | undefined) ?? statusBefore.get(index) ?? 'ok';
  };
  return [
    {
      ...batch,
      timeMs: batch.timeMs.slice(0, rows),
      devices: batch.devices.map((device) => ({
        ...sliceDevice(device, 0, rows),
        status: statusAtCut(device),
      })),
      processes: batch.processes.slice(0, lists),
      events: batch.events.slice(0, events),
      marks: batch.marks.slice(0, marks),
      warnings: batch.warnings.slice(0, warnings),
      jobEnd: undefined,
    },
    {
      ...batch,
      timeMs: batch.timeMs.slice(rows),
      devices: batch.devices.map((device) => sliceDevice(device, rows)),
      processes: batch.processes.slice(lists),
      events: batch.events.slice(events),
      marks: batch.marks.slice(marks),
      warnings: batch.warnings.slice(warnings),
      dropped: 0,
      jobStart: undefined,
    },
  ];
}
