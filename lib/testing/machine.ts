import { GpuscopeError } from '../model/errors.js';
import { aFunction, checkOptions, checkValue } from '../model/options.js';
import type { Monitor } from '../profiler/monitor.js';
import { open, OPEN_RULES, type OpenOptions } from '../profiler/open.js';
import { NO_CARD } from './simulator-client.js';
import { functionsOf, NVML_FUNCTIONS, someCalls, type Calls } from './calls.js';
import { Card, type CardContext } from './card.js';
import type {
  DriverActivity,
  InjectedFault,
  Machine,
  SimulatedCard,
  SimulatedHostProcess,
} from './controls.js';
import { CONTAINERS, costsUsOf, driverOf, type Driver } from './driver.js';
import type { Encoder } from './encoder.js';
import { FaultList } from './faults.js';
import { createLibraryCopy, removeLibraryCopy, writeCardListing } from './library-copy.js';
import { instanceAsCard } from './mig.js';
import { HOST_PID_OFFSET, HostProcessTable } from './processes.js';
import { Publisher } from './publisher.js';
import type {
  CardScenario,
  DriverState,
  FailFault,
  Fault,
  HostProcessScenario,
  Scenario,
} from './scenario.js';
import { aCardOf, aDriverState, aFault, aHostProcess, aScenario } from './scenario-rules.js';

const FAULTS_OF_STATE: Record<DriverState, FailFault[]> = {
  ok: [],
  'not-loaded': [{ effect: 'fail', calls: 'init', error: 'driver-not-loaded' }],
  mismatch: [{ effect: 'fail', calls: 'init', error: 'version-mismatch' }],
  'no-permission': [{ effect: 'fail', calls: 'init', error: 'no-permission' }],
};

const NO_EVENTS: FailFault = { effect: 'fail', calls: 'events', error: 'not-supported' };

class SimulatedMachine implements Machine {
  readonly library: string;
  readonly env: { GPUSCOPE_NVML: string };
  readonly cards: Card[] = [];
  readonly faults: InjectedFault[] = [];
  readonly #driver: Driver;
  readonly #costsUs: number[];
  readonly #publisher: Publisher;
  readonly #processTable: HostProcessTable;
  readonly #faultList: FaultList;
  readonly #monitors: Monitor[] = [];
  /** The cards, and then their instances. */
  readonly #devices: Card[] = [];
  #driverState: DriverState;
  #driverLoads = 0;

