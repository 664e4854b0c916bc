import { MOST_SITES, type SiteUsage } from '../model/allocations.js';
import { describeHolder, type Holder } from './holders/search.js';
import { type CapturedStack, readStack, type Stack } from './stacks.js';
import type { CallUsage } from './tags.js';

/** Past this, new sites count as having no stack. */
const MOST_LIVE_SITES = 4096;
/** Reading this many stacks takes tens of milliseconds, with source maps too. */
const MOST_UNREAD_STACKS = 512;

/** What is live from one stack, under one tag. */
export interface SiteTotal extends Omit<SiteUsage, 'heldBy'> {
  readonly key: string;
  readonly column: number;
  /** What it held when it was first listed. */
  firstBytes: number | undefined;
  /** The most that it has held when listed, and how often that has gone up. */
  mostBytes: number;
  rises: number;
  holder: Holder | undefined;
}

/** One buffer, session or context. It never refers to the thing itself. */
export interface Allocation {
  readonly bytes: number;
  readonly call: CallUsage | undefined;
  /** How many allocations it stands for in its site; 0 when no stack was taken. */
  readonly weight: number;
  captured: CapturedStack | undefined;
  site: SiteTotal | undefined;
  /** How many of the framework's objects share it. */
  views: number;
}

function siteKey({ key }: Stack, { call }: Allocation): string {
  return `${call?.tag.name ?? ''}\n${key}`;
}

function shift(site: SiteTotal, { bytes, weight }: Allocation, sign: 1 | -1): void {
  site.liveBytes += sign * weight * bytes;
  site.count += sign * weight;
}

export function usageOf({ stack, tag, liveBytes, count, holder }: SiteTotal): SiteUsage {
  return { stack, tag, liveBytes, count, heldBy: holder ? describeHolder(holder) : null };
}

function growingOf(sites: SiteTotal[]): SiteTotal[] {
  const grownBytes = ({ liveBytes, firstBytes = liveBytes }: SiteTotal) => liveBytes - firstBytes;
  return sites.filter((site) => grownBytes(site) > 0).sort((a, b) => grownBytes(b) - grownBytes(a));
}

/** Half of the places go to the sites that have grown most, and the rest to the largest. */
function listOf(sites: SiteTotal[], growing: SiteTotal[] = []): SiteUsage[] {
  const largest = sites.sort((a, b) => b.liveBytes - a.liveBytes);
  return [...new Set([...growing.slice(0, MOST_SITES / 2), ...largest])].slice(0, MOST_SITES).map(usageOf);
}

/** An allocator's live memory by stack and tag: now, and at its peak. */
export class Sites {
  /** The one that had grown most at the last listing. */
  fastest: SiteTotal | undefined;
  readonly #byKey = new Map<string, SiteTotal>();
  /** Most allocations are freed within a step, and their stacks are never read. */
  readonly #unread = new Set<Allocation>();
  /** What has changed since a peak that has yet to be listed, so that a new peak costs nothing. */
  #sincePeak: { added: Set<Allocation>; removed: Allocation[] } | undefined;

  get isEmpty(): boolean {
    return this.#byKey.size + this.#unread.size === 0;
  }

  add(allocation: Allocation): void {
    this.#unread.add(allocation);
    this.#sincePeak?.added.add(allocation);
    if (this.#unread.size > MOST_UNREAD_STACKS) this.readStacks();
  }

  remove(allocation: Allocation): void {
    if (this.#sincePeak?.added.delete(allocation) === false) this.#sincePeak.removed.push(allocation);
    const { site } = allocation;
    if (this.#unread.delete(allocation) || !site) return;
    shift(site, allocation, -1);
    if (site.count === 0) this.#byKey.delete(site.key);
  }

  markPeak(): void {
    const since = this.#sincePeak;
    if (!since || since.added.size + since.removed.length > 0)
      this.#sincePeak = { added: new Set(), removed: [] };
  }

  all(): SiteTotal[] {
    this.readStacks();
    return [...this.#byKey.values()];
  }

  list(): SiteUsage[] {
    const sites = this.all();
    for (const site of sites) {
      site.firstBytes ??= site.liveBytes;
      if (site.liveBytes > site.mostBytes) site.rises++;
      site.mostBytes = Math.max(site.mostBytes, site.liveBytes);
    }
    const growing = growingOf(sites);
    this.fastest = growing[0];
    return listOf(sites, growing);
  }

  /** The sites at the last `markPeak`, once. */
  takePeak(): SiteUsage[] | undefined {
    const since = this.#sincePeak;
    if (!since) return undefined;
    this.#sincePeak = undefined;
    const atPeak = new Map(this.all().map((site) => [site.key, { ...site }]));
    const undo = (allocation: Allocation, sign: 1 | -1) => {
      const site = allocation.site ?? this.#siteOf(allocation);
      if (!site) return;
      const then = atPeak.get(site.key) ?? { ...site, liveBytes: 0, count: 0 };
      atPeak.set(site.key, then);
      shift(then, allocation, sign);
    };
    for (const allocation of since.added) undo(allocation, -1);
    for (const allocation of since.removed) undo(allocation, 1);
    return listOf([...atPeak.values()].filter(({ count }) => count > 0));
  }

  /** Reads the stacks that are waiting, which lets go of whatever they refer to. */
  readStacks(): void {
    for (const allocation of this.#unread) {
      const site = this.#siteOf(allocation);
      if (!site || (site.count === 0 && this.#byKey.size >= MOST_LIVE_SITES)) continue;
      this.#byKey.set(site.key, (allocation.site = site));
      shift(site, allocation, 1);
    }
    this.#unread.clear();
  }

  #siteOf(allocation: Allocation): SiteTotal | undefined {
    const { captured, call } = allocation;
    if (!captured) return undefined;
    allocation.captured = undefined;
    const stack = readStack(captured);
    const key = siteKey(stack, allocation);
    const nothing = {
      liveBytes: 0,
      count: 0,
      firstBytes: undefined,
      mostBytes: 0,
      rises: 0,
      holder: undefined,
    };
    return (
      this.#byKey.get(key) ?? {
        key,
        stack: stack.frames,
        column: stack.column,
        tag: call?.tag.name ?? null,
        ...nothing,
      }
    );
  }
}
