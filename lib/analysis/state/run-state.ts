import type { AllocationRecord } from '../../model/allocations.js';
import type { Batch, DeviceEvent, JobEnd, JobStart, Mark, ProcessList } from '../../model/batch.js';
import { type Metric, METRICS } from '../../model/metrics.js';
import { hasSibling } from '../../model/mig.js';
import { INTERVAL_ASSUMED, PIDS_FOREIGN, PIDS_HIDDEN, SNAPSHOT, VALUES_PRINTED } from '../../model/note.js';
import { type Allocator, Allocators, holderOf, MOST_ALLOCATORS } from './allocators.js';
import { Card } from './card.js';
import { type Counter, Counters, MOST_COUNTERS } from './counters.js';
import type { Frame } from './frame.js';
import type { Holder } from './holder.js';
import { Job } from './job.js';
import { type PhaseEdge, Phases } from './phases.js';
import type { Readings } from './readings.js';

/** About as often as the driver refreshes utilisation. */
export const DEFAULT_FRAME_MS = 250;

/** What it takes to say who holds a card, and whether they work. */
export const HOLDER_METRICS: readonly Metric[] = ['memoryUsedBytes', 'memoryFreeBytes', 'utilizationPercent'];

/** What a `RunState` calls as it walks, in time order, once it has taken each thing in. */
export interface RunObserver {
  /** Before anything in the batch. */
  batch?(batch: Batch): void;
  event?(event: DeviceEvent): void;
  /** Their values are in each card's `columns`. */
  rows?(timeMs: Float64Array, from: number, to: number): void;
  list?(card: Card, timeMs: number): void;
  allocation?(allocator: Allocator, record: AllocationRecord): void;
  counter?(counter: Counter): void;
  /** The last edge ends whatever phases were left open. */
  phase?(edge: PhaseEdge): void;
  frame?(): void;
}

export interface RunStateOptions {
  /** The job, besides the batches' `subjectPids`. */
  pids?: readonly number[];
  frameMs?: number;
  /** The metrics to reduce to frames, besides those of memory and utilisation. */
  metrics?: readonly string[];
}

/**
 * All that is known of a run so far: its cards, their processes, which of those are the job, its allocators,
 * counters and phases, and what was measured. It is the only walk through a batch's time, and everything else observes it.
 */
export class RunState {
  /** The times of the first and the latest row, list, event or mark; NaN before there is one. */
  startMs = NaN;
  timeMs = NaN;
  /** Every card and MIG instance, in order of first appearance. */
  readonly devices: Card[] = [];
  /** Those that a job can run on: all but the cards that are divided into instances. */
  readonly cards: Card[] = [];
  readonly job: Job;
  readonly allocators = new Allocators();
  readonly counters = new Counters();
  readonly phases = new Phases();
  readonly frame: Frame = { number: 0, rows: 0, spanMs: 0, events: [] };
  /** The holders that left their cards in this frame. */
  exited: Holder[] = [];
  /** The steps of the process that has taken most. */
  steps = 0;
  simulated = false;
  /** The log has no clock, so rates and durations rest on a guess. */
  intervalAssumed = false;
  /** The readings were printed by a script, at the same points of each cycle, and not taken on a timer. */
  valuesPrinted = false;
  /** The data is a PyTorch snapshot, in which no card was read. */
  isSnapshot = false;
  /** The length of the gaps that all cards share. */
  unreadMs = 0;
  /** Known when gpuscope itself measured the job, and once that has ended. */
  jobStart: JobStart | undefined;
  jobEnd: JobEnd | undefined;

