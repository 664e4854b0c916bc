import type { AllocatorSites } from '../model/allocations.js';
import type { Maybe } from '../model/metrics.js';
import { KIB } from '../model/units.js';
import { AutomaticStacks } from './automatic-stacks.js';
import type { MessageBody } from './message.js';
import { type Allocation, Sites, usageOf } from './sites.js';
import type { CapturedStack } from './stacks.js';
import type { Tags } from './tags.js';

/** The protocol asks for a reading a second, and a timer can be late. */
const HEARTBEAT_MS = 800;
const SITES_EVERY_MS = 500;
/** Filling this much costs more than its stack does, so sampling skips only what is smaller. */
const ALWAYS_SAMPLED_BYTES = 256 * KIB;

/** What an allocator needs to know of its framework. */
export interface AllocatorHost {
  readonly tags: Tags;
  /** Someone has asked for every allocation's stack. */
  readonly keepsStacks: boolean;
  /** Its allocations are so few and so slow that each one's stack costs nothing. */
  readonly allocatesRarely: boolean;
}

interface Level {
  bytes: number;
  count: number;
}

/** Counts what one framework has live in one place, and works out what to say of it. */
export class Allocator {
  /** CUDA's ordinal; null for a CPU back end, and for a card that is not known. */
  readonly cudaIndex: Maybe;
  readonly sites = new Sites();
  liveBytes = 0;
  liveCount = 0;
  /** How many it has seen made. */
  allocations = 0;
  readonly #host: AllocatorHost;
  readonly #automatic = new AutomaticStacks();
  #steps = 0;
  #peakBytes = 0;
  /** The most that was live since the last edge of a phase, and how much of that has been told. */
  readonly #phasePeak = { bytes: 0, toldBytes: 0 };
  #sitesPeakBytes = 0;
  #lowBytes = 0;
  /** The least that was live in this step, and in the last whole one: only what outlives a step. */
  #stepLow: Level = { bytes: 0, count: 0 };
  #boundary: Level | undefined;
  readonly #told = { usageMs: -Infinity, sitesMs: -Infinity, changes: 0, sitesChanges: -1 };
  /** The job's own `Math.random` may be seeded, and must not be drawn on. */
  #random = 0x2545f491;

  constructor(host: AllocatorHost, cudaIndex: Maybe) {
    this.#host = host;
    this.cudaIndex = cudaIndex;
  }

  /** It allocates too fast for each allocation to have a stack by default. */
  get isBusy(): boolean {
    return this.#automatic.oneIn > 1;
  }

