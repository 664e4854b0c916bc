import { NOT_IN_LOG, type BatchDevice } from '../../../model/batch.js';
import { unknownDevice, type DeviceInfo, type ProcessSample, type Status } from '../../../model/device.js';
import { METRICS } from '../../../model/metrics.js';
import { SLOT, type Row } from './row.js';

/** One card of a log: what is known about it, and its readings that are not yet in a batch. */
export class CardSeries {
  readonly info: DeviceInfo;
  status: Status = 'ok';
  /** The number of the last sample in which it had a row. */
  lastSample = -1;
  /** The number of the last sample for which its process list was given. */
  listedSample = -1;
  /** Its processes in the sample being read, by PID. */
  readonly processes = new Map<number, ProcessSample>();
  readonly #columns: (Float64Array | undefined)[] = METRICS.map(() => undefined);

  constructor(index: number) {
    this.info = unknownDevice(index);
  }

  /** Takes a row's facts, and its readings for the `at`th sample that is held. */
  write(at: number, row: Row): void {
    const { values, labels } = row;
    for (let slot = 0; slot < METRICS.length; slot++) {
      const value = values[slot] ?? NaN;
      if (!Number.isNaN(value)) this.set(at, slot, value);
    }
    const { info } = this;
    info.name ??= labels.name ?? null;
    info.uuid ??= labels.uuid ?? null;
    info.pciBusId ??= labels.pciBusId ?? null;
    info.driverVersion ??= labels.driverVersion ?? null;
    info.powerSource ??= row.powerSource;
    info.memoryTotalBytes ??= values[SLOT.memoryTotalBytes] || null;
    info.maxSmClockMhz ??= values[SLOT.maxSmClockMhz] || null;
    info.maxLinkWidth ??= values[SLOT.maxLinkWidth] || null;
  }

  set(at: number, slot: number, value: number): void {
    let column = this.#columns[slot];
    if (!column || at >= column.length) {
      const grown = new Float64Array(Math.max(64, Math.ceil(at * 1.5))).fill(NaN);
      if (column) grown.set(column);
      column = this.#columns[slot] = grown;
    }
    column[at] = value;
  }

  /** Hands over the oldest `count` samples. */
  take(count: number, status: Status): BatchDevice {
    const device: BatchDevice = { ...this.info, status, unavailable: {}, readEveryMs: {} };
    METRICS.forEach((metric, slot) => {
      const column = this.#columns[slot];
      if (!column) {
        device.unavailable[metric] = NOT_IN_LOG;
        return;
      }
      const held = Math.min(count, column.length);
      const taken = new Float64Array(count).fill(NaN, held);
      taken.set(column.subarray(0, held));
      device[metric] = taken;
      column.copyWithin(0, held).fill(NaN, column.length - held);
    });
    return device;
  }
}
