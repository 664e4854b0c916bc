import type { DeviceInfo } from '../../model/device.js';
import { METRICS } from '../../model/metrics.js';
import { EnergyCounter } from '../series/energy-counter.js';
import { Integrator } from '../series/integral.js';
import { highest, MemorySpan } from '../series/memory-span.js';
import type { Card } from '../state/card.js';
import type { CardProcess } from '../state/process.js';
import { SENSOR_REFRESH_MS, Tally } from './tally.js';
import { ThrottleCount } from './throttle-count.js';

/** Sums one card's readings into a `Tally` for each stretch between two phase edges. */
export class CardMeter {
  readonly info: DeviceInfo;
  /** Every stretch that has been cut off so far. */
  readonly total = new Tally();
  readonly throttling = new ThrottleCount();
  energyEveryMs = SENSOR_REFRESH_MS;
  powerEveryMs = SENSOR_REFRESH_MS;
  readonly #card: Card;
  #present: Float64Array[] = [];
  #stretch = new Tally();
  readonly #utilization = new Integrator();
  readonly #power = new Integrator();
  readonly #energy = new EnergyCounter();

  constructor(card: Card) {
    this.#card = card;
    this.info = card.info;
    this.beginBatch();
  }

  beginBatch(): void {
    const { columns } = this.#card;
    this.#present = METRICS.map((metric) => columns?.[metric]).filter((column) => column !== undefined);
    if (!columns) return;
    this.energyEveryMs = Math.max(SENSOR_REFRESH_MS, columns.readEveryMs.energyJoules ?? 0);
    this.powerEveryMs = Math.max(SENSOR_REFRESH_MS, columns.readEveryMs.powerWatts ?? 0);
  }

  addRows(timeMs: Float64Array, from: number, to: number): void {
    const columns = this.#card.columns;
    const stretch = this.#stretch;
    for (let row = from; row < to; row++) if (isRead(this.#present, row)) stretch.rows++;
    if (columns?.memoryUsedBytes) addMemory(stretch.memory, columns.memoryUsedBytes, from, to);
    if (columns?.peakMemoryBytes) stretch.memory.raisePeak(highest(columns.peakMemoryBytes, from, to));
    this.#utilization.add(stretch.utilization, timeMs, columns?.utilizationPercent, from, to);
    this.#power.add(stretch.power, timeMs, columns?.powerWatts, from, to);
    this.#energy.add(stretch.counted, timeMs, columns?.energyJoules, from, to);
    this.throttling.add(columns?.clockReasons, from, to);
  }

  /** Null stands for a list that could not be read. A sum is NaN when a process in it has no memory figure. */
  addList(list: readonly CardProcess[] | null, heldBytes: readonly number[]): void {
    const stretch = this.#stretch;
    let listedBytes = list ? 0 : NaN;
    let jobBytes = listedBytes;
    let jobListed = false;
    for (let place = 0; place < heldBytes.length; place++) {
      const bytes = heldBytes[place] ?? NaN;
      listedBytes += bytes;
      if (!list?.[place]?.inJob) continue;
      jobBytes += bytes;
      jobListed = true;
    }
    stretch.jobMemory.add(jobBytes);
    stretch.listedMemory.add(listedBytes);
    if (list) stretch.readLists++;
    else stretch.failedLists++;
    if (!jobListed) return;
    if (Number.isNaN(jobBytes)) stretch.listsWithoutJobMemory++;
    else stretch.listsWithJobMemory++;
  }

  /** Nothing is known from the last row to the next. */
  interrupt(): void {
    this.#utilization.interrupt();
    this.#power.interrupt();
  }

  /** The card stopped answering, so what it holds is unknown until it is read again. */
  fail(): void {
    this.#stretch.memory.endBytes = NaN;
    this.#stretch.jobMemory.endBytes = NaN;
  }

  /** Ends the current stretch and returns it. `nextRow` is the first row after the edge, or -1. */
  cut(edgeMs: number, nextMs: number, nextRow: number): Tally {
    const { utilizationPercent, powerWatts, energyJoules } = this.#card.columns ?? {};
    const ended = this.#stretch;
    const next = new Tally();
    next.memory = new MemorySpan(ended.memory.endBytes);
    next.listedMemory = new MemorySpan(ended.listedMemory.endBytes);
    next.jobMemory = new MemorySpan(ended.jobMemory.endBytes);
    const nextUtilization = utilizationPercent?.[nextRow] ?? NaN;
    next.utilization = this.#utilization.cut(ended.utilization, edgeMs, nextMs, nextUtilization);
    next.power = this.#power.cut(ended.power, edgeMs, nextMs, powerWatts?.[nextRow] ?? NaN);
    this.#energy.cut(ended.counted, edgeMs, nextMs, energyJoules?.[nextRow] ?? NaN);
    this.#stretch = next;
    this.total.extend(ended);
    return ended;
  }
}

function isRead(columns: Float64Array[], row: number): boolean {
  for (const column of columns) if (!Number.isNaN(column[row])) return true;
  return false;
}

function addMemory(span: MemorySpan, column: Float64Array, from: number, to: number): void {
  const peakBytes = highest(column, from, to);
  if (Number.isNaN(peakBytes)) return;
  let first = from;
  while (!Number.isFinite(column[first])) first++;
  let last = to - 1;
  while (!Number.isFinite(column[last])) last--;
  span.add(column[first] ?? NaN);
  span.add(peakBytes);
  span.add(column[last] ?? NaN);
}
