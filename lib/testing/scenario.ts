import type { RecoveryAction } from '../model/device.js';
import type { CallGroup, Calls, NvmlFunction } from './calls.js';
import type { Signal } from './signal.js';

/** A machine to simulate. Every field has a default: `{}` is one idle card on a recent driver. */
export interface Scenario {
  /** The cards, or how many default ones. Up to 64. Default 1. */
  cards?: number | readonly CardScenario[];
  driver?: DriverScenario;
  /** Processes that use no card, such as a launcher or a data loader. */
  hostProcesses?: readonly HostProcessScenario[];
  /** Puts the caller in a container. `true` behaves as the driver's version does. */
  container?: boolean | ContainerBehavior;
  /** Default `'real'`: the periods of each card's architecture. With `'instant'`, a change shows at once. */
  sensors?: 'real' | 'instant' | SensorTiming;
  /** Microseconds that calls take. Default: none. `'published'` has figures reported from real cards. */
  callCostsUs?: 'published' | CallCosts;
  faults?: readonly Fault[];
}

/** Costs by group or function. A function's own entry outranks its group's. */
export type CallCosts = Partial<Record<CallGroup | NvmlFunction, number>>;

/** Anything but `'ok'` makes initialisation fail. */
export type DriverState = 'ok' | 'not-loaded' | 'mismatch' | 'no-permission';

/** The driver and its library. */
export interface DriverScenario {
  /** Decides which symbols exist, and their quirks. Default `'580.82.07'`. */
  version?: string;
  /** Default `'ok'`. */
  state?: DriverState;
  /** Symbols that the library lacks, besides those that are newer than its version. */
  missing?: Calls;
  /** As on Windows and WSL: processes are listed with no memory figure, and there are no events. */
  wddm?: boolean;
  /** As on Windows: the system's counters give each process's memory. It makes `wddm` the default. */
  windowsCounters?: boolean;
}

/**
 * What process lists show inside a container.
 * - `'host-pids'`: every process, under its PID on the host (drivers before 535.113).
 * - `'no-memory'`: our own processes, each with 0 bytes (535.113 to 560).
 * - `'no-processes'`: an empty list, which those drivers also give.
 * - `'host-utilization'`: our own processes; only utilisation samples carry host PIDs (565).
 * - `'own-pids'`: our own processes, and all is right (from 570).
 */
export type ContainerBehavior = 'host-pids' | 'no-processes' | 'no-memory' | 'host-utilization' | 'own-pids';

/** Overrides for sensor timing, each up to 5000. Zero means always fresh, or not averaged. */
export interface SensorTiming {
  /** Both the refresh period and the window of utilisation. */
  utilizationMs?: number;
  powerRefreshMs?: number;
  averagePowerWindowMs?: number;
  instantPowerWindowMs?: number;
  energyRefreshMs?: number;
  /** For clocks, their reasons, temperature, link width and ECC counts. */
  statusRefreshMs?: number;
}

/** A card's generation. */
export type Architecture = 'pascal' | 'volta' | 'turing' | 'ampere' | 'ada' | 'hopper' | 'blackwell';

/** With `'no-handle'`, looking the card up fails with an unknown error. */
export type CardStatus = 'ok' | 'lost' | 'forbidden' | 'no-handle';

/** What can change about a card. Values are not held to their ranges, so that impossible ones can be tested. */
export interface CardReadings {
  /** Memory in use by no listed process. Used memory is this plus the processes'. Default 0. */
  baseMemoryBytes?: Signal;
  /** Default: the sum over the card's processes, up to 100. */
  utilizationPercent?: Signal;
  /** Default 0. */
  memoryBusyPercent?: Signal;
  /** The energy counter integrates it. Default 60. */
  powerWatts?: Signal;
  /** Default 300. */
  powerLimitWatts?: Signal;
  /** Default 40. */
  temperatureCelsius?: Signal;
  /** Default: `maxSmClockMhz`. */
  smClockMhz?: Signal;
  /** Default: `maxMemoryClockMhz`. */
  memoryClockMhz?: Signal;
  /** A mask of `CLOCK_REASONS`; vary it with spikes or a curve in steps. Default 0. */
  clockReasons?: Signal;
  /** Default: `maxLinkWidth`. */
  linkWidth?: Signal;
  /** The running count. Default 0. */
  uncorrectedEccErrors?: Signal;
  /** Default `'ok'`. */
  status?: CardStatus;
  /** What the driver says must be done, from version 565, until the card is reset. Default `'none'`. */
  recoveryAction?: RecoveryAction | 'none';
}

/** One card. */
export interface CardScenario extends CardReadings {
  /** Bytes need not be valid UTF-8. Default `'Simulated GPU'`. */
  name?: string | Uint8Array;
  /** Default: made from the index. */
  uuid?: string;
  /** Decides the power sensor's timing. Pascal has no energy counter. Default `'ampere'`. */
  architecture?: Architecture;
  /** Default 24 GiB. */
  memoryTotalBytes?: number;
  /** What the driver keeps for itself, from version 510. Default: 1/64 of the total. */
  memoryReservedBytes?: number;
  /** Default 1800. */
  maxSmClockMhz?: number;
  /** Default 9000. */
  maxMemoryClockMhz?: number;
  /** Default 16. */
  maxLinkWidth?: number;
  /** `'system'` is as on GB10, where `memoryTotalBytes` is the system's, and `'numa'` as on Grace Hopper. Both give a link width of 1. */
  unifiedMemory?: 'system' | 'numa';
  /** The share of the true energy that the counter gains. Default 100. */
  energyCounterPercent?: number;
  /** Calls that answer "not supported". */
  unsupported?: Calls;
  /** In MIG mode a card reports no utilisation. `true` is that mode with no instances. */
  mig?: boolean | MigScenario;
  processes?: readonly ProcessScenario[];
  /** Xid errors to raise, timed from the machine's start. */
  xids?: readonly { atMs: number; code: number }[];
}

