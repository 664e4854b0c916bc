import { messageOf } from '../model/errors.js';
import type { Maybe } from '../model/metrics.js';
import { Allocator, type AllocatorHost } from './allocator.js';
import { hiddenField } from './hidden-field.js';
import type { MessageBody } from './message.js';
import type { Allocation } from './sites.js';
import type { Tags } from './tags.js';

/** How to see into one framework. */
export interface Adapter {
  readonly name: string;
  readonly allocatesRarely: boolean;
  /** Whether this is something that a user may hand to `track`. */
  recognises(handle: object): boolean;
  /** Puts the hooks in place. It may be called again, for the same handle or for another copy's. */
  attach(handle: object, framework: Framework): void;
}

/** What a framework needs of the agent. */
export interface FrameworkHost {
  readonly tags: Tags;
  /** Sends whatever is due. Hooks call it, since a job may never let a timer run. */
  poll(): void;
  send(framework: Framework, cudaIndex: Maybe, bodies: MessageBody[]): void;
}

type Method = (this: never, ...args: never[]) => unknown;

/** One framework in this thread, from when it is first tracked until its last tracker stops. */
export class Framework implements AllocatorHost {
  readonly name: string;
  readonly allocatesRarely: boolean;
  readonly host: FrameworkHost;
  readonly tags: Tags;
  readonly allocators = new Map<Maybe, Allocator>();
  version: string | null = null;
  problem: string | null = null;
  /** Calls of a model that allocate nothing it can count. */
  calls = 0;
  users = 0;
  stackUsers = 0;
  /** Whether it has a tracker that someone asked for by name, and not only one that was found. */
  named = false;
  /** Brings its allocators up to date with what no hook sees. */
  refresh: () => void = () => undefined;
  /** Each allocation, by the framework's own object for it. */
  allocations = hiddenField<Allocation>();
  /** False once it has been stopped, or has failed. A hook that could not be taken off then does nothing. */
  active = true;
  readonly #hooks: { owner: object; key: string; undo: () => void }[] = [];

  constructor({ name, allocatesRarely }: Adapter, host: FrameworkHost) {
    this.name = name;
    this.allocatesRarely = allocatesRarely;
    this.host = host;
    this.tags = host.tags;
  }

  get keepsStacks(): boolean {
    return this.stackUsers > 0;
  }

  get status(): MessageBody {
    return { kind: 'agent', framework: this.name, version: this.version, problem: this.problem };
  }

  allocator(cudaIndex: Maybe): Allocator {
    let allocator = this.allocators.get(cudaIndex);
    if (!allocator) this.allocators.set(cudaIndex, (allocator = new Allocator(this, cudaIndex)));
    return allocator;
  }

  isHooked(owner: object): boolean {
    return this.#hooks.some((hook) => hook.owner === owner);
  }

  /** Replaces a method, once. It throws if the framework has none of that name. */
  hook<Key extends string, Owner extends Record<Key, Method>>(
    owner: Owner,
    key: Key,
    wrap: (original: Owner[Key]) => Owner[Key],
  ): void {
    if (!this.active || this.#hooks.some((hook) => hook.owner === owner && hook.key === key)) return;
    if (typeof owner[key] !== 'function') throw new Error(`this version has no ${key}`);
    const own = Object.getOwnPropertyDescriptor(owner, key);
    const value = Object.defineProperty(wrap(owner[key]), 'name', { value: owner[key].name });
    Object.defineProperty(owner, key, { value, writable: true, configurable: true });
    const undo = () => {
      // Someone who has wrapped ours since keeps theirs.
      if (owner[key] !== value) return;
      if (own) Object.defineProperty(owner, key, own);
      else Reflect.deleteProperty(owner, key);
    };
    this.#hooks.push({ owner, key, undo });
  }

  /** Runs the agent's part of a hook, so that no fault in it reaches the job. */
  guard<Result>(work: () => Result): Result | undefined {
    try {
      return this.active ? work() : undefined;
    } catch (error) {
      this.fail(error);
      return undefined;
    }
  }

  fail(error: unknown): void {
    if (!this.active) return;
    this.stop();
    this.problem = `${this.name} could not be followed: ${messageOf(error)}`;
    this.host.send(this, null, [this.status]);
  }

  stop(): void {
    this.active = false;
    for (const { undo } of this.#hooks.splice(0)) undo();
    this.allocators.clear();
  }
}
