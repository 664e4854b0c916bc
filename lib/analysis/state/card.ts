import { type BatchDevice, NOT_IN_LOG, type ProcessList } from '../../model/batch.js';
import { DEVICE_FACTS, type DeviceInfo, type Status, unknownDevice } from '../../model/device.js';
import type { Measurement, Metric } from '../../model/metrics.js';
import { isImpossiblePower } from '../../model/power.js';
import { CardLoad } from './card-load.js';
import type { Frame } from './frame.js';
import { FULL_EFFORT_PERCENT, Holder, WORKING_PERCENT } from './holder.js';
import type { Job } from './job.js';
import { type CardProcess, matchProcesses } from './process.js';
import { Readings } from './readings.js';
import { StuckUtilization } from './stuck-utilization.js';

/** One card as of the current frame: its readings, its processes and who holds its memory. It lasts for the whole run. */
export class Card implements Record<Metric, Readings> {
  readonly index: number;
  /** Its place in `RunState.cards`, for a detector's own array of state. */
  readonly slot: number;
  /** Its place in `RunState.devices`. */
  readonly place: number;
  readonly info: DeviceInfo;
  status: Status = 'ok';
  /** Its part of the batch that is being read; undefined if the batch lacks it. */
  columns: BatchDevice | undefined;
  /** Why a field is missing or NaN, by field name. */
  unavailable: Readonly<Record<string, string>> = {};

  readonly memoryUsedBytes = new Readings();
  readonly peakMemoryBytes = new Readings();
  readonly memoryFreeBytes = new Readings();
  readonly utilizationPercent = new Readings();
  readonly memoryBusyPercent = new Readings();
  readonly powerWatts = new Readings();
  readonly powerLimitWatts = new Readings();
  readonly energyJoules = new Readings();
  readonly temperatureCelsius = new Readings();
  readonly smClockMhz = new Readings();
  readonly memoryClockMhz = new Readings();
  /** Only `last` is a mask: it samples the reasons about as often as the driver refreshes them. */
  readonly clockReasons = new Readings();
  readonly linkWidth = new Readings();
  /** @internal */
  readonly load = new CardLoad();
  /** While its utilisation is stuck, that reads 0 here. @internal */
  readonly stuck = new StuckUtilization();
  /** Whether power readings far above its limit were left out. */
  hadImpossiblePower = false;
  /** Whether memory that no process holds is normal here: the system keeps pages, or a sibling instance shares them. */
  sharesMemory = false;
  /** How much of the time before this frame is a gap in the card's data; nearly always 0. */
  gapMs = 0;
  /** For how long in all it has failed to answer. */
  unansweredMs = 0;

  /** The latest list, carried forward; null before the first, and after a read that failed. */
  processes: readonly CardProcess[] | null = null;
  /** What the card held besides that list, when it was read; NaN when unknown. */
  besidesListBytes = NaN;
  /** Whether a list was read in this frame. */
  listed = false;
  /** When the latest list was read. */
  listedMs = -Infinity;
  /** When a process last left its list, and when one last joined it. */
  exitMs = -Infinity;
  arrivalMs = -Infinity;

  /** These are carried forward through frames that have no row, and are NaN when unknown. */
  usedBytes = NaN;
  freeBytes = NaN;
  capacityBytes = NaN;
  busyPercent = NaN;
  /** One for each process of the last good list. The array is replaced, never changed. */
  holders: readonly Holder[] = [];
  /** What no process is known to hold: with `holders`, it adds up to the card's memory. */
  readonly rest: Holder;
  /** What the listed processes are known to hold. */
  listedBytes = 0;
  /** The least that the latest list left unexplained, since memory may have grown after it was read. */
  unlistedBytes = 0;
  /** There is a list, and it gives every process's memory. */
  attributed = false;
  /** Whether the job was on the latest list, and what the card held just before it came; NaN if that was not seen. */
  hasJob = false;
  beforeJobBytes = NaN;
  /** Whether any process was ever listed, and whether a stranger was. */
  hadProcess = false;
  hadStranger = false;
  /** Whether its memory has risen, up to the end of the batch that is being read. */
  rose = false;

