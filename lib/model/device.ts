import type { Maybe, Metric } from './metrics.js';

/** What makes a device one of a card's MIG instances. */
export interface MigInstance {
  /** The card's index. */
  parent: number;
  /** Instances with the same parent and GPU instance share their memory. */
  gpuInstanceId: Maybe;
  computeInstanceId: Maybe;
  /** Such as `1g.10gb`. */
  profile: string | null;
}

/** In the order of NVML's enum, after its first, which is none. */
export const RECOVERY_ACTIONS: readonly RecoveryAction[] = [
  'reset',
  'reboot',
  'drain-p2p',
  'drain-and-reset',
];

/** What the driver says must be done before a card can be relied on. */
export type RecoveryAction = 'reset' | 'reboot' | 'drain-p2p' | 'drain-and-reset';

/** What does not change about a card, or a MIG instance. */
export interface DeviceInfo {
  /** NVML's index, which need not be CUDA's. A MIG instance's is 1000 × (its card's + 1) + its own. */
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
  /** Only on a MIG instance. */
  mig?: MigInstance;
  /** Only on a card that is divided: the indices of its instances, which have its memory and its processes. */
  migInstances?: number[];
  /**
   * Only where the operating system manages the memory. With `system`, as on GB10, the total and the free
   * memory are the system's, and used memory is unknown. With `numa`, as on Grace Hopper, the card has its own.
   */
  unifiedMemory?: 'system' | 'numa';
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
  /** Only on Windows: what the card reaches in system memory, whether spilled there or pinned on purpose. */
  spilledBytes?: number;
}

/** One card at one moment. */
export interface DeviceSnapshot extends DeviceInfo, Record<Metric, Maybe> {
  status: Status;
  /** Only while one is needed. */
  recoveryAction?: RecoveryAction;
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

export const DEVICE_FACTS: readonly (keyof DeviceInfo)[] = [
  ...(Object.keys(unknownDevice(0)) as (keyof DeviceInfo)[]),
  'mig',
  'migInstances',
  'unifiedMemory',
];
