import { RECOVERY_ACTIONS } from '../model/device.js';
import { GpuscopeError } from '../model/errors.js';
import { instanceIndex } from '../model/mig.js';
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
import { NO_CARD } from './simulator-client.js';

type SignalName = Exclude<keyof CardReadings, 'status' | 'recoveryAction'>;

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

/** Where a MIG instance belongs. */
export interface InstancePlace {
  parent: Card;
  slot: number;
  gpuInstanceId: number;
}

export class Card implements SimulatedCard {
  readonly index: number;
  readonly name: string;
  readonly uuid: string;
  readonly instances: Card[] = [];
  /** Its place among the library's cards, where instances follow all the whole ones. */
  readonly #position: number;
  readonly #parent: Card | undefined;
  readonly #context: CardContext;
  readonly #encodeFacts: (out: Encoder) => void;
  readonly #refusals: FailFault[];
  readonly #lookBackMs: number;
  readonly #histories: [SignalName, SignalHistory][];
  #status: CardStatus;
  #recoveryAction: NonNullable<CardReadings['recoveryAction']>;
  #resets = 0;
  #utilizationFollowsProcesses: boolean;
  #processes: CardProcess[];
  #xids: { id: number; atMs: number; code: number }[];
  #xidCount = 0;

  constructor(context: CardContext, index: number, scenario: CardScenario, place?: InstancePlace) {
    const { driver, publisher, processTable } = context;
    const {
      name = 'Simulated GPU',
      architecture = 'ampere',
      memoryTotalBytes = DEFAULT_TOTAL_BYTES,
      memoryReservedBytes = Math.floor(memoryTotalBytes / 64),
      maxSmClockMhz = 1800,
      maxMemoryClockMhz = 9000,
      maxLinkWidth = 16,
      mig = false,
      unifiedMemory,
      energyCounterPercent = 100,
    } = scenario;
    this.#context = context;
    this.name = Buffer.from(name).toString();
    this.#position = index;
    this.#parent = place?.parent;
    this.index = place ? instanceIndex(place.parent.index, place.slot) : index;
    this.uuid = scenario.uuid ?? `GPU-${(0x51000000 + index).toString(16)}-0000-4000-8000-000000000000`;
    this.#status = scenario.status ?? 'ok';
    this.#recoveryAction = scenario.recoveryAction ?? 'none';
    this.#utilizationFollowsProcesses = scenario.utilizationPercent === undefined;

    const unsupported = functionsOf([
      ...functionsOf(scenario.unsupported ?? []),
      ...(unifiedMemory === 'system' ? (['memory'] as const) : []),
      ...(mig ? (['utilization', 'process-utilization'] as const) : []),
      ...(architecture === 'pascal' ? (['energy'] as const) : []),
    ]);
    // nvmlDeviceGetFieldValues itself succeeds, and reports each field as unsupported.
    const hasPowerFields = driver.hasPowerFields && !unsupported.includes('nvmlDeviceGetFieldValues');
    const calls = unsupported.filter((call) => call !== 'nvmlDeviceGetFieldValues');
    this.#refusals = [{ effect: 'fail', error: 'not-supported', device: index, calls }];
    if (typeof mig === 'object' && !mig.privileged) {
      this.#refusals.push({
        effect: 'fail',
        error: 'no-permission',
        device: index,
        calls: ['memory', 'processes'],
      });
    }

    const timing = sensorTimingOf(architecture, driver, context.sensors);
    this.#lookBackMs = lookBackMsOf(timing);
    this.#encodeFacts = (out) => {
      out.put(place?.parent.index ?? NO_CARD, place?.slot ?? 0, place?.gpuInstanceId ?? 0, 0, mig !== false);
      // An instance that is lost while its card is not has been destroyed.
      out.put(
        place !== undefined && this.#status === 'lost',
        [undefined, 'system', 'numa'].indexOf(unifiedMemory),
        this.#resets,
      );
      out.put(
        driver.hasRecoveryField ? ['none', ...RECOVERY_ACTIONS].indexOf(this.#recoveryAction) : -1,
        energyCounterPercent / 100,
      );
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
      linkWidth: unifiedMemory ? 1 : maxLinkWidth,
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
      this.#recoveryAction = readings.recoveryAction ?? this.#recoveryAction;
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
    return allocateThrough(this.#context.publisher.client, this.#position, bytes);
  }

  raiseXid(code: number): void {
    checkValue('The code of an Xid error', code, anXidCode);
    this.#context.publisher.change((atMs) => this.#xids.push({ id: ++this.#xidCount, atMs, code }));
  }

  reset(): void {
    this.#context.publisher.change(() => {
      this.#resets++;
      this.#status = 'ok';
      this.#recoveryAction = 'none';
      for (const instance of this.instances) instance.reset();
    });
  }

  /** The errors that follow from the card's state. */
  stateFaults(): FailFault[] {
    const status = this.#parent ? this.#parent.#status : this.#status;
    if (status === 'ok') return this.#refusals;
    return [{ ...FAULT_OF_STATUS[status], device: this.#position }, ...this.#refusals];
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
