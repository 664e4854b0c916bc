import { checkOptions } from '../model/options.js';
import type { SimulatedHostProcess, SimulatedProcess } from './controls.js';
import type { Encoder } from './encoder.js';
import type { Publisher } from './publisher.js';
import type {
  HostProcessReadings,
  HostProcessScenario,
  ProcessKind,
  ProcessReadings,
  ProcessScenario,
} from './scenario.js';
import { HOST_PROCESS_READINGS, PROCESS_READINGS } from './scenario-rules.js';
import { SignalHistory } from './signal-history.js';

/** What a PID gains outside the container, unless the scenario says otherwise. */
export const HOST_PID_OFFSET = 10_000_000;
const HIGHEST_LINUX_PID = 2 ** 22;
const FIRST_INVENTED_PID = 5_000_001;
// In the order of ListKind in native/simulator/world.h.
const KINDS: ProcessKind[] = ['compute', 'graphics', 'mps', 'compute-and-graphics'];

interface Lifetime {
  startMs: number;
  endMs: number;
}

/** A process as the operating system would know it. */
class HostProcess implements SimulatedHostProcess {
  readonly pid: number;
  readonly hostPid: number;
  readonly real: boolean;
  readonly outside: boolean;
  readonly life: Lifetime;
  readonly onCards: Lifetime[] = [];
  readonly #publisher: Publisher;
  readonly #cpuPercent: SignalHistory;
  #name: string | Uint8Array;
  #parentPid: number;

  constructor(publisher: Publisher, scenario: HostProcessScenario, pid: number, life: Lifetime) {
    this.#publisher = publisher;
    this.pid = pid;
    this.real = scenario.real ?? false;
    this.outside = scenario.outside ?? false;
    this.hostPid = scenario.hostPid ?? (this.outside ? pid : (pid + HOST_PID_OFFSET) % 2 ** 32);
    this.life = { ...life };
    this.#name = scenario.name ?? 'python';
    this.#parentPid = scenario.parentPid ?? 0;
    this.#cpuPercent = new SignalHistory(publisher.client, scenario.cpuPercent ?? 0, life.startMs);
  }

  set(readings: HostProcessReadings): void {
    checkOptions('process.set', readings, HOST_PROCESS_READINGS);
    this.#publisher.change((nowMs) => {
      this.#name = readings.name ?? this.#name;
      this.#parentPid = readings.parentPid ?? this.#parentPid;
      this.#cpuPercent.set(readings.cpuPercent, nowMs);
    });
  }

  exit(): void {
    this.#publisher.change((nowMs) => {
      for (const span of [this.life, ...this.onCards]) span.endMs = Math.min(span.endMs, nowMs);
    });
  }

  encode(out: Encoder): void {
    out.put(this.pid, this.hostPid, this.#parentPid, this.real, this.outside);
    out.put(this.life.startMs, this.life.endMs).text(this.#name);
    this.#cpuPercent.encode(out).list(this.onCards, (span) => out.put(span.startMs, span.endMs));
  }
}

/** A process's use of one card. */
export class CardProcess implements SimulatedProcess {
  readonly pid: number;
  readonly life: Lifetime;
  readonly #publisher: Publisher;
  readonly #host: HostProcess;
  readonly #kind: ProcessKind;
  readonly #memoryBytes: SignalHistory;
  readonly #spilledBytes: SignalHistory;
  readonly #counterErrorBytes: SignalHistory;
  readonly #utilizationPercent: SignalHistory;

  constructor(table: HostProcessTable, scenario: ProcessScenario, nowMs: number, lookBackMs: number) {
    const { client } = table.publisher;
    this.#publisher = table.publisher;
    this.#host = table.start(scenario, nowMs);
    this.pid = this.#host.pid;
    this.life = lifeOf(scenario, nowMs);
    this.#host.onCards.push(this.life);
    this.#kind = scenario.kind ?? 'compute';
    this.#memoryBytes = new SignalHistory(client, scenario.memoryBytes ?? 0, this.life.startMs);
    this.#spilledBytes = new SignalHistory(client, scenario.spilledBytes ?? 0, this.life.startMs);
    this.#counterErrorBytes = new SignalHistory(client, scenario.counterErrorBytes ?? 0, this.life.startMs);
    this.#utilizationPercent = new SignalHistory(
      client,
      scenario.utilizationPercent ?? 0,
      this.life.startMs,
      lookBackMs,
    );
  }

  set(readings: ProcessReadings): void {
    checkOptions('process.set', readings, PROCESS_READINGS);
    const { memoryBytes, spilledBytes, counterErrorBytes, utilizationPercent, ...ofHost } = readings;
    this.#publisher.change((nowMs) => {
      this.#memoryBytes.set(memoryBytes, nowMs);
      this.#spilledBytes.set(spilledBytes, nowMs);
      this.#counterErrorBytes.set(counterErrorBytes, nowMs);
      this.#utilizationPercent.set(utilizationPercent, nowMs);
      this.#host.set(ofHost);
    });
  }

  exit(): void {
    this.#host.exit();
  }

  encode(out: Encoder): void {
    out.put(this.pid, this.#host.hostPid, this.#host.outside, KINDS.indexOf(this.#kind));
    out.put(this.life.startMs, this.life.endMs);
    this.#memoryBytes.encode(out);
    this.#spilledBytes.encode(out);
    this.#counterErrorBytes.encode(out);
    this.#utilizationPercent.encode(out);
  }
}

