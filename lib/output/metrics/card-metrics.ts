import type { Batch, BatchDevice } from '../../model/batch.js';
import type { ProcessSample } from '../../model/device.js';
import { type Maybe, type Metric, toMaybe } from '../../model/metrics.js';
import { RecentPeak } from './recent-peak.js';

/** What is known of one card now. */
export class CardMetrics {
  /** Its part of the latest batch. */
  info: BatchDevice;
  processes: ProcessSample[] | null = null;
  lastXid: Maybe = null;
  /** Null until there is one, since some drivers cannot report errors at all. */
  readonly errorCounts: Record<'xid' | 'ecc', Maybe> = { xid: null, ecc: null };
  readonly peak: RecentPeak;
  /** Its part of the latest batch that had rows, unless it has failed since. */
  #columns: BatchDevice | undefined;

  constructor(device: BatchDevice, peakWindowMs: number) {
    this.info = device;
    this.peak = new RecentPeak(peakWindowMs);
  }

  latest(metric: Metric): Maybe {
    return toMaybe(this.#columns?.[metric]?.at(-1));
  }

  push(device: BatchDevice, { timeMs, processes, events }: Batch): void {
    this.info = device;
    const endMs = timeMs.at(-1);
    if (endMs !== undefined) {
      this.#columns = device;
      this.peak.add(endMs, device.peakMemoryBytes ?? []);
    }
    for (const { device: index, list } of processes) if (index === device.index) this.processes = list;
    for (const { device: index, kind, value } of events) {
      if (index !== device.index || (kind !== 'xid' && kind !== 'ecc')) continue;
      if (kind === 'xid') this.lastXid = Number(value);
      this.errorCounts[kind] = (this.errorCounts[kind] ?? 0) + (kind === 'xid' ? 1 : Number(value));
    }
    if (device.status === 'ok') return;
    this.#columns = undefined;
    this.processes = null;
  }
}
