import type { AllocationRecord } from '../../model/allocations.js';
import type { Batch, BatchDevice, DeviceEvent, Mark, ProcessList } from '../../model/batch.js';
import { type Metric, METRICS } from '../../model/metrics.js';
import { BUFFER_FULL, type Note } from '../../model/note.js';

/** One row of a stream, and all that came since the row before. Each leads to the next, so whoever holds one keeps the rest. */
export interface Moment {
  timeMs: number;
  /** Each card's metrics in turn. */
  cells: number[];
  /** The latest list and status of each card, and the cards whose lists are out of date. */
  lists: readonly ProcessList[];
  statuses: readonly DeviceEvent[];
  outdated: readonly number[];
  news: News | undefined;
  /** How many rows and other items the stream has had so far. */
  itemCount: number;
  next: Moment | undefined;
}

export interface News {
  events: DeviceEvent[];
  lists: ProcessList[];
  allocations: AllocationRecord[];
  marks: Mark[];
  warnings: Note[];
  dropped: number;
}

export function noNews(): News {
  return { events: [], lists: [], allocations: [], marks: [], warnings: [], dropped: 0 };
}

function replacing<Item extends { device: unknown }>(items: readonly Item[], item: Item): Item[] {
  const place = items.findIndex(({ device }) => device === item.device);
  return place < 0 ? [...items, item] : items.with(place, item);
}

/** Returns a function that takes the items up to a time off the front. */
function takerOf<Item extends { timeMs: number }>(items: readonly Item[] = []): (timeMs: number) => Item[] {
  let taken = 0;
  return (timeMs) => {
    const from = taken;
    while (taken < items.length && (items[taken]?.timeMs ?? NaN) <= timeMs) taken++;
    return items.slice(from, taken);
  };
}

/** A live stream's batches as a chain of moments. It holds only the latest itself. */
export class History {
  latest: Moment | undefined;
  /** As of the latest batch. */
  devices: readonly BatchDevice[] = [];
  metrics: readonly Metric[] = [];
  subjectPids: number[] = [];
  simulated = false;
  /** Those that a stream gives once, and that hold for all of it. */
  readonly standingWarnings: Note[] = [];
  #lists: readonly ProcessList[] = [];
  #statuses: readonly DeviceEvent[] = [];
  readonly #skippedMs = new Map<number, number>();
  #news: News | undefined;
  #itemCount = 0;

  /** Returns the batch's moments. What follows its last row waits for the next. */
  add(batch: Batch): Moment[] {
    this.devices = batch.devices;
    this.subjectPids = batch.subjectPids;
    this.simulated = batch.simulated;
    this.metrics = METRICS.filter((metric) => batch.devices[0]?.[metric]);
    for (const warning of batch.warnings)
      (warning.code === BUFFER_FULL ? this.#pending().warnings : this.standingWarnings).push(warning);
    if (batch.dropped > 0) this.#pending().dropped += batch.dropped;

    const [events, lists, skips] = [
      takerOf(batch.events),
      takerOf(batch.processes),
      takerOf(batch.skippedLists),
    ];
    const [allocations, marks] = [takerOf(batch.allocations), takerOf(batch.marks)];
    const reach = (timeMs: number) => {
      for (const { device, timeMs: skippedMs } of skips(timeMs)) this.#skippedMs.set(device, skippedMs);
      for (const event of events(timeMs)) this.#addEvent(event);
      for (const list of lists(timeMs)) this.#addList(list);
      for (const record of allocations(timeMs)) this.#pending().allocations.push(record);
      for (const mark of marks(timeMs)) this.#pending().marks.push(mark);
    };
    const columns = batch.devices.flatMap((device) => this.metrics.map((metric) => device[metric]));
    const moments = Array.from(batch.timeMs, (timeMs, row) => {
      reach(timeMs);
      return this.#addMoment(
        timeMs,
        columns.map((column) => column?.[row] ?? NaN),
      );
    });
    reach(Infinity);
    return moments;
  }

  #pending(): News {
    this.#itemCount++;
    return (this.#news ??= noNews());
  }

  #addEvent(event: DeviceEvent): void {
    this.#pending().events.push(event);
    if (event.kind === 'status') this.#statuses = replacing(this.#statuses, event);
  }

  #addList(list: ProcessList): void {
    this.#pending().lists.push(list);
    this.#lists = replacing(this.#lists, list);
    if (list.timeMs > (this.#skippedMs.get(list.device) ?? Infinity)) this.#skippedMs.delete(list.device);
  }

  #addMoment(timeMs: number, cells: number[]): Moment {
    const moment: Moment = {
      timeMs,
      cells,
      lists: this.#lists,
      statuses: this.#statuses,
      outdated: [...this.#skippedMs.keys()],
      news: this.#news,
      itemCount: ++this.#itemCount,
      next: undefined,
    };
    this.#news = undefined;
    if (this.latest) this.latest.next = moment;
    return (this.latest = moment);
  }
}
