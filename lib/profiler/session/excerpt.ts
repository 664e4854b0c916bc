// One profile's part of a shared history. The edges of all the others add rows, lists and records that it has no use for.
import type { AllocationRecord } from '../../model/allocations.js';
import type { Batch, Mark, ProcessList } from '../../model/batch.js';
import { type History, type Moment, noNews } from './history.js';

const byTime = (a: { timeMs: number }, b: { timeMs: number }) => a.timeMs - b.timeMs;

/** Of each series' items between two rows, keeps the first, the highest and the last. */
class Thinner<Item extends { timeMs: number }> {
  readonly kept: Item[] = [];
  readonly #held = new Map<unknown, { first: Item; highest: Item; bytes: number; last: Item }>();

  add(series: unknown, item: Item, bytes: number): void {
    const held = this.#held.get(series);
    if (!held) return void this.#held.set(series, { first: item, highest: item, bytes, last: item });
    held.last = item;
    if (!(bytes > held.bytes)) return;
    held.highest = item;
    held.bytes = bytes;
  }

  last(series: unknown): Item | undefined {
    return this.#held.get(series)?.last;
  }

  flush(): void {
    if (this.#held.size === 0) return;
    for (const { first, highest, last } of this.#held.values()) {
      this.kept.push(first);
      if (highest !== first) this.kept.push(highest);
      if (last !== highest) this.kept.push(last);
    }
    this.#held.clear();
  }
}

function hasSamePids({ list: a }: ProcessList, { list: b }: ProcessList): boolean {
  return a?.length === b?.length && (a?.every(({ pid }, place) => pid === b?.[place]?.pid) ?? true);
}

function listedBytes({ list }: ProcessList): number {
  return list?.reduce((total, { memoryBytes }) => total + (memoryBytes ?? 0), 0) ?? 0;
}

function seriesOf(record: AllocationRecord): string {
  return `${record.kind === 'sites' ? record.moment : record.kind} ${record.device} ${record.allocator}`;
}

/** Gathers moments into one batch. */
export class Excerpt {
  readonly #history: History;
  readonly #rows: Moment[] = [];
  /** Each card's peak for each row, and since the last. */
  readonly #peaks: number[][] = [];
  #peakBytes: number[];
  readonly #news = noNews();
  readonly #lists = new Thinner<ProcessList>();
  readonly #allocations = new Thinner<AllocationRecord>();

  constructor(history: History) {
    this.#history = history;
    this.#peakBytes = history.devices.map(() => NaN);
  }

  /** Begins as a new stream would: with a row that has no past, and each card's list and status. */
  open(moment: Moment): void {
    const { timeMs, lists, statuses } = moment;
    this.#raisePeaks(moment, 'memoryUsedBytes');
    this.#keepRow(moment);
    for (const list of lists) this.#lists.kept.push({ ...list, timeMs });
    for (const event of statuses) if (event.value !== 'ok') this.#news.events.push({ ...event, timeMs });
  }

  /**
   * Takes in the moments after `from`, up to the latest. Rows less than `spacingMs` apart are folded into the
   * next, unless something is stamped with their time. `marks` are the profile's own.
   */
  follow(from: Moment, spacingMs: number, marks: readonly Mark[]): void {
    const markedMs = new Set(marks.map(({ timeMs }) => timeMs));
    for (const mark of marks) this.#news.marks.push(mark);
    let keptMs = from.timeMs;
    for (let moment = from.next; moment; moment = moment.next) {
      const { timeMs, next } = moment;
      this.#raisePeaks(moment, 'peakMemoryBytes');
      const isMarked = this.#addNews(moment) || (markedMs.size > 0 && markedMs.has(timeMs));
      if (next && !isMarked && timeMs - keptMs < spacingMs) continue;
      this.#keepRow(moment);
      keptMs = timeMs;
    }
  }

  batch(): Batch {
    const { devices, metrics, subjectPids, simulated, standingWarnings } = this.#history;
    const rows = this.#rows;
    const cells = new Float64Array(rows.length * (1 + devices.length * metrics.length));
    let taken = 0;
    const nextColumn = () => cells.subarray(taken, (taken += rows.length));
    const timeMs = nextColumn();
    rows.forEach((moment, row) => (timeMs[row] = moment.timeMs));
    const { events, marks, warnings, dropped } = this.#news;
    return {
      timeMs,
      devices: devices.map((latest, card) => {
        const device = { ...latest };
        metrics.forEach((metric, place) => {
          const column = (device[metric] = nextColumn());
          const cell = card * metrics.length + place;
          for (let row = 0; row < rows.length; row++)
            column[row] =
              (metric === 'peakMemoryBytes' ? this.#peaks[row]?.[card] : rows[row]?.cells[cell]) ?? NaN;
        });
        return device;
      }),
      processes: this.#lists.kept.sort(byTime),
      skippedLists: rows.flatMap(({ timeMs, outdated }) => outdated.map((device) => ({ timeMs, device }))),
      events,
      marks: marks.sort(byTime),
      allocations: this.#allocations.kept.sort(byTime),
      subjectPids,
      dropped,
      warnings: [...standingWarnings, ...warnings],
      simulated,
    };
  }

  #raisePeaks({ cells }: Moment, metric: 'memoryUsedBytes' | 'peakMemoryBytes'): void {
    const { metrics } = this.#history;
    const peakBytes = this.#peakBytes;
    const place = metrics.indexOf(metric);
    for (let card = 0; place >= 0 && card < peakBytes.length; card++) {
      const bytes = cells[card * metrics.length + place] ?? NaN;
      if (bytes >= 0 && !(bytes <= (peakBytes[card] ?? NaN))) peakBytes[card] = bytes;
    }
  }

  /** Returns whether any of it needs the moment's row. */
  #addNews({ news, timeMs }: Moment): boolean {
    if (!news) return false;
    const own = this.#news;
    for (const list of news.lists) {
      const last = this.#lists.last(list.device);
      if (last && !hasSamePids(last, list)) this.#lists.flush();
      this.#lists.add(list.device, list, listedBytes(list));
    }
    for (const record of news.allocations)
      this.#allocations.add(seriesOf(record), record, 'liveBytes' in record ? (record.liveBytes ?? 0) : 0);
    for (const event of news.events) own.events.push(event);
    for (const mark of news.marks) own.marks.push(mark);
    for (const warning of news.warnings) own.warnings.push(warning);
    own.dropped += news.dropped;
    return news.events.length > 0 || news.marks.at(-1)?.timeMs === timeMs;
  }

  #keepRow(moment: Moment): void {
    this.#rows.push(moment);
    this.#peaks.push(this.#peakBytes);
    this.#peakBytes = this.#peakBytes.map(() => NaN);
    this.#lists.flush();
    this.#allocations.flush();
  }
}
