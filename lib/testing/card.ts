import { GpuscopeError } from '../model/errors.js';
import { checkOptions, checkValue } from '../model/options.js';
import { allocateThrough } from './allocate.js';
import { functionsOf } from './calls.js';
import type { Allocation, SimulatedCard, SimulatedProcess } from './controls.js';
import type { Driver } from './driver.js';
import type { Encoder } from './encoder.js';
import { CardProcess, type HostProcessTable } from './processes.js';
import type { Publisher } from './publisher.js';
import type {
  CardReadings,
  CardScenario,
  CardStatus,
  FailFault,
  ProcessScenario,
  Scenario,
} from './scenario.js';
import { anXidCode, aProcess, CARD_READINGS, DEFAULT_TOTAL_BYTES } from './scenario-rules.js';
import { ARCHITECTURES, lookBackMsOf, sensorTimingOf } from './sensors.js';
import { SignalHistory } from './signal-history.js';

type SignalName = Exclude<keyof CardReadings, 'status'>;

// Long enough that a listener blocked by an injected hang still receives it.
const XID_KEPT_MS = 600_000;

const FAULT_OF_STATUS: Record<Exclude<CardStatus, 'ok'>, FailFault> = {
  lost: { effect: 'fail', error: 'gpu-lost' },
  forbidden: { effect: 'fail', error: 'no-permission' },
  'no-handle': { effect: 'fail', error: 'unknown', calls: 'handle' },
};

/** What a card shares with the rest of its machine. */
export interface CardContext {
  publisher: Publisher;
  processTable: HostProcessTable;
  driver: Driver;
  sensors: Scenario['sensors'];
}

export class Card implements SimulatedCard {
  readonly index: number;
  readonly uuid: string;
  readonly #context: CardContext;
  readonly #encodeFacts: (out: Encoder) => void;
  readonly #unsupported: FailFault;
  readonly #lookBackMs: number;
  readonly #histories: [SignalName, SignalHistory][];
  #status: CardStatus;
  #utilizationFollowsProcesses: boolean;
  #processes: CardProcess[];
  #xids: { id: number; atMs: number; code: number }[];
  #xidCount = 0;

