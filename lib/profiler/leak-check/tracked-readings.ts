import { Agent, type Tracking } from '../../agents/agent.js';
import type { Allocator } from '../../agents/allocator.js';
import type { Framework } from '../../agents/framework.js';
import { nameHolderFrom } from '../../agents/holders/holders.js';
import { loadedOnnxRuntimes, onnxruntime } from '../../agents/onnxruntime.js';
import { usageOf } from '../../agents/sites.js';
import { ENGINE_GLOBAL, tfjs } from '../../agents/tfjs.js';
import type { Connection } from '../../live/connection.js';
import { type GrowingSite, MOST_SITES } from '../../model/allocations.js';
import type { Maybe } from '../../model/metrics.js';
import { siteOf } from '../../model/sites.js';
import { deviceOf } from '../trackers.js';

const MOST_NAMED_HOLDERS = 3;

/** One allocator's live bytes after each iteration. */
export interface AllocatorSeries {
  allocator: string;
  device: Maybe;
  readingsBytes: number[];
  /** The user asked for it to be tracked, as opposed to its having been found. */
  named: boolean;
}

/** What each site held after some iteration. */
interface Checkpoint {
  iteration: number;
  timeMs: number;
  bytesByKey: Map<string, number>;
}

interface Followed {
  framework: Framework;
  readingsBytes: number[];
  checkpoints: Checkpoint[];
}

/** What this thread's frameworks hold during a leak check, with every allocation's stack. */
export class TrackedReadings {
  readonly #connection: Connection;
  readonly #agent = Agent.shared;
  readonly #trackings: Tracking[] = [];
  readonly #followed = new Map<Allocator, Followed>();
  readonly #allocationsBefore = new Map<Allocator, number>();
  readonly #callsBefore = new Map<Framework, number>();
  readonly #halfway: number;
  #readings = 0;
  #startMs = NaN;

  constructor(connection: Connection, iterations: number) {
    this.#connection = connection;
    this.#halfway = iterations >> 1;
    for (const framework of this.#agent.frameworks.values()) {
      this.#callsBefore.set(framework, framework.calls);
      for (const allocator of framework.allocators.values())
        this.#allocationsBefore.set(allocator, allocator.allocations);
    }
  }

  /** Takes in the frameworks that are tracked, and those that are merely loaded. The work may load more, so it can be repeated. */
  find(): void {
    const agent = this.#agent;
    const engine = Reflect.get(globalThis, ENGINE_GLOBAL) as object | undefined;
    const [runtime] = loadedOnnxRuntimes();
    if (engine) this.#trackings.push(agent.track(tfjs, engine, true));
    if (runtime) this.#trackings.push(agent.track(onnxruntime, runtime, true));
    for (const framework of agent.frameworks.values()) this.#trackings.push(agent.keep(framework, true));
  }

  read(): void {
    const iteration = this.#readings++;
    if (iteration === 0) this.#startMs = this.#connection.nowMs();
    for (const framework of this.#frameworks) {
      framework.guard(framework.refresh);
      for (const allocator of framework.allocators.values()) {
        const followed = this.#followed.get(allocator) ?? this.#follow(allocator, framework, iteration);
        followed.readingsBytes.push(allocator.liveBytes);
        if (iteration === 0 || iteration === this.#halfway)
          followed.checkpoints.push(this.#checkpoint(allocator, iteration));
      }
    }
  }

  /** An allocator that was found, and that the work did not use, says nothing about the work. */
  series(): AllocatorSeries[] {
    const wasCalled = (framework: Framework) => framework.calls > (this.#callsBefore.get(framework) ?? 0);
    // It ran a model from before the hooks, and made none.
    const empty = [...this.#frameworks]
      .filter((framework) => framework.active && framework.allocators.size === 0 && wasCalled(framework))
      .map(({ name }) => ({
        allocator: name,
        device: null,
        readingsBytes: new Array<number>(this.#readings).fill(0),
        named: false,
      }));
    const counted = [...this.#followed].flatMap(([allocator, { framework, readingsBytes }]) => {
      const { name, named, active } = framework;
      const wasUsed =
        wasCalled(framework) || allocator.allocations > (this.#allocationsBefore.get(allocator) ?? 0);
      if (!active || !(wasUsed || (named && readingsBytes.some((bytes) => bytes > 0)))) return [];
      return {
        allocator: name,
        device: deviceOf(this.#connection, allocator.cudaIndex),
        readingsBytes,
        named,
      };
    });
    return [...counted, ...empty];
  }

  /** Those that were still growing in the second half, fastest first. Holders are looked for among what `work` can reach. */
  growingSites(work: object): GrowingSite[] {
    const growing = [...this.#followed].flatMap(([allocator, { framework, checkpoints }]) => {
      const end = this.#checkpoint(allocator, this.#readings - 1);
      const [start = end, middle = start] = checkpoints.filter(({ iteration }) => iteration < end.iteration);
      const device = deviceOf(this.#connection, allocator.cudaIndex);
      return allocator.sites.all().flatMap((site) => {
        const grownSince = ({ bytesByKey }: Checkpoint) => site.liveBytes - (bytesByKey.get(site.key) ?? 0);
        if (grownSince(start) <= 0 || grownSince(middle) <= 0) return [];
        // One that began late has its rate from the second half.
        const since = grownSince(start) === grownSince(middle) ? middle : start;
        const rates = {
          grownBytes: grownSince(start),
          bytesPerSecond: (1000 * grownSince(since)) / (end.timeMs - since.timeMs),
          bytesPerStep: grownSince(since) / (end.iteration - since.iteration),
        };
        return [{ framework, device, site, rates }];
      });
    });
    growing.sort((a, b) => b.rates.bytesPerStep - a.rates.bytesPerStep);
    return growing.slice(0, MOST_SITES).map(({ framework, device, site, rates }, place) => {
      if (place < MOST_NAMED_HOLDERS && !site.holder) nameHolderFrom(work, framework, site);
      return { ...siteOf({ pid: process.pid, device, allocator: framework.name }, usageOf(site)), ...rates };
    });
  }

  stop(): void {
    for (const tracking of this.#trackings.splice(0)) tracking.release();
  }

  get #frameworks(): Set<Framework> {
    return new Set(this.#trackings.map(({ framework }) => framework));
  }

  /** One that appears late held nothing until then. */
  #follow(allocator: Allocator, framework: Framework, iteration: number): Followed {
    const empty = { iteration: 0, timeMs: this.#startMs, bytesByKey: new Map<string, number>() };
    const readingsBytes = new Array<number>(iteration).fill(0);
    const followed = { framework, readingsBytes, checkpoints: iteration > 0 ? [empty] : [] };
    this.#followed.set(allocator, followed);
    return followed;
  }

  #checkpoint(allocator: Allocator, iteration: number): Checkpoint {
    const bytesByKey = new Map(allocator.sites.all().map(({ key, liveBytes }) => [key, liveBytes]));
    return { iteration, timeMs: this.#connection.nowMs(), bytesByKey };
  }
}