  readonly #frameMs: number;
  readonly #metrics: readonly Metric[];
  readonly #observers: RunObserver[] = [];
  readonly #byIndex = new Map<number, Card>();
  readonly #stepsByPid = new Map<number | null, number>();
  /** The batch's columns, each with the readings that it is reduced to. */
  #feeds: { readings: Readings; column: Float64Array }[] = [];
  /** The readings that have ever had a column: no others need clearing. */
  readonly #inUse = new Set<Readings>();
  #frameEndMs = -Infinity;
  #frameIsEmpty = true;
  #lastFrameMs = NaN;
  #lastRowMs = NaN;
  #spanFromMs = NaN;
  #sharedGapMs = 0;

  /** @internal */
  constructor({ pids = [], frameMs = DEFAULT_FRAME_MS, metrics = [] }: RunStateOptions = {}) {
    this.job = new Job(pids);
    this.#frameMs = frameMs;
    this.#metrics = METRICS.filter((metric) => HOLDER_METRICS.includes(metric) || metrics.includes(metric));
  }

  /** Whether the cards were listed, and show no sign of the job: not its PID, and no rise that may be its own. */
  get jobUnseen(): boolean {
    const { job, cards, jobStart } = this;
    // With the host's PIDs, a job that was there from the start may be any of the processes.
    const mayBeListed = job.pidsForeign && !jobStart?.spawned;
    const showsNone = ({ processes, rose, hadStranger, hadProcess }: Card): boolean =>
      processes !== null && (!rose || hadStranger) && !(mayBeListed && hadProcess);
    return job.named && job.devices.size === 0 && cards.length > 0 && cards.every(showsNone);
  }

