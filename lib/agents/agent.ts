import { clearInterval, setInterval } from 'node:timers';
import { threadId } from 'node:worker_threads';
import type { AllocatorSites } from '../model/allocations.js';
import type { Maybe } from '../model/metrics.js';
import type { Allocator } from './allocator.js';
import { nowMs } from './clock.js';
import { type Adapter, Framework, type FrameworkHost } from './framework.js';
import { HolderWatch } from './holders/holders.js';
import { listenFirst } from './listeners.js';
import type { AgentMessage, MessageBody } from './message.js';
import { appendMessage } from './run-events.js';
import { Tags } from './tags.js';

const REPORT_EVERY_MS = 100;
/** A preloaded agent and the job's own copy of gpuscope share one `Agent`. The number is that of its interface. */
const SHARED_AGENT = Symbol.for('gpuscope.agent.1');

// Taken now, since the job may go on to fake its timers.
const timers = { setInterval, clearInterval };

export type Listener = (message: AgentMessage) => void;

export interface Tracking {
  readonly framework: Framework;
  /** Call it once. The last one takes the hooks off. */
  release(): void;
}

/** Follows the frameworks of one thread, for a `run` around it and for its own monitors alike, so that each is counted once. */
export class Agent implements FrameworkHost {
  readonly tags = new Tags();
  readonly frameworks = new Map<string, Framework>();
  readonly #listeners = new Set<Listener>();
  readonly #holders = new HolderWatch();
  #timer: NodeJS.Timeout | undefined;
  #reportedMs = -Infinity;
  /** How many allocations there had been when the job seemed to end. What is freed after that is teardown. */
  #allocationsAtEnd: number | undefined;

  private constructor() {
    const eventsPath = process.env.GPUSCOPE_AGENT_EVENTS;
    if (!eventsPath) return;
    this.listen((message) => appendMessage(eventsPath, message));
    listenFirst(process, 'beforeExit', () => this.#end());
    listenFirst(process, 'exit', () => {
      this.#end();
      // What a worker had goes with it, while the process goes on.
      if (threadId !== 0) this.#report((allocator) => allocator.freeAll());
    });
  }

  static get existing(): Agent | undefined {
    return Reflect.get(process, SHARED_AGENT) as Agent | undefined;
  }

  static get shared(): Agent {
    if (!Agent.existing) Object.defineProperty(process, SHARED_AGENT, { value: new Agent() });
    return Agent.existing as Agent;
  }

  /** Returns the function that stops listening. */
  listen(listener: Listener): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** A framework that cannot be hooked comes back with a `problem`. */
  track(adapter: Adapter, handle: object, keepStacks: boolean): Tracking {
    const known = this.frameworks.get(adapter.name);
    const framework = known?.active ? known : new Framework(adapter, this);
    this.frameworks.set(adapter.name, framework);
    const tracking = this.keep(framework, keepStacks || process.env.GPUSCOPE_ALLOCATIONS === '1');
    framework.guard(() => {
      adapter.attach(handle, framework);
      this.send(framework, null, [framework.status]);
    });
    // The timer serves a job that has gone quiet; a busy one is polled from the hooks.
    this.#timer ??= timers.setInterval(() => this.poll(), REPORT_EVERY_MS + 1).unref();
    return tracking;
  }

  /** Keeps a framework's hooks in place until it is released. */
  keep(framework: Framework, keepStacks: boolean): Tracking {
    framework.users++;
    framework.stackUsers += Number(keepStacks);
    const release = () => {
      framework.stackUsers -= Number(keepStacks);
      if (--framework.users === 0) this.#drop(framework);
    };
    return { framework, release };
  }

  poll(): void {
    const timeMs = nowMs();
    if (timeMs - this.#reportedMs < REPORT_EVERY_MS) return;
    this.#reportedMs = timeMs;
    if (this.#hasEnded) return;
    this.#holders.update(timeMs, this.frameworks.values());
    this.#report((allocator) => allocator.routine(timeMs));
  }

  /** Sends a fresh reading of every allocator; with a `moment`, its sites too. */
  readAtEdge(moment?: AllocatorSites['moment']): void {
    this.#report((allocator) => allocator.atEdge(moment));
  }

  /** The first reading of a profile. */
  readAtStart(): void {
    for (const framework of this.frameworks.values()) this.send(framework, null, [framework.status]);
    this.#report((allocator) => {
      allocator.forgetSitesPeak();
      return allocator.atEdge('sample');
    });
  }

  send({ name }: Framework, cudaIndex: Maybe, bodies: MessageBody[]): void {
    const allocator = threadId === 0 ? name : `${name}#${threadId + 1}`;
    for (const body of bodies)
      for (const listener of this.#listeners) listener({ framework: name, allocator, cudaIndex, body });
  }

  #report(read: (allocator: Allocator) => MessageBody[]): void {
    for (const framework of this.frameworks.values()) {
      framework.guard(() => {
        framework.refresh();
        for (const allocator of framework.allocators.values())
          this.send(framework, allocator.cudaIndex, read(allocator));
      });
    }
  }

  get #allocations(): number {
    const allocators = [...this.frameworks.values()].flatMap(({ allocators }) => [...allocators.values()]);
    return allocators.reduce((sum, { allocations }) => sum + allocations, 0);
  }

  get #hasEnded(): boolean {
    return this.#allocationsAtEnd !== undefined && this.#allocationsAtEnd === this.#allocations;
  }

  #end(): void {
    this.#holders.stop();
    if (!this.#hasEnded) this.readAtEdge('end');
    this.#allocationsAtEnd = this.#allocations;
  }

  #drop(framework: Framework): void {
    framework.stop();
    if (this.frameworks.get(framework.name) === framework) this.frameworks.delete(framework.name);
    if (this.frameworks.size > 0) return;
    this.#holders.stop();
    timers.clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
