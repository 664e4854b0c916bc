// What crosses to and from native/addon. Lists here are in the order of the C++ enums that they name.
import type { Mark, SkippedList } from '../model/batch.js';
import type { Maybe } from '../model/metrics.js';

export const EVENT_KINDS = ['status', 'xid', 'ecc', 'gap'] as const;
export const POWER_SOURCES = [null, 'instant', 'average'] as const;
export const UNIFIED_MEMORY = [undefined, 'system', 'numa'] as const;
export const QUERIES = [
  'memory',
  'utilization',
  'power',
  'power limit',
  'energy',
  'temperature',
  'SM clock',
  'memory clock',
  'clock reasons',
  'link width',
  'ECC errors',
  'Xid errors',
  'recovery action',
  'process list',
] as const;

export interface RawCard {
  index: number;
  instances: number[];
  gpuInstanceId: Maybe;
  computeInstanceId: Maybe;
  unifiedMemory: number;
  recoveryAction: number;
  /** NOT_READ for a card that has not been opened. */
  handleCode: number;
  name: string;
  uuid: string;
  pciBusId: string;
  maxSmClockMhz: Maybe;
  maxLinkWidth: Maybe;
  memoryTotalBytes: Maybe;
  memoryFromV1: boolean;
  listsFromV3: boolean;
  slowMemoryMs: Maybe;
  powerSource: number;
  status: number;
  /** By position in METRICS, like `lastFailures`. */
  codes: number[];
  lastFailures: number[];
}

export interface RawState {
  /** Every card, by index, and then the instances that have been opened. */
  cards: RawCard[];
  readEveryMs: number[];
}

export interface RawOpening {
  code: number;
  loadErrors: string[];
  /** The libraries that loaded before this one, but could not start. */
  skippedPaths: string[];
  path: string;
  driverVersion: string;
  simulated: boolean;
  inContainer: boolean;
  hasDeviceFiles: boolean;
  /** The answer to `locate`, once it has come. */
  located: Maybe[];
  state: RawState;
}

export interface RawIdentity {
  id: number;
  pid: number;
  present: boolean;
  name: string;
  startMs: Maybe;
  ancestors: number[];
  holdsGpu: boolean | null;
  jobTag: string;
}

/** `state` and `identities` come only when the connection has not been sent them, so decode each at once. */
export interface RawDelivery {
  /** The time column, then each card's metrics. */
  columns: Float64Array;
  state?: RawState;
  /** For each list: time, read time, card, code, count, unlisted bytes; then count times: identity, parent, memory, utilisation, CPU, spill. */
  lists?: Float64Array;
  identities?: RawIdentity[];
  forgetIdentities?: true;
  skippedLists?: SkippedList[];
  events?: { timeMs: number; device: Maybe; kind: number; value: number }[];
  marks?: RawMark[];
  losses?: { rows: number; firstRowMs: number; lists: number; events: number; marks: number };
}

/** StreamConfig in native/sampler/stream.h. */
export interface RawStreamConfig {
  intervalMs: number;
  metricMask: number;
  processes: boolean;
  faults: boolean;
  latestOnly: boolean;
  processIntervalMs?: number;
  processBudgetPercent?: number;
  listSpacingMs?: number;
  sensorSpacingMs?: number;
  bufferTicks?: number;
  exactStart?: boolean;
  deliverEveryMs?: number;
  patienceMs?: number;
  channel?: number;
}

/** The sampler carries any kind. An `allocation` has a tracker's record for its name, as JSON. */
export type RawMark = Omit<Mark, 'kind'> & {
  kind: Mark['kind'] | 'allocation' | 'start';
  /** Which of the profiles that share a channel it belongs to. Streams on no channel are not told. */
  scope?: number;
};

export type UnstampedMark = Omit<RawMark, 'timeMs'>;

export interface NativeConnection {
  samplerId(): number | string;
  opening(): RawOpening | undefined;
  /** Opens these devices, and samples no others. Returns a ticket. */
  select(indices: number[]): number;
  /** Looks for the card of each UUID. */
  locate(uuids: string[]): void;
  /** Without a config, the stream has one row, with every field read afresh. */
  subscribe(config?: RawStreamConfig): number;
  take(streamId: number, atOnce: boolean): RawDelivery | undefined;
  unsubscribe(streamId: number): RawDelivery | undefined;
  setJobPids(streamId: number, pids: number[]): void;
  readJobTags(): void;
  mark(channel: number, mark: UnstampedMark): void;
  markEdge(channel: number, marks: UnstampedMark[]): number;
  refresh(streamId: number): number;
  finishedTicket(): number;
  records(): { code: number; costMs: number }[][];
  keepAlive(alive: boolean): void;
  close(): void;
  responsiveThreads(): number;
}

export interface Addon {
  Connection: {
    /** A library's path, or '' for the system's, opens a sampler; a sampler's id joins it. */
    new (target: string | number, onWake: () => void): NativeConnection;
    nowMs(): number;
  };
}