  /** The last good list, and the one that `holders` were made from. */
  #lastListed: readonly CardProcess[] | null = null;
  #held: readonly CardProcess[] = [];
  #holdersMade = 0;
  /** How many processes are not the desktop's. */
  #tenants = 0;
  /** Whether the driver has shown one of them at work. Many never do, and every process then reads 0. */
  #sampled = false;
  #vacantBytes = NaN;
  #lowestBytes = Infinity;
  #missedFrames = 0;
  readonly #fromLists = { processes: 0, memoryUsedBytes: 0, utilizationPercent: 0 };

  /** @internal */
  constructor(index: number, slot: number, place: number) {
    this.index = index;
    this.slot = slot;
    this.place = place;
    this.info = unknownDevice(index);
    this.rest = new Holder(this, null, `${index}`);
  }

  /** The process whose work the card's readings most likely show: the job's largest, else the largest. */
  get mainProcess(): CardProcess | undefined {
    const { processes } = this;
    if (!processes || processes.length <= 1) return processes?.[0];
    let main: CardProcess | undefined;
    for (const candidate of processes) {
      if (main?.inJob && !candidate.inJob) continue;
      const outranks = candidate.inJob && !main?.inJob;
      if (outranks || candidate.memoryBytes > (main?.memoryBytes ?? 0)) main = candidate;
    }
    return main;
  }

  /** The main process's holder or, where its memory is not given, the card as a whole. */
  get mainHolder(): Holder {
    const { mainProcess } = this;
    return this.holders.find(({ process, bytes }) => process === mainProcess && bytes > 0) ?? this.rest;
  }

  /** Whether gpuscope read it from a driver, and not from another tool's log. */
  get sampled(): boolean {
    return this.info.driverVersion !== null && !Object.values(this.unavailable).includes(NOT_IN_LOG);
  }

  /** How often something has been read so far. Processes' memory and utilisation stand in for the card's. */
  readCount(name: Measurement): number {
    if (name === 'processes') return this.#fromLists.processes;
    const fromLists = name === 'memoryUsedBytes' || name === 'utilizationPercent' ? this.#fromLists[name] : 0;
    return Math.max(this[name].runCount, fromLists);
  }