  constructor(scenario: Scenario, driver: Driver, library: string) {
    const { cards = 1, hostProcesses = [], faults = [], sensors } = scenario;
    this.library = library;
    this.env = { GPUSCOPE_NVML: library };
    this.#driver = driver;
    this.#driverState = scenario.driver?.state ?? 'ok';
    this.#costsUs = costsUsOf(scenario.callCostsUs);
    const publisher = (this.#publisher = new Publisher(library, (out, nowMs) => this.#describe(out, nowMs)));
    const processTable = (this.#processTable = new HostProcessTable(publisher));
    this.#faultList = new FaultList(publisher);

    publisher.start(() => {
      const context = { publisher, processTable, driver, sensors };
      const scenarios = typeof cards === 'number' ? Array<CardScenario>(cards).fill({}) : cards;
      this.cards.push(...scenarios.map((card, index) => new Card(context, index, card)));
      this.#devices.push(...this.cards);
      scenarios.forEach((card, index) => this.#divide(context, this.cards[index] as Card, card));
      for (const process of hostProcesses) processTable.start(process, 0);
      for (const fault of faults) this.faults.push(this.#faultList.inject(fault));
    });
    if (this.cards.length > 1) writeCardListing(library, this.cards);
  }

  get startMs(): number {
    return this.#publisher.startMs;
  }

  get elapsedMs(): number {
    return this.#publisher.elapsedMs;
  }

  async open(options: Omit<OpenOptions, 'library'> = {}): Promise<Monitor> {
    checkOptions('machine.open', options, OPEN_RULES);
    this.#publisher.checkOpen();
    const monitor = await open({ ...options, library: this.library });
    if (this.#publisher.closed) await monitor.close();
    this.#publisher.checkOpen();
    this.#monitors.push(monitor);
    return monitor;
  }

  card(index: number): SimulatedCard {
    checkValue("A card's index", index, aCardOf(this.cards.length));
    return this.cards[index] as Card;
  }

  startProcess(process: HostProcessScenario = {}): SimulatedHostProcess {
    checkValue('startProcess', process, aHostProcess);
    return this.#publisher.change((nowMs) => this.#processTable.start(process, nowMs));
  }

  setDriverState(state: DriverState): void {
    checkValue("The driver's state", state, aDriverState);
    this.#publisher.change(() => (this.#driverState = state));
  }

  reloadDriver(): void {
    this.#publisher.change(() => this.#driverLoads++);
  }

  inject(fault: Fault): InjectedFault {
    checkValue('inject', fault, aFault(this.cards.length));
    return this.#faultList.inject(fault);
  }

  atomically<Result>(change: () => Result): Result {
    checkValue('The argument of atomically', change, aFunction);
    return this.#publisher.change(() => change());
  }

  callCount(filter: { calls?: Calls; device?: number } = {}): number {
    checkOptions('callCount', filter, { calls: someCalls, device: aCardOf(this.cards.length) });
    const counts = this.#publisher.client.ask('callCounts', filter.device ?? NO_CARD);
    return functionsOf(filter.calls).reduce(
      (sum, name) => sum + (counts[NVML_FUNCTIONS.indexOf(name)] ?? 0),
      0,
    );
  }

  activity(): DriverActivity {
    const [lockHeldNs = 0, failures = 0, stalls = 0, nonsense = 0, shutdownsUnderCalls = 0, ...ids] =
      this.#publisher.client.ask('activity');
    const callers = Array.from({ length: ids.length / 2 }, (_, index) => ({
      pid: ids[2 * index] ?? 0,
      threadId: ids[2 * index + 1] ?? 0,
    }));
    return {
      lockHeldMs: lockHeldNs / 1e6,
      callers,
      shutdownsUnderCalls,
      chaos: { failures, stalls, nonsense },
    };
  }

  resetActivity(): void {
    this.#publisher.client.ask('resetActivity');
  }

  async close(): Promise<void> {
    // Monitors stop first, or they would report the driver's going as a fault.
    try {
      await Promise.all(this.#monitors.map((monitor) => monitor.close()));
    } finally {
      this.#publisher.close();
      removeLibraryCopy(this.library);
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #divide(context: CardContext, parent: Card, scenario: CardScenario): void {
    if (typeof scenario.mig !== 'object') return;
    scenario.mig.instances.forEach((instance, slot) => {
      if (!instance) return;
      if (this.#devices.length === NO_CARD) {
        throw new GpuscopeError(
          'BAD_OPTION',
          `A machine holds ${NO_CARD} cards and MIG instances in all. Describe fewer.`,
        );
      }
      const place = { parent, slot, gpuInstanceId: instance.gpuInstanceId ?? slot + 1 };
      const made = new Card(
        context,
        this.#devices.length,
        instanceAsCard(scenario, parent.index, slot, instance),
        place,
      );
      parent.instances.push(made);
      this.#devices.push(made);
    });
  }

  // In the order of World in native/simulator/world.h.
  #describe(out: Encoder, nowMs: number): void {
    const { version, wideV3Entries, wddm, windowsCounters, container } = this.#driver;
    out
      .text(version)
      .put(wideV3Entries, wddm, windowsCounters, this.#driverLoads)
      .put(container ? 1 + CONTAINERS.indexOf(container) : 0, HOST_PID_OFFSET);
    out.list(this.#devices, (card) => card.encode(out, nowMs));
    this.#processTable.encode(out, nowMs);
    this.#faultList.encode(out, [
      ...FAULTS_OF_STATE[this.#driverState],
      ...this.#devices.flatMap((card) => card.stateFaults()),
      ...(wddm ? [NO_EVENTS] : []),
    ]);
    out.put(...this.#costsUs);
  }
}

/** Builds a machine behind a library with NVML's C interface. Its clock starts now. */
export function simulate(scenario: Scenario = {}): Machine {
  checkValue('scenario', scenario, aScenario);
  const driver = driverOf(scenario.driver, scenario.container);
  const library = createLibraryCopy(driver.missing);
  try {
    return new SimulatedMachine(scenario, driver, library);
  } catch (error) {
    removeLibraryCopy(library);
    throw error;
  }
}
