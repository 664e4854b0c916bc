import type { Batch, BatchDevice } from '../../model/batch.js';
import { type DeviceInfo, deviceInfoOf, type ProcessSample, type Status } from '../../model/device.js';
import { type Maybe, type Metric, METRICS, toMaybe } from '../../model/metrics.js';
import { RecentPeak } from './recent-peak.js';

/** What is known of one card now. */
export class CardMetrics {
  info: DeviceInfo;
  status: Status;
  processes: ProcessSample[] | null = null;
  lastXid: Maybe = null;
  /** Null until there is one, since some drivers cannot report errors at all. */
  readonly errorCounts: Record<'xid' | 'ecc', Maybe> = { xid: null, ecc: null };
  readonly #peak: RecentPeak;
  readonly #latest = new Map<Metric, Maybe>();

  constructor(device: BatchDevice, peakWindowMs: number) {
    this.info = deviceInfoOf(device);
    this.status = device.status;
    this.#peak = new RecentPeak(peakWindowMs);
  }

  get recentPeakBytes(): Maybe {
    return this.#peak.value;
  }

  latest(metric: Metric): Maybe {
    return this.#latest.get(metric) ?? null;
  }

  push(device: BatchDevice, { timeMs, processes, events }: Batch): void {
    this.info = deviceInfoOf(device);
    this.status = device.status;
    const endMs = timeMs.at(-1);
    if (endMs !== undefined) {
      for (const metric of METRICS) this.#latest.set(metric, toMaybe(device[metric]?.at(-1)));
      this.#peak.add(endMs, device.peakMemoryBytes ?? []);
    }
    for (const { device: index, list } of processes) if (index === device.index) this.processes = list;
    for (const { device: index, kind, value } of events) {
      if (index !== device.index || (kind !== 'xid' && kind !== 'ecc')) continue;
      if (kind === 'xid') this.lastXid = Number(value);
      this.errorCounts[kind] = (this.errorCounts[kind] ?? 0) + (kind === 'xid' ? 1 : Number(value));
    }
    if (device.status === 'ok') return;
    this.#latest.clear();
    this.processes = null;
  }
}