  constructor(context: CardContext, index: number, scenario: CardScenario) {
    const { driver, publisher, processTable } = context;
    const {
      name = 'Simulated GPU',
      architecture = 'ampere',
      memoryTotalBytes = DEFAULT_TOTAL_BYTES,
      memoryReservedBytes = Math.floor(memoryTotalBytes / 64),
      maxSmClockMhz = 1800,
      maxMemoryClockMhz = 9000,
      maxLinkWidth = 16,
    } = scenario;
    this.#context = context;
    this.index = index;
    this.uuid = scenario.uuid ?? `GPU-${(0x51000000 + index).toString(16)}-0000-4000-8000-000000000000`;
    this.#status = scenario.status ?? 'ok';
    this.#utilizationFollowsProcesses = scenario.utilizationPercent === undefined;

    const unsupported = functionsOf([
      ...functionsOf(scenario.unsupported ?? []),
      ...(scenario.mig ? (['utilization', 'process-utilization'] as const) : []),
      ...(architecture === 'pascal' ? (['energy'] as const) : []),
    ]);
    // nvmlDeviceGetFieldValues itself succeeds, and reports each field as unsupported.
    const hasPowerFields = driver.hasPowerFields && !unsupported.includes('nvmlDeviceGetFieldValues');
    const calls = unsupported.filter((call) => call !== 'nvmlDeviceGetFieldValues');
    this.#unsupported = { effect: 'fail', error: 'not-supported', device: index, calls };

    const timing = sensorTimingOf(architecture, driver, context.sensors);
    this.#lookBackMs = lookBackMsOf(timing);
    this.#encodeFacts = (out) => {
      out.text(name).text(this.uuid);
      out.put(ARCHITECTURES[architecture][0]);
      out.put(memoryTotalBytes, driver.reservesMemory ? memoryReservedBytes : 0);
      out.put(maxSmClockMhz, maxMemoryClockMhz, maxLinkWidth);
      out.put(hasPowerFields, this.#utilizationFollowsProcesses);
      out.put(timing.utilizationMs, timing.utilizationMs);
      out.put(timing.powerRefreshMs, timing.averagePowerWindowMs);
      out.put(timing.powerRefreshMs, timing.instantPowerWindowMs);
      out.put(timing.energyRefreshMs, 0, timing.statusRefreshMs, 0);
    };

    // In the order of Card in native/simulator/world.h.
    const defaults: Record<SignalName, number> = {
      baseMemoryBytes: 0,
      utilizationPercent: 0,
      memoryBusyPercent: 0,
      powerWatts: 60,
      powerLimitWatts: 300,
      temperatureCelsius: 40,
      smClockMhz: maxSmClockMhz,
      memoryClockMhz: maxMemoryClockMhz,
      clockReasons: 0,
      linkWidth: maxLinkWidth,
      uncorrectedEccErrors: 0,
    };
    this.#histories = (Object.keys(defaults) as SignalName[]).map((quantity) => {
      const lookBackMs = quantity === 'baseMemoryBytes' ? 0 : this.#lookBackMs;
      return [
        quantity,
        new SignalHistory(publisher.client, scenario[quantity] ?? defaults[quantity], 0, lookBackMs),
      ];
    });
    this.#processes = (scenario.processes ?? []).map(
      (process) => new CardProcess(processTable, process, 0, this.#lookBackMs),
    );
    this.#xids = (scenario.xids ?? []).map(({ atMs, code }) => ({ id: ++this.#xidCount, atMs, code }));
  }

  get processes(): SimulatedProcess[] {
    return this.#processesLeft(this.#context.publisher.elapsedMs);
  }

  process(pid: number): SimulatedProcess {
    const found = this.processes.find((process) => process.pid === pid);
    if (found) return found;
    throw new GpuscopeError('BAD_OPTION', `Card ${this.index} has no process ${pid}. See its \`processes\`.`);
  }

  set(readings: CardReadings): void {
    checkOptions('card.set', readings, CARD_READINGS);
    this.#context.publisher.change((nowMs) => {
      for (const [quantity, history] of this.#histories) history.set(readings[quantity], nowMs);
      this.#status = readings.status ?? this.#status;
      if (readings.utilizationPercent !== undefined) this.#utilizationFollowsProcesses = false;
    });
  }

  startProcess(scenario: ProcessScenario = {}): SimulatedProcess {
    checkValue('startProcess', scenario, aProcess);
    return this.#context.publisher.change((nowMs) => {
      const started = new CardProcess(this.#context.processTable, scenario, nowMs, this.#lookBackMs);
      this.#processes.push(started);
      return started;
    });
  }

  allocate(bytes: number): Allocation {
    return allocateThrough(this.#context.publisher.client, this.index, bytes);
  }

  raiseXid(code: number): void {
    checkValue('The code of an Xid error', code, anXidCode);
    this.#context.publisher.change((atMs) => this.#xids.push({ id: ++this.#xidCount, atMs, code }));
  }

  /** The errors that follow from the card's state. */
  stateFaults(): FailFault[] {
    if (this.#status === 'ok') return [this.#unsupported];
    return [{ ...FAULT_OF_STATUS[this.#status], device: this.index }, this.#unsupported];
  }

  /** Also drops processes that have exited, and old Xids. */
  encode(out: Encoder, nowMs: number): void {
    this.#processes = this.#processesLeft(nowMs);
    this.#xids = this.#xids.filter((xid) => xid.atMs > nowMs - XID_KEPT_MS);
    this.#encodeFacts(out);
    for (const [, history] of this.#histories) history.encode(out);
    out.list(this.#processes, (process) => process.encode(out));
    out.list(
      this.#xids.sort((a, b) => a.atMs - b.atMs),
      (xid) => out.put(xid.id, xid.atMs, xid.code),
    );
  }

  #processesLeft(nowMs: number): CardProcess[] {
    return this.#processes.filter((process) => process.life.endMs > nowMs);
  }
}
