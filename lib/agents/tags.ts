import { AsyncLocalStorage } from 'node:async_hooks';
import { types } from 'node:util';
import { MOST_TAGS, type TagUsage } from '../model/allocations.js';
import { nowMs } from './clock.js';

/** Work that a call left running is its own for this long. After that it is likelier a loop that serves everyone. */
const AFTER_END_MS = 5000;
/** Takes the calls of every tag that found the table full. */
const OTHER_TAGS = '(other)';

/** What is live in one allocator under one tag. */
interface TagBytes {
  ofEndedCalls: number;
  ofAllCalls: number;
  peak: number;
}

class Tag {
  readonly name: string;
  endedCalls = 0;
  openCalls = 0;
  liveCount = 0;
  readonly bytes = new WeakMap<object, TagBytes>();

  constructor(name: string) {
    this.name = name;
  }
}

/** What one call has live in one allocator. */
export class CallUsage {
  readonly tag: Tag;
  readonly #total: TagBytes;
  #liveBytes = 0;
  #ended = false;

  constructor(tag: Tag, allocator: object) {
    this.tag = tag;
    this.#total = tag.bytes.get(allocator) ?? { ofEndedCalls: 0, ofAllCalls: 0, peak: 0 };
    tag.bytes.set(allocator, this.#total);
  }

  change(bytes: number, count: number): void {
    const total = this.#total;
    this.#liveBytes += bytes;
    this.tag.liveCount += count;
    total.ofAllCalls += bytes;
    total.peak = Math.max(total.peak, total.ofAllCalls);
    if (this.#ended) total.ofEndedCalls += bytes;
  }

  end(): void {
    this.#ended = true;
    this.#total.ofEndedCalls += this.#liveBytes;
  }
}

interface Call {
  /** A request's route is named late, since a router has yet to see it when it arrives. */
  readonly route?: () => string;
  tag: Tag | undefined;
  endedMs: number | undefined;
  /** False for a request whose handler tagged it with the same name, and so counts it. */
  counts: boolean;
  readonly usages: Map<object, CallUsage>;
}

/** Follows tagged calls through asynchronous work, in a bounded table. */
export class Tags {
  /** Rises whenever a call ends. */
  revision = 0;
  readonly #current = new AsyncLocalStorage<Call>();
  readonly #byName = new Map<string, Tag>();

  run<Result>(name: string, work: () => Result): Result {
    const outer = this.#current.getStore();
    if (outer?.route?.() === name) outer.counts = false;
    const call: Call = { tag: this.#open(name), endedMs: undefined, counts: true, usages: new Map() };
    let isPending = false;
    try {
      const result = this.#current.run(call, work);
      // Another kind of thenable may start work when it is subscribed to.
      if (!types.isPromise(result)) return result;
      isPending = true;
      return result.finally(() => this.#end(call)) as Result;
    } finally {
      if (!isPending) this.#end(call);
    }
  }

  /** A request, whose `enter` tags whatever follows from there. Its route is listed once it allocates. */
  request(route: () => string): { enter: () => void; end: () => void } {
    const call: Call = { route, tag: undefined, endedMs: undefined, counts: true, usages: new Map() };
    return { enter: () => this.#current.enterWith(call), end: () => this.#end(call) };
  }

  /** Where the current call's allocations are counted, if there is one. */
  currentUsage(allocator: object): CallUsage | undefined {
    const call = this.#current.getStore();
    if (!call) return undefined;
    const hasEnded = call.endedMs !== undefined;
    if (call.endedMs !== undefined && nowMs() - call.endedMs > AFTER_END_MS) return undefined;
    let usage = call.usages.get(allocator);
    if (usage) return usage;
    if (!call.tag) {
      call.tag = this.#open(call.route?.() ?? OTHER_TAGS);
      if (hasEnded) this.#close(call.tag, call);
    }
    call.usages.set(allocator, (usage = new CallUsage(call.tag, allocator)));
    if (hasEnded) usage.end();
    return usage;
  }

  usageIn(allocator: object): TagUsage[] {
    return [...this.#byName.values()].map(({ name, endedCalls, bytes }) => {
      const { ofEndedCalls = 0, peak = 0 } = bytes.get(allocator) ?? {};
      return { tag: name, calls: endedCalls, liveBytes: ofEndedCalls, peakLiveBytes: peak };
    });
  }

  #open(wanted: string): Tag {
    const name = this.#byName.has(wanted) || this.#makeRoom() ? wanted : OTHER_TAGS;
    const tag = this.#byName.get(name) ?? new Tag(name);
    this.#byName.set(name, tag);
    tag.openCalls++;
    return tag;
  }

  /** A tag that was used once and left nothing, such as a request's ID, gives up its place. */
  #makeRoom(): boolean {
    if (this.#byName.size - Number(this.#byName.has(OTHER_TAGS)) < MOST_TAGS - 1) return true;
    for (const { name, endedCalls, openCalls, liveCount } of this.#byName.values()) {
      if (endedCalls <= 1 && openCalls + liveCount === 0 && name !== OTHER_TAGS)
        return this.#byName.delete(name);
    }
    return false;
  }

  #end(call: Call): void {
    if (call.endedMs !== undefined) return;
    call.endedMs = nowMs();
    for (const usage of call.usages.values()) usage.end();
    // A request that allocated nothing still counts as a call of a route that is listed.
    if (!call.tag && call.counts && call.route) {
      call.tag = this.#byName.get(call.route());
      if (call.tag) call.tag.openCalls++;
    }
    if (call.tag) this.#close(call.tag, call);
  }

  #close(tag: Tag, { counts }: Call): void {
    tag.openCalls--;
    if (counts) tag.endedCalls++;
    this.revision++;
  }
}
