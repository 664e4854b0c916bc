import type {
  AgentStatus,
  AllocationRecord,
  AllocatorOrigin,
  AllocatorUsage,
  StepScaling,
} from '../../model/allocations.js';
import type { Maybe } from '../../model/metrics.js';
import type { SiteList } from '../../model/sites.js';
import type { Card } from './card.js';
import type { Holder } from './holder.js';

/** Processes come and go over a long run; the allocator that has been silent longest makes room. */
export const MOST_ALLOCATORS = 256;

/** One reading of an allocator. */
export type AllocatorReading = AllocatorOrigin & AllocatorUsage;

/** One process's allocator on one card, as its agent reports it. */
export class Allocator {
  readonly key: string;
  readonly name: string;
  readonly pid: Maybe;
  /** Null for a CPU back end, and for a card that is not watched. */
  readonly device: Maybe;
  /** The run's first reading, and the latest. */
  first: AllocatorReading | undefined;
  usage: AllocatorReading | undefined;
  /** The first `sample` list, the highest `peak`, and the latest of each other moment. */
  readonly sites: Partial<Record<SiteList['moment'] | 'first', SiteList>> = {};
  scaling: StepScaling | undefined;
  /** The highest during the run; NaN when unknown. */
  peakLiveBytes = NaN;
  peakReservedBytes = NaN;
  /** What its process holds on the card beyond all of its allocators' pools; NaN when unknown. */
  outsideBytes = NaN;
  /** Its process has left the card. */
  ended = false;
  /** Whether the run began before its process did, so that all of its totals belong to the run. */
  readonly #seenFromStart: boolean;

  /** @internal */
  constructor(key: string, { allocator, pid, device }: AllocatorOrigin, seenFromStart: boolean) {
    this.key = key;
    this.name = allocator;
    this.pid = pid;
    this.device = device;
    this.#seenFromStart = seenFromStart;
  }

  /** What it has taken from the card, live or cached; 0 when unknown. */
  get poolBytes(): number {
    return Math.max(this.usage?.reservedBytes ?? 0, this.usage?.liveBytes ?? 0);
  }

  /** How far a figure has moved during the run. */
  change(field: 'liveBytes' | 'steps' | 'retries' | 'failures' | 'dataWaitMs'): Maybe {
    const latest = this.usage?.[field] ?? null;
    return latest === null || this.#seenFromStart ? latest : latest - (this.first?.[field] ?? 0);
  }

  /** @internal */
  add(record: Exclude<AllocationRecord, { kind: 'agent' }>): void {
    this.ended = false;
    if (record.kind === 'scaling') this.scaling = record;
    else if (record.kind === 'usage') {
      this.first ??= record;
      this.usage = record;
      this.#raisePeak('peakLiveBytes', record.liveBytes);
      this.#raisePeak('peakReservedBytes', record.reservedBytes);
    } else if (record.moment !== 'peak' || record.liveBytes >= (this.sites.peak?.liveBytes ?? 0)) {
      this.sites[record.moment] = record;
      if (record.moment === 'sample') this.sites.first ??= record;
    }
  }

  #raisePeak(field: 'peakLiveBytes' | 'peakReservedBytes', nowBytes: Maybe): void {
    const exactBytes = this.usage?.[field] ?? null;
    // A peak that already stood at the first reading may be from before the run.
    const isOurs = this.#seenFromStart || exactBytes !== this.first?.[field];
    for (const bytes of [nowBytes, isOurs ? exactBytes : null]) {
      if (bytes !== null && !(bytes < this[field])) this[field] = bytes;
    }
  }
}

/** The level of memory below a process: the allocators that agents report. */
export class Allocators {
  /** The latest word from each agent, on each framework. */
  readonly agents = new Map<string, AllocatorOrigin & AgentStatus>();
  /** Whether any were dropped to stay within the limit. */
  overflowed = false;
  readonly #byKey = new Map<string, Allocator>();

  get size(): number {
    return this.#byKey.size;
  }

  /** Those that have ended too. */
  all(): Allocator[] {
    return [...this.#byKey.values()];
  }

  /** Those that are still on a card. */
  on({ index }: Card): Allocator[] {
    return this.all().filter(({ device, ended }) => device === index && !ended);
  }

  of(holder: Holder): Allocator[] {
    if (this.#byKey.size === 0) return [];
    return this.on(holder.card).filter((allocator) => holderOf(allocator, holder.card) === holder);
  }

  /**
   * Gives the allocator that a record is about, unless it is about an agent.
   * @internal
   */
  add(record: AllocationRecord, card: Card | undefined, seenFromStart: boolean): Allocator | undefined {
    const key = `allocator/${record.device ?? ''}/${record.pid ?? ''}/${record.allocator}`;
    if (record.kind === 'agent') {
      this.#keep(this.agents, `${key}/${record.problem === null}`, record);
      return undefined;
    }
    const allocator = this.#byKey.get(key) ?? new Allocator(key, record, seenFromStart);
    const { poolBytes, usage } = allocator;
    allocator.add(record);
    this.#keep(this.#byKey, key, allocator);
    if (card && record.kind === 'usage' && card.listedMs > (usage?.timeMs ?? -Infinity))
      this.#measureOutside(allocator, card, allocator.poolBytes - poolBytes);
    return allocator;
  }

  /** @internal */
  endWith({ process, card }: Holder): void {
    for (const allocator of this.on(card)) if (allocator.pid === process?.pid) allocator.ended = true;
  }

  /**
   * The list was read somewhere between two readings of the pool, so it only bounds what lies outside. The figure
   * moves no further than it must, which keeps a growing pool from showing as growth outside it.
   */
  #measureOutside(allocator: Allocator, card: Card, grownBytes: number): void {
    const listedBytes = card.processes?.find(({ pid }) => pid === allocator.pid)?.memoryBytes ?? NaN;
    const siblings = this.on(card).filter(({ pid }) => pid === allocator.pid);
    const leftBytes = siblings.reduce((left, { poolBytes }) => left - poolBytes, listedBytes);
    if (Number.isNaN(leftBytes)) return;
    const [least, most] = [leftBytes + Math.min(0, grownBytes), leftBytes + Math.max(0, grownBytes)];
    const outsideBytes = Math.max(0, least, Math.min(most, allocator.outsideBytes || 0));
    for (const sibling of siblings) sibling.outsideBytes = outsideBytes;
  }

  #keep<Value>(map: Map<string, Value>, key: string, value: Value): void {
    map.delete(key);
    map.set(key, value);
    const [stalest] = map.size > MOST_ALLOCATORS ? map.keys() : [];
    if (stalest !== undefined) this.overflowed = map.delete(stalest);
  }
}

/** The holder whose memory an allocator's is part of. Its process may be listed without its memory, under another PID, or not at all. */
export function holderOf({ pid }: Allocator, card: Card): Holder {
  const own = card.holders.find(({ process, bytes }) => process?.pid === pid && bytes >= 0);
  const isAnothers = ({ process }: Holder) => process !== null && (process.stranger || process.inJob);
  return own ?? (pid !== null && isAnothers(card.mainHolder) ? card.rest : card.mainHolder);
}