  /** Those that answer for power, heat and faults: the whole cards, and any instance whose card is not watched. */
  get boards(): Card[] {
    return this.devices.filter(({ info: { mig } }) => !mig || !this.#byIndex.has(mig.parent));
  }

  /** The card or instance with this index, if the run has one. */
  card(index: number): Card | undefined {
    return this.#byIndex.get(index);
  }

  /** @internal */
  observe(observer: RunObserver): void {
    this.#observers.push(observer);
  }

  /** @internal */
  push(batch: Batch): void {
    this.#begin(batch);
    const { timeMs, events, processes, allocations, marks } = batch;
    let [row, nextEvent, nextList, nextRecord, nextMark] = [0, 0, 0, 0, 0];
    while (true) {
      const event = events[nextEvent];
      const list = processes[nextList];
      const record = allocations?.[nextRecord];
      const mark = marks[nextMark];
      const listMs = list?.timeMs ?? Infinity;
      const recordMs = record?.timeMs ?? Infinity;
      const markMs = mark?.timeMs ?? Infinity;
      if (event && !(event.timeMs > Math.min(listMs, recordMs, markMs))) {
        row = this.#addRows(timeMs, row, event.timeMs, false);
        this.#addEvent(event);
        nextEvent++;
      } else if (list && !(listMs > Math.min(recordMs, markMs))) {
        row = this.#addRows(timeMs, row, listMs, true);
        this.#addList(list);
        nextList++;
      } else if (record && !(recordMs > markMs)) {
        row = this.#addRows(timeMs, row, recordMs, true);
        this.#addAllocation(record);
        nextRecord++;
      } else if (mark) {
        row = this.#addRows(timeMs, row, markMs, true);
        this.#addMark(mark);
        nextMark++;
      } else break;
    }
    this.#addRows(timeMs, row, Infinity, true);
    // A source may give a failed card's status without an event.
    for (const { index, status } of batch.devices) if (status !== 'ok') this.#cardAt(index).status = status;
    this.jobEnd ??= batch.jobEnd;
  }

  /**
   * Ends the frame in progress, and the phases that are open.
   * @internal
   */
  finish(): void {
    this.#endFrame();
    const edge = this.phases.endAll(this.timeMs || 0);
    for (const observer of this.#observers) observer.phase?.(edge);
  }

  /** Takes in what a batch says apart from its timeline. */
  #begin(batch: Batch): void {
    const { job } = this;
    this.simulated ||= batch.simulated;
    this.jobStart ??= batch.jobStart;
    if (batch.jobStart) job.begin();
    job.setSubjects(batch.subjectPids);
    for (const { code } of batch.warnings) {
      job.pidsHidden ||= code === PIDS_HIDDEN;
      job.pidsForeign ||= code === PIDS_FOREIGN;
      this.intervalAssumed ||= code === INTERVAL_ASSUMED;
      this.valuesPrinted ||= code === VALUES_PRINTED;
      this.isSnapshot ||= code === SNAPSHOT;
    }
    this.#feeds = [];
    for (const card of this.devices) card.columns = undefined;
    for (const device of batch.devices) {
      const card = this.#cardAt(device.index, device.migInstances !== undefined);
      card.describe(device);
      card.sharesMemory = device.unifiedMemory !== undefined || hasSibling(device, batch.devices);
      for (const metric of this.#metrics) {
        const column = card.columns?.[metric];
        if (!column) continue;
        const readings = card[metric];
        this.#feeds.push({ readings, column });
        if (readings.runCount === 0) this.#inUse.add(readings);
      }
    }
    for (const observer of this.#observers) observer.batch?.(batch);
  }

  /** Takes in the rows up to a time, and returns the first that is left. */
  #addRows(timeMs: Float64Array, from: number, untilMs: number, inclusive: boolean): number {
    let to = untilMs === Infinity ? timeMs.length : from;
    for (; to < timeMs.length; to++) {
      const rowMs = timeMs[to] ?? NaN;
      if (inclusive ? rowMs > untilMs : rowMs >= untilMs) break;
    }
    for (let first = from, end; first < to; first = end) {
      const firstMs = timeMs[first] ?? NaN;
      this.#reach(firstMs);
      end = first + 1;
      while (end < to && !this.#isInNextFrame(timeMs[end] ?? NaN)) end++;
      this.#feed(first, end);
      this.frame.rows += end - first;
      if (!Number.isFinite(this.#spanFromMs)) this.#spanFromMs = firstMs;
      const lastMs = timeMs[end - 1] ?? NaN;
      if (Number.isFinite(lastMs) && !(lastMs < this.#lastRowMs)) this.#lastRowMs = lastMs;
      this.#reach(lastMs);
    }
    if (to > from) for (const observer of this.#observers) observer.rows?.(timeMs, from, to);
    return to;
  }

  // Apart, so that V8 optimises this loop alone and not the whole of a frame's work with it.
  #feed(from: number, to: number): void {
    for (const { readings, column } of this.#feeds) readings.add(column, from, to);
  }

  #addEvent(event: DeviceEvent): void {
    const { timeMs, device, kind, value } = event;
    this.#reach(timeMs);
    this.frame.events.push(event);
    const gapMs = kind === 'gap' ? Number(value) || 0 : 0;
    if (device === null) {
      this.#sharedGapMs += gapMs;
      this.unreadMs += gapMs;
    }
    for (const card of device === null ? this.devices : [this.#cardAt(device)]) {
      card.gapMs += gapMs;
      if (kind === 'status') card.status = value as Card['status'];
    }
    for (const observer of this.#observers) observer.event?.(event);
  }

  #addList(list: ProcessList): void {
    this.#reach(list.timeMs);
    const card = this.#cardAt(list.device);
    const { job } = this;
    if (job.named && list.list && job.admit(list.list)) {
      // A child may be listed before the parent that makes it part of the job, on another card too.
      job.admit(this.cards.flatMap(({ processes }) => processes ?? []));
      for (const { index, processes } of this.cards) {
        for (const process of processes ?? [])
          if (job.has(process.pid)) job.classify(process, index, list.timeMs);
      }
    }
    card.addList(list, job);
    for (const observer of this.#observers) observer.list?.(card, list.timeMs);
  }

  #addAllocation(record: AllocationRecord): void {
    const { timeMs, device, pid } = record;
    this.#reach(timeMs);
    const card = device === null ? undefined : this.card(device);
    const allocator = this.allocators.add(record, card, this.jobStart?.spawned === true);
    if (!allocator) return;
    const names = card && holderOf(allocator, card).process?.allocators;
    if (names?.includes(allocator.name) === false && names.length < MOST_ALLOCATORS)
      names.push(allocator.name);
    for (const observer of this.#observers) observer.allocation?.(allocator, record);
    // A counter with no card would be taken to speak for any card, which a CPU back end does not.
    if (record.kind !== 'usage' || device === null) return;
    for (const name of ['liveBytes', 'reservedBytes'] as const) {
      this.#addCounter({ timeMs, name, value: record[name], device, pid, allocator: allocator.name }, true);
    }
  }

  #addCounter(mark: Omit<Mark, 'kind'>, fromAgent: boolean): void {
    const counter = this.counters.add(mark, fromAgent);
    if (counter) for (const observer of this.#observers) observer.counter?.(counter);
  }

  #addMark(mark: Mark): void {
    this.#reach(mark.timeMs);
    if (mark.kind === 'phase') {
      const edge = this.phases.add(mark);
      for (const observer of this.#observers) observer.phase?.(edge);
    } else if (mark.kind === 'counter') {
      this.#addCounter(mark, false);
    } else {
      const steps = (this.#stepsByPid.get(mark.pid) ?? 0) + 1;
      if (this.#stepsByPid.size >= MOST_COUNTERS) this.#stepsByPid.clear();
      this.#stepsByPid.set(mark.pid, steps);
      this.steps = Math.max(this.steps, steps);
    }
  }

  /** A broken timestamp joins the current frame. */
  #isInNextFrame(timeMs: number): boolean {
    return timeMs >= this.#frameEndMs && Number.isFinite(timeMs);
  }

  /** Moves the clock on, into a new frame if need be. */
  #reach(timeMs: number): void {
    if (this.#isInNextFrame(timeMs)) {
      this.#endFrame();
      if (Number.isNaN(this.startMs)) this.startMs = this.timeMs = timeMs;
      const frames = Math.floor((timeMs - this.startMs) / this.#frameMs) + 1;
      this.#frameEndMs = this.startMs + frames * this.#frameMs;
    }
    if (timeMs > this.timeMs && timeMs < Infinity) this.timeMs = timeMs;
    this.#frameIsEmpty = Number.isNaN(this.timeMs);
  }

  #endFrame(): void {
    if (this.#frameIsEmpty) return;
    const { frame, timeMs } = this;
    frame.spanMs = 0;
    if (frame.rows > 0) {
      frame.spanMs = Math.max(0, this.#lastRowMs - this.#spanFromMs - this.#sharedGapMs) || 0;
      this.#spanFromMs = this.#lastRowMs;
      this.#sharedGapMs = 0;
    }
    const elapsedMs = timeMs - this.#lastFrameMs || 0;
    this.#lastFrameMs = timeMs;
    for (const card of this.devices) card.endFrame(frame, timeMs, elapsedMs, this.exited);
    for (const holder of this.exited) this.counters.endWith(holder);

    for (const observer of this.#observers) observer.frame?.();

    for (const holder of this.exited) this.allocators.endWith(holder);
    this.#frameIsEmpty = true;
    frame.number++;
    if (frame.rows > 0) for (const readings of this.#inUse) readings.clear();
    frame.rows = 0;
    if (frame.events.length > 0) frame.events = [];
    if (this.exited.length > 0) this.exited = [];
    this.counters.nextFrame();
    for (const card of this.devices) {
      card.listed = false;
      card.gapMs = 0;
    }
  }

  #cardAt(index: number, isDivided = false): Card {
    let card = this.#byIndex.get(index);
    if (!card) {
      card = new Card(index, isDivided ? -1 : this.cards.length, this.devices.length);
      this.#byIndex.set(index, card);
      this.devices.push(card);
      if (!isDivided) this.cards.push(card);
    }
    return card;
  }
}