  /** How many allocations this one's stack would stand for; 0 if none is to be taken. */
  stackWeight(bytes: number): number {
    if (this.#host.keepsStacks) return 1;
    const { oneIn } = this.#automatic;
    if (oneIn <= 1) return oneIn;
    if (bytes >= ALWAYS_SAMPLED_BYTES) return 1;
    // At random, since a fixed stride would meet the same tensors in every step.
    this.#random = (Math.imul(this.#random, 1664525) + 1013904223) >>> 0;
    return this.#random * oneIn < 2 ** 32 ? oneIn : 0;
  }

  add(bytes: number, weight: number, captured: CapturedStack | undefined): Allocation {
    const call = this.#host.tags.currentUsage(this);
    const allocation = { bytes, call, weight, captured, site: undefined, views: 1 };
    this.allocations++;
    call?.change(bytes, 1);
    if (weight > 0) this.sites.add(allocation);
    this.change(bytes, 1);
    return allocation;
  }

  remove(allocation: Allocation): void {
    allocation.call?.change(-allocation.bytes, -1);
    if (allocation.weight > 0) this.sites.remove(allocation);
    this.change(-allocation.bytes, -1);
  }

  /** Alone, it is for memory that was allocated before the hooks were in place. */
  change(bytes: number, count: number): void {
    const liveBytes = (this.liveBytes += bytes);
    this.liveCount += count;
    if (bytes < 0) {
      if (liveBytes < this.#lowBytes) this.#lowBytes = liveBytes;
      if (liveBytes < this.#stepLow.bytes) this.#stepLow = { bytes: liveBytes, count: this.liveCount };
      return;
    }
    if (liveBytes > this.#phasePeak.bytes) this.#phasePeak.bytes = liveBytes;
    if (liveBytes > this.#sitesPeakBytes) {
      this.#sitesPeakBytes = liveBytes;
      if (this.#takesEveryStack) this.sites.markPeak();
    }
  }

  step(): void {
    if (this.#steps++ > 0) this.#boundary = this.#stepLow;
    this.#stepLow = { bytes: this.liveBytes, count: this.liveCount };
  }

  /** What is due to be said, up to ten times a second. */
  routine(nowMs: number): MessageBody[] {
    this.#automatic.update(nowMs, this.#lowBytes, this.allocations);
    this.#lowBytes = this.liveBytes;
    const told = this.#told;
    const changes = 2 * this.allocations - this.liveCount + this.#host.tags.revision;
    const bodies = this.#peak();
    const isChanged = this.#steps === 0 && changes !== told.changes;
    if (this.#boundary || isChanged || bodies.length > 0 || nowMs - told.usageMs >= HEARTBEAT_MS) {
      bodies.push(this.#usage(this.#boundary));
      this.#boundary = undefined;
      told.usageMs = nowMs;
      told.changes = changes;
    }
    this.sites.readStacks();
    if (!this.#takesStacks) return bodies;
    if (nowMs - told.sitesMs >= SITES_EVERY_MS * (changes === told.sitesChanges ? 4 : 1)) {
      bodies.push(this.#siteList('sample'));
      told.sitesMs = nowMs;
      told.sitesChanges = changes;
    }
    return bodies;
  }

  /** A fresh reading, after the peak since the last edge; with a `moment`, the sites too. */
  atEdge(moment?: AllocatorSites['moment']): MessageBody[] {
    const bodies = [...this.#peak(), this.#usage()];
    this.#phasePeak.bytes = this.#phasePeak.toldBytes = this.liveBytes;
    this.#boundary = undefined;
    if (moment && (this.#takesStacks || !this.sites.isEmpty)) bodies.push(this.#siteList(moment));
    return bodies;
  }

  /** The last word of an allocator whose thread is ending. */
  freeAll(): MessageBody[] {
    this.change(-this.liveBytes, -this.liveCount);
    return [{ ...this.#usage(), tags: [] }];
  }

  /** A profile that starts now wants what its own peak is made of, even if an earlier one was higher. */
  forgetSitesPeak(): void {
    this.#sitesPeakBytes = -1;
    this.change(0, 0);
  }

  get #takesEveryStack(): boolean {
    return this.#host.keepsStacks || this.#host.allocatesRarely;
  }

  get #takesStacks(): boolean {
    return this.#takesEveryStack || this.#automatic.oneIn > 0;
  }

  /** A phase's peak that sets no record would not show in `peakLiveBytes`, so it is told as a reading of its own. */
  #peak(): MessageBody[] {
    const bodies: MessageBody[] = [];
    const { bytes, toldBytes } = this.#phasePeak;
    if (bytes > Math.max(toldBytes, this.liveBytes) && bytes <= this.#peakBytes)
      bodies.push({ ...this.#usage(), liveBytes: bytes, liveCount: null });
    this.#phasePeak.toldBytes = bytes;
    this.#peakBytes = Math.max(this.#peakBytes, bytes);
    const sites = this.sites.takePeak();
    if (sites) bodies.push({ ...this.#siteList('peak', sites), liveBytes: this.#sitesPeakBytes });
    return bodies;
  }

  #usage(boundary?: Level): MessageBody & { kind: 'usage' } {
    const heldBy = this.sites.fastest && usageOf(this.sites.fastest).heldBy;
    return {
      kind: 'usage',
      liveBytes: boundary?.bytes ?? this.liveBytes,
      liveCount: boundary?.count ?? this.liveCount,
      reservedBytes: null,
      atBoundary: boundary !== undefined,
      steps: this.#steps || null,
      peakLiveBytes: this.#peakBytes,
      peakReservedBytes: null,
      retries: null,
      failures: null,
      dataWaitMs: null,
      parameterBytes: null,
      gradientBytes: null,
      optimizerBytes: null,
      tags: this.#host.tags.usageIn(this),
      ...(heldBy && { holders: [heldBy] }),
    };
  }

  #siteList(moment: AllocatorSites['moment'], sites = this.sites.list()): MessageBody & { kind: 'sites' } {
    const sampledOneIn = this.#takesEveryStack ? 1 : this.#automatic.oneIn || 1;
    return {
      kind: 'sites',
      moment,
      liveBytes: this.liveBytes,
      steps: this.#steps || null,
      sampledOneIn,
      sites,
    };
  }
}