/** A card that is divided. Its instances count towards a machine's 64 cards. */
export interface MigScenario {
  /** Up to 7. Null leaves a slot empty. */
  instances: readonly (InstanceScenario | null)[];
  /** Without privilege, the card itself refuses to give its memory and processes. Default false. */
  privileged?: boolean;
}

/** One MIG instance. */
export interface InstanceScenario extends Pick<CardScenario, 'uuid' | 'baseMemoryBytes' | 'processes'> {
  /** Default: a seventh of the card's. */
  memoryTotalBytes?: number;
  /** Default: its slot plus 1. */
  gpuInstanceId?: number;
}

/** What can change about any process. */
export interface HostProcessReadings {
  /** Bytes need not be valid UTF-8. Default `'python'`. */
  name?: string | Uint8Array;
  /** Default 0: none that is known. */
  parentPid?: number;
  /** 100 is one busy core. Default 0. */
  cpuPercent?: Signal;
}

/** A process, apart from its use of a card. */
export interface HostProcessScenario extends HostProcessReadings {
  /**
   * Default: one that no real Linux process can have. Entries that share a PID while they run are one process
   * on several cards, described by the first; otherwise the PID has been reused.
   */
  pid?: number;
  /** When it starts, from now. Its signals count from then. Default 0. */
  startMs?: number;
  /** When it exits, from now. Default: never. */
  endMs?: number;
  /** `pid` is a real process, so its name, parent and CPU use come from the operating system. */
  real?: boolean;
  /** In a container: its PID on the host. Default: `pid` plus 10,000,000. */
  hostPid?: number;
  /** In a container: it runs outside, and `pid` is its PID on the host. */
  outside?: boolean;
}

/** What can change about a process on a card. */
export interface ProcessReadings extends HostProcessReadings {
  /** Default 0. */
  memoryBytes?: Signal;
  /** With `windowsCounters`: what it has in system memory. Default 0. */
  spilledBytes?: Signal;
  /** With `windowsCounters`: what they add to its memory that is not there. Default 0. */
  counterErrorBytes?: Signal;
  /** Default 0. */
  utilizationPercent?: Signal;
}

/** Which of NVML's lists a process is on. */
export type ProcessKind = 'compute' | 'graphics' | 'mps' | 'compute-and-graphics';

/** A process on a card. */
export interface ProcessScenario extends HostProcessScenario, ProcessReadings {
  /** Default `'compute'`. */
  kind?: ProcessKind;
}

/** NVML's error codes, by name. */
export type NvmlError =
  | 'uninitialized'
  | 'invalid-argument'
  | 'not-supported'
  | 'no-permission'
  | 'not-found'
  | 'insufficient-size'
  | 'driver-not-loaded'
  | 'timeout'
  | 'gpu-lost'
  | 'reset-required'
  | 'blocked-by-os'
  | 'version-mismatch'
  | 'wrong-struct-version'
  | 'deprecated'
  | 'unknown';

/** Which calls a fault strikes, and when. */
export interface FaultScope {
  /** Default: all. */
  calls?: Calls;
  /** A card's index. Default: every card, and calls that concern none. */
  device?: number;
  /** From now. Default 0. */
  startMs?: number;
  /** From now. Default: until it is cleared. */
  endMs?: number;
  /** Strikes only this many calls. */
  times?: number;
}

/** Calls return an error. */
export interface FailFault extends FaultScope {
  effect: 'fail';
  /** A name or NVML's number. Default `'unknown'`. */
  error?: NvmlError | number;
}

/** Calls do not return until the fault ends or is cleared; then they answer as usual. */
export interface HangFault extends FaultScope {
  effect: 'hang';
  /** A stuck call keeps the driver's lock, so every other call waits too. */
  blocksDriver?: boolean;
}

/** Calls take longer, without holding the driver's lock. */
export interface DelayFault extends FaultScope {
  effect: 'delay';
  delayMs: number;
}

/** A process list has outgrown the caller's buffer, and outgrows the size that the refusal names. */
export interface GrowListFault extends FaultScope {
  effect: 'grow-list';
}

/** Calls succeed, with every byte of the answer 0xDE: out of range as a number, and invalid as text. */
export interface NonsenseFault extends FaultScope {
  effect: 'nonsense';
}

/** Calls fail, stall or return nonsense at random. The seed fixes the fate of a card's nth call of a function. */
export interface ChaosFault extends FaultScope {
  effect: 'chaos';
  seed: number;
  /** Default 1. */
  failPercent?: number;
  /** Default 1. */
  stallPercent?: number;
  /** Default 1. */
  nonsensePercent?: number;
  /** The longest stall. Default 20. */
  stallMs?: number;
}

/** Something wrong with the driver. */
export type Fault = FailFault | HangFault | DelayFault | GrowListFault | NonsenseFault | ChaosFault;
