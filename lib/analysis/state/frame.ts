import type { DeviceEvent } from '../../model/batch.js';

/**
 * Whatever arrived in one slot of `frameMs`. Slots are counted from the first timestamp, so frames do not
 * depend on how the data was cut into batches. An empty slot makes no frame: with samples 60 s apart, a frame
 * is one row. The object is overwritten by the next frame.
 */
export interface Frame {
  /** Counts from 0. */
  number: number;
  /** 0 in a frame of only lists, events or marks; every `Readings` is then empty. */
  rows: number;
  /** The time that the rows stand for: since the row before them, less gaps that all cards share. */
  spanMs: number;
  events: DeviceEvent[];
}
