import type { DeviceInfo } from '../../model/device.js';
import { METRICS } from '../../model/metrics.js';
import { EnergyCounter } from '../series/energy-counter.js';
import { Integrator } from '../series/integral.js';
import { highest, MemorySpan } from '../series/memory-span.js';
import type { Card } from '../state/card.js';
import type { Job } from '../state/job.js';
import type { EnergySensors } from './energy.js';
import { type Holdings, JobMemory } from './job-memory.js';
import { AVERAGING_MS, SENSOR_REFRESH_MS, Tally } from './tally.js';
import { ThrottleCount } from './throttle-count.js';

/** Sums one card's readings into a `Tally` for each stretch between two phase edges. */
export class CardMeter {
  readonly info: DeviceInfo;
  /** Every stretch that has been cut off so far. */
  readonly total = new Tally();
  readonly job: JobMemory;
  readonly throttling = new ThrottleCount();
  energyEveryMs = SENSOR_REFRESH_MS;
  powerEveryMs = SENSOR_REFRESH_MS;
  #limitWatts = NaN;
  #lastMs: number | undefined;
  readonly #card: Card;
  #present: Float64Array[] = [];
  #stretch = new Tally();
  readonly #utilization = new Integrator();
  readonly #power = new Integrator();
  readonly #energy = new EnergyCounter();

  constructor(card: Card, job: Job) {
    this.job = new JobMemory(job);
    this.#card = card;
    this.info = card.info;
    this.beginBatch();
  }

  get sensors(): EnergySensors {
    const powerLagMs = this.info.powerSource === 'instant' ? 0 : AVERAGING_MS / 2;
    return { energyEveryMs: this.energyEveryMs, powerLagMs, limitWatts: this.#limitWatts };
  }

  beginBatch(): void {
    const { columns } = this.#card;
    this.#present = METRICS.map((metric) => columns?.[metric]).filter((column) => column !== undefined);
    if (!columns) return;
    const limitWatts = columns.powerLimitWatts?.at(-1) ?? NaN;
    if (limitWatts > (this.#limitWatts || 0)) this.#limitWatts = limitWatts;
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
    this.#energy.add(stretch.counted, timeMs, columns?.energyJoules, from, to, this.energyEveryMs);
    const lastMs = timeMs[to - 1] ?? NaN;
    stretch.spanMs += lastMs - (this.#lastMs ?? timeMs[from] ?? NaN) || 0;
    this.#lastMs = lastMs;
    this.throttling.add(columns?.clockReasons, from, to);
  }

  /** Returns whether the list is of its time. */
  addList(holdings: Holdings): boolean {
    return this.job.addList(this.#stretch, holdings);
  }

  /** Nothing is known from the last row to the next. */
  interrupt(): void {
    this.#utilization.interrupt();
    this.#power.interrupt();
    this.#lastMs = undefined;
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
    this.job.cut(ended, edgeMs);
    const next = new Tally();
    next.memory = new MemorySpan(ended.memory.endBytes);
    next.listedMemory = new MemorySpan(ended.listedMemory.endBytes);
    next.jobMemory = new MemorySpan(ended.jobMemory.endBytes);
    const nextUtilization = utilizationPercent?.[nextRow] ?? NaN;
    next.utilization = this.#utilization.cut(ended.utilization, edgeMs, nextMs, nextUtilization);
    next.power = this.#power.cut(ended.power, edgeMs, nextMs, powerWatts?.[nextRow] ?? NaN);
    this.#energy.cut(ended.counted, edgeMs, nextMs, energyJoules?.[nextRow] ?? NaN);
    if (this.#lastMs !== undefined) {
      ended.spanMs += Math.max(0, edgeMs - this.#lastMs);
      this.#lastMs = Math.max(this.#lastMs, edgeMs);
    }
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
