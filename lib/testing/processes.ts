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
import { Timeline } from './timeline.js';

/** What a PID gains outside the container, unless the scenario says otherwise. */
export const HOST_PID_OFFSET = 10_000_000;
const HIGHEST_LINUX_PID = 2 ** 22;
const FIRST_INVENTED_PID = 5_000_001;
// In the order of ListKind in native/simulator/world.h.
const KINDS: ProcessKind[] = ['compute', 'graphics', 'mps', 'compute-and-graphics'];

interface Span {
  startMs: number;
  endMs: number;
}

/** A process as the operating system would know it. */
class HostProcess implements SimulatedHostProcess {
  readonly pid: number;
  readonly hostPid: number;
  readonly real: boolean;
  readonly outside: boolean;
  readonly life: Span;
  readonly onCards: Span[] = [];
  readonly #publisher: Publisher;
  readonly #cpuPercent: Timeline;
  #name: string | Uint8Array;
  #parentPid: number;

  constructor(publisher: Publisher, scenario: HostProcessScenario, pid: number, life: Span) {
    this.#publisher = publisher;
    this.pid = pid;
    this.real = scenario.real ?? false;
    this.outside = scenario.outside ?? false;
    this.hostPid = scenario.hostPid ?? (this.outside ? pid : (pid + HOST_PID_OFFSET) % 2 ** 32);
    this.life = { ...life };
    this.#name = scenario.name ?? 'python';
    this.#parentPid = scenario.parentPid ?? 0;
    this.#cpuPercent = new Timeline(publisher.bridge, scenario.cpuPercent ?? 0, life.startMs);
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
  readonly life: Span;
  readonly #publisher: Publisher;
  readonly #host: HostProcess;
  readonly #kind: ProcessKind;
  readonly #memoryBytes: Timeline;
  readonly #utilizationPercent: Timeline;

  constructor(table: ProcessTable, scenario: ProcessScenario, nowMs: number, lookBackMs: number) {
    const { bridge } = table.publisher;
    this.#publisher = table.publisher;
    this.#host = table.start(scenario, nowMs);
    this.pid = this.#host.pid;
    this.life = lifeOf(scenario, nowMs);
    this.#host.onCards.push(this.life);
    this.#kind = scenario.kind ?? 'compute';
    this.#memoryBytes = new Timeline(bridge, scenario.memoryBytes ?? 0, this.life.startMs);
    this.#utilizationPercent = new Timeline(
      bridge,
      scenario.utilizationPercent ?? 0,
      this.life.startMs,
      lookBackMs,
    );
  }

  set(readings: ProcessReadings): void {
    checkOptions('process.set', readings, PROCESS_READINGS);
    const { memoryBytes, utilizationPercent, ...ofHost } = readings;
    this.#publisher.change((nowMs) => {
      this.#memoryBytes.set(memoryBytes, nowMs);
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
    this.#utilizationPercent.encode(out);
  }
}

function lifeOf({ startMs = 0, endMs = Infinity }: HostProcessScenario, nowMs: number): Span {
  return { startMs: nowMs + startMs, endMs: nowMs + endMs };
}

/** Every invented process of a machine. */
export class ProcessTable {
  readonly publisher: Publisher;
  readonly #byPid = new Map<number, HostProcess[]>();
  /** PIDs that the scenario has used, and that an unrelated real process may have. */
  readonly #borrowedPids = new Set<number>();
  #nextPid = FIRST_INVENTED_PID;

  constructor(publisher: Publisher) {
    this.publisher = publisher;
  }

  /** Joins the process that has that PID at the time, if there is one. */
  start(scenario: HostProcessScenario, nowMs: number): HostProcess {
    while (this.#byPid.has(this.#nextPid)) this.#nextPid++;
    const pid = scenario.pid ?? this.#nextPid++;
    const life = lifeOf(scenario, nowMs);
    const namesakes = this.#byPid.get(pid) ?? [];
    const same = namesakes.find(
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
    this.#byPid.set(pid, [...namesakes, started]);
    for (const used of started.real ? [started.hostPid] : [pid, started.hostPid]) {
      if (used <= HIGHEST_LINUX_PID) this.#borrowedPids.add(used);
    }
    return started;
  }

  /** Also forgets those that have exited. */
  encode(out: Encoder, nowMs: number): void {
    for (const [pid, namesakes] of this.#byPid) {
      const left = namesakes.filter((process) => process.life.endMs > nowMs);
      if (left.length > 0) this.#byPid.set(pid, left);
      else this.#byPid.delete(pid);
    }
    const processes = [...this.#byPid.values()].flat().sort((a, b) => a.pid - b.pid);
    out.list(processes, (process) => process.encode(out));
    out.list(
      [...this.#borrowedPids].sort((a, b) => a - b),
      (pid) => out.put(pid),
    );
  }
}