function lifeOf({ startMs = 0, endMs = Infinity }: HostProcessScenario, nowMs: number): Lifetime {
  return { startMs: nowMs + startMs, endMs: nowMs + endMs };
}

/** Every invented process of a machine. */
export class HostProcessTable {
  readonly publisher: Publisher;
  readonly #byPid = new Map<number, HostProcess[]>();
  /** PIDs that the scenario has used, and that an unrelated real process may have. */
  readonly #shadowedPids = new Set<number>();
  #nextPid = FIRST_INVENTED_PID;

  constructor(publisher: Publisher) {
    this.publisher = publisher;
  }

  /** Joins the process that has that PID at the time, if there is one. */
  start(scenario: HostProcessScenario, nowMs: number): HostProcess {
    while (this.#byPid.has(this.#nextPid)) this.#nextPid++;
    const pid = scenario.pid ?? this.#nextPid++;
    const life = lifeOf(scenario, nowMs);
    const withSamePid = this.#byPid.get(pid) ?? [];
    const same = withSamePid.find(
      (other) =>
        other.outside === (scenario.outside ?? false) &&
        other.life.startMs < life.endMs &&
        life.startMs < other.life.endMs,
    );
    if (same) {
      same.life.startMs = Math.min(same.life.startMs, life.startMs);
      same.life.endMs = Math.max(same.life.endMs, life.endMs);
      return same;
    }
    const started = new HostProcess(this.publisher, scenario, pid, life);
    this.#byPid.set(pid, [...withSamePid, started]);
    for (const used of started.real ? [started.hostPid] : [pid, started.hostPid]) {
      if (used <= HIGHEST_LINUX_PID) this.#shadowedPids.add(used);
    }
    return started;
  }

  /** Also forgets those that have exited. */
  encode(out: Encoder, nowMs: number): void {
    for (const [pid, withSamePid] of this.#byPid) {
      const left = withSamePid.filter((process) => process.life.endMs > nowMs);
      if (left.length > 0) this.#byPid.set(pid, left);
      else this.#byPid.delete(pid);
    }
    const processes = [...this.#byPid.values()].flat().sort((a, b) => a.pid - b.pid);
    out.list(processes, (process) => process.encode(out));
    out.list(
      [...this.#shadowedPids].sort((a, b) => a - b),
      (pid) => out.put(pid),
    );
  }
}
