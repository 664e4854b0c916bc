import type { Maybe, Metric } from './metrics.js';

/** What does not change about a card. */
export interface DeviceInfo {
  /** NVML's index, which need not be CUDA's. */
  index: number;
  uuid: string | null;
  name: string | null;
  pciBusId: string | null;
  driverVersion: string | null;
  /** The ordinal that the job sees; null when hidden or ambiguous. */
  cudaIndex: Maybe;
  memoryTotalBytes: Maybe;
  maxSmClockMhz: Maybe;
  maxLinkWidth: Maybe;
  /** Whether `powerWatts` is the sensor's latest reading or its average over about a second. */
  powerSource: 'instant' | 'average' | null;
}

/** In the order of the addon's enum. */
export const STATUSES: readonly Status[] = ['ok', 'stalled', 'lost', 'forbidden', 'error'];

/** A card's health. A failed card stays in every list, with null values. */
export type Status = 'ok' | 'stalled' | 'lost' | 'forbidden' | 'error';

/** One process on one card. `pid` and `startMs` together identify it, since PIDs are reused. */
export interface ProcessSample {
  pid: number;
  name: string | null;
  parentPid: Maybe;
  startMs: Maybe;
  memoryBytes: Maybe;
  utilizationPercent: Maybe;
  /** 100 is one busy core. */
  cpuPercent: Maybe;
}

/** One card at one moment. */
export interface DeviceSnapshot extends DeviceInfo, Record<Metric, Maybe> {
  status: Status;
  processes: ProcessSample[] | null;
  /** When `processes` was read. */
  processesTimeMs: Maybe;
  /** Why a field is null, by field name. */
  unavailable: Record<string, string>;
}

/** Every card at one moment. */
export interface Snapshot {
  /** Unix time, advancing monotonically. */
  timeMs: number;
  simulated: boolean;
  devices: DeviceSnapshot[];
}

/** A card of which nothing is known but its index. */
export function unknownDevice(index: number): DeviceInfo {
  return {
    index,
    uuid: null,
    name: null,
    pciBusId: null,
    driverVersion: null,
    cudaIndex: null,
    memoryTotalBytes: null,
    maxSmClockMhz: null,
    maxLinkWidth: null,
    powerSource: null,
  };
}

export const DEVICE_FACTS = Object.keys(unknownDevice(0)) as (keyof DeviceInfo)[];
