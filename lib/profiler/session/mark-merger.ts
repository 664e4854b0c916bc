import { isJobEvent, type JobMessage } from '../../files/events/event-line.js';
import type { AllocationRecord } from '../../model/allocations.js';
import { type Batch, type Mark, withAllocations } from '../../model/batch.js';
import { type Note, note } from '../../model/note.js';

/** Phases get twice this, so that a flood of steps cannot cost a report its structure. */
const MOST_WAITING = 100_000;
/** A reading this soon after a mark is the one that the mark asked for. */
const EDGE_READING_MS = 100;
/** Less than this is not worth a warning. */
const NOTABLY_LATE_MS = 100;
/** A time this far outside the run is in another unit, or from another clock. */
const PLAUSIBLE_MS = 60_000;

interface Waiting {
  event: JobMessage;
  timeMs: number;
}

/** The time of the last thing in a batch. */
export function endOf({ timeMs, processes, events, allocations = [], marks }: Batch): number {
  const lasts = [processes, events, allocations, marks].map((items) => items.at(-1)?.timeMs ?? -Infinity);
  return Math.max(timeMs.at(-1) ?? -Infinity, ...lasts);
}

function usedBytesAt({ devices }: Batch, row: number): number {
  return devices.reduce((sum, { memoryUsedBytes }) => sum + (memoryUsedBytes?.at(row) || 0), 0);
}

/** CUDA gives a UUID without NVML's prefix. */
function bareUuid(uuid: string | null): string | undefined {
  return uuid?.replace(/^(GPU|MIG)-/, '').toLowerCase();
}

/** Under MIG, CUDA's older call gives the UUID of the instance's card. */
function instanceOf(instances: number[], devices: Batch['devices'], cudaIndex: number | null): number | null {
  const counted = devices.find(
    (device) => device.cudaIndex === (cudaIndex ?? 0) && instances.includes(device.index),
  );
  return counted?.index ?? (instances.length === 1 ? (instances[0] ?? null) : null);
}

/** A job may set its own CUDA_VISIBLE_DEVICES, so its ordinal counts only where no UUID can. */
function deviceOf(
  { devices }: Batch,
  { uuid, cudaIndex }: Pick<JobMessage, 'uuid' | 'cudaIndex'>,
): number | null {
  const named = uuid ? devices.find((device) => bareUuid(device.uuid) === bareUuid(uuid)) : undefined;
  if (named?.migInstances) return instanceOf(named.migInstances, devices, cudaIndex);
  if (named || cudaIndex === null) return named?.index ?? null;
  const counted = devices.find((device) => device.cudaIndex === cudaIndex);
  return counted && !(uuid && counted.uuid) ? counted.index : null;
}

/** Puts a job's events into batches as marks and allocation records, keeping to the order that batches promise. */
export class MarkMerger {
  readonly #startMs: number;
  #waiting: Waiting[] = [];
  /** The end of the batch before, which nothing may precede. */
  #floorMs = -Infinity;
  #usedBeforeBytes = NaN;
  readonly #counts = { lost: 0, late: 0, implausible: 0, unmapped: 0 };

  constructor(startMs: number) {
    this.#startMs = startMs;
  }

  /** `arrivedMs` stands in for a time that an event lacks. `skewMs` is the batches' clock, less the system's. */
  add(events: JobMessage[], arrivedMs: number, nowMs: number, skewMs: number): void {
    for (const event of events) {
      if (this.#waiting.length >= (event.kind === 'phase' ? 2 : 1) * MOST_WAITING) {
        this.#counts.lost++;
        continue;
      }
      const statedMs = (event.timeMs ?? NaN) + skewMs;
      const plausible = statedMs > this.#startMs - PLAUSIBLE_MS && statedMs < nowMs + PLAUSIBLE_MS;
      if (event.timeMs !== null && !plausible) this.#counts.implausible++;
      this.#waiting.push({ event, timeMs: plausible ? Math.min(statedMs, nowMs) : arrivedMs });
    }
  }

  /** The batch with the marks that fall in it. The `last` one takes all that are left. */
  merge(batch: Batch, last: boolean): Batch {
    const endMs = Math.max(endOf(batch), this.#floorMs);
    // Nothing precedes the first reading, which is the baseline.
    if (this.#floorMs === -Infinity) this.#floorMs = batch.timeMs[0] ?? -Infinity;
    this.#waiting.sort((a, b) => a.timeMs - b.timeMs);
    const dueCount = last ? Infinity : this.#waiting.findLastIndex(({ timeMs }) => timeMs <= endMs) + 1;
    let [nextRow, edgeMs] = [0, this.#floorMs];
    const marks: Mark[] = [];
    const records: AllocationRecord[] = [];
    for (const { event, timeMs: wantedMs } of this.#waiting.splice(0, dueCount)) {
      let timeMs = Math.min(Math.max(wantedMs, this.#floorMs), endMs);
      if (!isJobEvent(event)) {
        const { uuid, cudaIndex, ...record } = event;
        records.push({ ...record, timeMs, device: deviceOf(batch, { uuid, cudaIndex }) });
        continue;
      }
      if (wantedMs < this.#floorMs - NOTABLY_LATE_MS) this.#counts.late++;
      if (event.kind === 'phase') {
        while ((batch.timeMs[nextRow] ?? Infinity) <= timeMs) nextRow++;
        if (event.timeMs === null) timeMs = this.#edgeOf(batch, nextRow, timeMs);
        timeMs = edgeMs = Math.max(edgeMs, timeMs);
      }
      const { kind, name, value, pid, allocator } = event;
      const device = deviceOf(batch, event);
      if (device === null && event.cudaIndex !== null) this.#counts.unmapped++;
      marks.push({ timeMs, kind, name, value, device, pid, ...(allocator && { allocator }) });
    }
    this.#floorMs = endMs;
    if (batch.timeMs.length > 0) this.#usedBeforeBytes = usedBytesAt(batch, -1);
    const allMarks = [...batch.marks, ...marks].sort((a, b) => a.timeMs - b.timeMs);
    return withAllocations({ ...batch, marks: allMarks }, records);
  }

  warnings(): Note[] {
    const { lost, late, implausible, unmapped } = this.#counts;
    const troubles: [number, string, string][] = [
      [lost, 'events-lost', 'came too fast to keep. Send steps and counters less often'],
      [late, 'events-late', 'were written long after their timeMs, and were moved later. Flush each line'],
      [
        implausible,
        'events-mistimed',
        'had a timeMs far from the run, so their arrival counts. Give Unix milliseconds',
      ],
      [
        unmapped,
        'events-unmapped',
        'had a cudaIndex that is no known card. Set CUDA_DEVICE_ORDER=PCI_BUS_ID, and CUDA_VISIBLE_DEVICES outside the job',
      ],
    ];
    return troubles
      .filter(([count]) => count > 0)
      .map(([count, code, what]) => note(code, `Of the events in GPUSCOPE_EVENTS, ${count} ${what}.`));
  }

  /**
   * The job does not wait for the reading at an edge, so a change in that reading may be from either side. Phases
   * free as they end and allocate as they begin: a fall goes to the old one, and a rise to the new.
   */
  #edgeOf(batch: Batch, nextRow: number, markMs: number): number {
    const rowMs = batch.timeMs[nextRow] ?? Infinity;
    if (rowMs - markMs > EDGE_READING_MS) return markMs;
    const beforeBytes = nextRow > 0 ? usedBytesAt(batch, nextRow - 1) : this.#usedBeforeBytes;
    return usedBytesAt(batch, nextRow) < beforeBytes ? rowMs : markMs;
  }
}