  /** @internal */
  describe(device: BatchDevice): void {
    this.columns = this.#withPossiblePower(device);
    this.unavailable = device.unavailable;
    for (const fact of DEVICE_FACTS) {
      const value = device[fact];
      if (value != null && value !== this.info[fact])
        (this.info as Record<typeof fact, unknown>)[fact] = value;
    }
    const { memoryUsedBytes = [], peakMemoryBytes = memoryUsedBytes } = device;
    for (let row = 0; row < memoryUsedBytes.length && !this.rose; row++) {
      const bytes = memoryUsedBytes[row] ?? NaN;
      if (bytes < this.#lowestBytes) this.#lowestBytes = bytes;
      this.rose = (peakMemoryBytes[row] ?? NaN) > this.#lowestBytes;
    }
  }

  /** @internal */
  addList({ timeMs, list, unlistedBytes = NaN }: ProcessList, job: Job): void {
    this.besidesListBytes = unlistedBytes;
    this.listed = true;
    this.listedMs = timeMs;
    // A failed read is no exit: the next good list carries on from the last one.
    this.processes = list && (this.#lastListed = matchProcesses(this.#lastListed, list, timeMs));
    if (!this.processes) return;
    let sized = false;
    let timed = false;
    for (const process of this.processes) {
      job.classify(process, this.index, timeMs);
      this.hadProcess = true;
      this.hadStranger ||= process.stranger;
      sized ||= process.memoryBytes > 0;
      timed ||= process.utilizationPercent >= 0;
    }
    this.#fromLists.processes++;
    if (sized) this.#fromLists.memoryUsedBytes++;
    if (timed) this.#fromLists.utilizationPercent++;
  }

  /**
   * Works out who holds what, once a frame is whole. Holders that have left are added to `exited`.
   * @internal
   */
  endFrame(frame: Frame, timeMs: number, elapsedMs: number, exited: Holder[]): void {
    const { rest } = this;
    if (this.processes && this.processes !== this.#held) this.#follow(this.processes, timeMs, exited);
    if (frame.rows > 0) {
      if (this.utilizationPercent.count > 0 && this.stuck.advance(this, timeMs, frame.spanMs))
        this.utilizationPercent.zero();
      this.usedBytes = this.memoryUsedBytes.last;
      this.busyPercent = this.utilizationPercent.mean;
      const freeBytes = this.memoryFreeBytes.last;
      this.capacityBytes = this.info.memoryTotalBytes ?? this.usedBytes + freeBytes;
      this.freeBytes = Number.isNaN(freeBytes) ? this.capacityBytes - this.usedBytes : freeBytes;
      // One missing value is a log's torn line, or a call that failed once.
      const missed = this.memoryUsedBytes.count === 0 && this.memoryUsedBytes.runCount > 0;
      this.#missedFrames = missed ? this.#missedFrames + 1 : 0;
      if (this.status !== 'ok' || this.#missedFrames > 1) this.unansweredMs += frame.spanMs;
    }
    this.load.read(timeMs, this);
    const seenMs = Math.max(0, elapsedMs - this.gapMs);
    this.#readHolders(seenMs);
    if (this.listed && this.processes) this.#awaitJob(frame);

    // A list is read only now and then, so only a frame with both shows what it leaves unexplained.
    if (this.listedBytes === 0) rest.bytes = this.memoryUsedBytes.min;
    else rest.bytes = this.listed ? Math.max(0, this.usedBytes - this.listedBytes) : NaN;
    if (this.listed && this.memoryUsedBytes.count > 0)
      this.unlistedBytes = Math.max(0, this.memoryUsedBytes.min - this.listedBytes);
    rest.work(this.busyPercent, seenMs);
  }

  #withPossiblePower(device: BatchDevice): BatchDevice {
    const { powerWatts, powerLimitWatts } = device;
    if (!powerWatts || !powerLimitWatts) return device;
    const isImpossible = (watts: number, row: number) =>
      isImpossiblePower(watts, powerLimitWatts[row] ?? NaN);
    if (!powerWatts.some(isImpossible)) return device;
    this.hadImpossiblePower = true;
    return {
      ...device,
      powerWatts: powerWatts.map((watts, row) => (isImpossible(watts, row) ? NaN : watts)),
    };
  }

  #readHolders(seenMs: number): void {
    const listed = this.processes !== null;
    this.listedBytes = 0;
    this.attributed = listed;
    for (const holder of this.holders) {
      const { process } = holder;
      holder.bytes = listed && process ? process.memoryBytes : NaN;
      if (holder.bytes >= 0) this.listedBytes += holder.bytes;
      else this.attributed = false;
      holder.work(this.#utilizationOf(holder), seenMs);
    }
  }

  #utilizationOf({ process, desktop }: Holder): number {
    const ownPercent = process?.utilizationPercent ?? NaN;
    const cardPercent = this.busyPercent;
    if (ownPercent > 0 || desktop) {
      this.#sampled ||= !desktop;
      return ownPercent;
    }
    if (Number.isNaN(cardPercent)) return ownPercent;
    if (this.holders.length === 1 || cardPercent < WORKING_PERCENT) return cardPercent;
    // A desktop's own work is light.
    if (this.#tenants === 1 && cardPercent >= FULL_EFFORT_PERCENT) return cardPercent;
    return this.#sampled ? ownPercent : NaN;
  }

  #awaitJob({ spanMs }: Frame): void {
    this.hasJob = this.holders.some(({ inJob }) => inJob);
    if (this.hasJob) return;
    // A context is allocated a moment before it is listed, so the last list but one may be the truer.
    const earlier = this.#vacantBytes < this.usedBytes && spanMs < 1000;
    this.beforeJobBytes = earlier ? this.#vacantBytes : this.usedBytes;
    this.#vacantBytes = this.usedBytes;
  }

  #follow(processes: readonly CardProcess[], timeMs: number, exited: Holder[]): void {
    const before = new Map(this.holders.map((holder) => [holder.process, holder]));
    this.holders = processes.map((process) => {
      const holder = before.get(process);
      before.delete(process);
      return holder ?? new Holder(this, process, `${this.index}/${this.#holdersMade++}`);
    });
    for (const holder of before.values()) exited.push(holder);
    if (before.size > 0) this.exitMs = timeMs;
    this.#held = processes;
    this.#tenants = this.holders.filter(({ desktop }) => !desktop).length;
    for (const { firstSeenMs } of processes) this.arrivalMs = Math.max(this.arrivalMs, firstSeenMs);
  }
}
