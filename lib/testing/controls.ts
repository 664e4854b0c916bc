import type { Monitor } from '../profiler/monitor.js';
import type { OpenOptions } from '../profiler/open.js';
import type { Calls } from './calls.js';
import type {
  CardReadings,
  DriverState,
  Fault,
  HostProcessReadings,
  HostProcessScenario,
  ProcessReadings,
  ProcessScenario,
} from './scenario.js';

/** A simulated machine. Each control takes effect before it returns, in every thread and process. */
export interface Machine extends AsyncDisposable {
  /** The path of this machine's own NVML library. */
  readonly library: string;
  /** Add these to a child's environment, and gpuscope there uses this machine. */
  readonly env: { GPUSCOPE_NVML: string };
  readonly cards: readonly SimulatedCard[];
  /** The scenario's faults, in its order. */
  readonly faults: readonly InjectedFault[];
  /** The Unix time from which the scenario's times count. */
  readonly startMs: number;
  /** Time since then. */
  readonly elapsedMs: number;

  /** Opens a monitor on this machine. */
  open(options?: Omit<OpenOptions, 'library'>): Promise<Monitor>;
  /** Throws when there is no such card. */
  card(index: number): SimulatedCard;
  /** Starts a process that uses no card. */
  startProcess(process?: HostProcessScenario): SimulatedHostProcess;
  /** Decides how initialisation goes from now on. */
  setDriverState(state: DriverState): void;
  /** Until a process has shut NVML down and initialised it again, its calls answer "uninitialised". */
  reloadDriver(): void;
  inject(fault: Fault): InjectedFault;
  /** Makes the controls that `change` uses take effect at one instant. Faster, too, for many. */
  atomically<Result>(change: () => Result): Result;

  /** How many calls have begun, in any process. Default: of every function, on every card. */
  callCount(filter?: { calls?: Calls; device?: number }): number;
  activity(): DriverActivity;
  /** Sets call counts and activity back to nothing. */
  resetActivity(): void;

  /** Closes the machine's monitors, releases hung calls and removes its files. */
  close(): Promise<void>;
}

/** One card of a machine, or one of its MIG instances. */
export interface SimulatedCard {
  /** As gpuscope gives it. */
  readonly index: number;
  readonly uuid: string;
  readonly instances: readonly SimulatedCard[];
  /** Those that run now or are yet to start. Real processes that only `allocate` are not here. */
  readonly processes: readonly SimulatedProcess[];
  /** Replaces the given readings. Their shapes count from now. */
  set(readings: CardReadings): void;
  startProcess(process?: ProcessScenario): SimulatedProcess;
  /** Throws when no such process is on the card. */
  process(pid: number): SimulatedProcess;
  /** Takes memory for the calling process. Throws `TOO_LARGE` when the card has no room. */
  allocate(bytes: number): Allocation;
  raiseXid(code: number): void;
  /** Cures its status and its recovery action. Handles from before, its instances' too, answer "lost" for good. */
  reset(): void;
}

/** An invented process. */
export interface SimulatedHostProcess {
  readonly pid: number;
  /** Replaces the given readings. Their shapes count from now. */
  set(readings: HostProcessReadings): void;
  /** Ends the process, on every card. */
  exit(): void;
}

/** An invented process on one card. */
export interface SimulatedProcess extends SimulatedHostProcess {
  set(readings: ProcessReadings): void;
}

/** Memory that a real process holds on a simulated card, until it is freed or the process dies. */
export interface Allocation {
  readonly bytes: number;
  /** Freeing twice does nothing. */
  free(): void;
}

/** A fault in force. */
export interface InjectedFault {
  /** How many calls it has struck. A hung call counts as soon as it is stuck. */
  readonly hits: number;
  /** Ends the fault, and lets hung calls return. */
  clear(): void;
}

/** What callers have done to the driver. */
export interface DriverActivity {
  /** How long process lists have held the driver-wide lock: the sum of their costs. */
  lockHeldMs: number;
  /** The first 4,096 threads that made a call. On Linux a main thread's id is its PID. */
  callers: { pid: number; threadId: number }[];
  /** How often a process shut NVML down with a call in flight, which crashes a real one. */
  shutdownsUnderCalls: number;
  /** What chaos has injected. */
  chaos: { failures: number; stalls: number; nonsense: number };
}
