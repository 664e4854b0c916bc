import type { GrowingSite, SiteUsage } from '../../../../model/allocations.js';
import { MOST_SITES } from '../../../../model/allocations.js';
import { siteKey, type SiteList, siteOf } from '../../../../model/sites.js';
import { sumOfKnown } from '../../../../model/totals.js';

/** More than this many lines would not be read. */
const MOST_GROWING = 8;
/** Enough to find a site's rate from about when a leak began. */
const MOST_RECORDS = 16;
/** Sites drop in and out of an agent's lists, so a few lists' worth are remembered. */
const MOST_FOLLOWED = 4 * MOST_SITES;

/** A site that varies with the batch sets this many records before its first fall only about once in a hundred runs. */
const STEADY_RECORDS = 5;

/** What a site held in one list. */
interface Holding {
  timeMs: number;
  /** Steps, or its tag's calls; NaN when unknown. */
  steps: number;
  bytes: number;
  count: number;
  stacksSinceMs?: number;
  /** How long stacks had been on for, in all. */
  watchedMs: number;
}

interface FollowedSite {
  /** As of its latest record, with the latest holder that was named. */
  usage: SiteUsage;
  /** Each time that it held more than ever, after the holding that it began from. */
  records: Holding[];
  /** It has held less than at its latest record. */
  hasShrunk: boolean;
}

interface Candidate {
  site: GrowingSite;
  /** Whether it grew more than once in the number of its objects, or often in size and never shrank. */
  isRepeated: boolean;
}

/** One line of the user's can allocate through many of a library's stacks. */
function byLine(sites: readonly GrowingSite[]): GrowingSite[] {
  const lines = new Map<string, GrowingSite>();
  for (const site of sites.toSorted(fastestFirst)) {
    const key = JSON.stringify([site.frame?.file, site.frame?.line, site.tag]);
    const line = lines.get(key);
    if (!line) {
      lines.set(key, site);
      continue;
    }
    line.liveBytes += site.liveBytes;
    line.count += site.count;
    line.grownBytes += site.grownBytes;
    line.bytesPerSecond = sumOfKnown([line.bytesPerSecond, site.bytesPerSecond]);
    line.bytesPerStep = sumOfKnown([line.bytesPerStep, site.bytesPerStep]);
    line.heldBy ??= site.heldBy;
  }
  return [...lines.values()].sort(fastestFirst);
}

/** Whether two texts such as `kept, a list of 212 tensors` are about one collection, and the first has more in it. */
function isLonger(heldBy: string | null, other: string | null): boolean {
  const [one, two] = [heldBy, other].map((text) => /^(.*, an? \w+) of (\d+) /.exec(text ?? ''));
  return one?.[1] === two?.[1] && Number(one?.[2]) > Number(two?.[2]);
}

function gainBetween(from: Holding, to: Holding) {
  return { bytes: to.bytes - from.bytes, ms: to.timeMs - from.timeMs, steps: to.steps - from.steps };
}

/** Leaves out the stretches in which stacks were off, where a site seems to stand still. */
function gainWithStacksOn(records: readonly Holding[]) {
  const gains = records.flatMap((to, at) => {
    const from = records[at - 1];
    return from && from.stacksSinceMs === to.stacksSinceMs ? gainBetween(from, to) : [];
  });
  if (gains.length === 0) return undefined;
  return gains.reduce((a, b) => ({ bytes: a.bytes + b.bytes, ms: a.ms + b.ms, steps: a.steps + b.steps }));
}

/** Whether stacks have been on for longer since a site last grew than it ever took to grow again. */
function isOverdue(records: readonly Holding[], watchedMs: number): boolean {
  const times = records.map((record) => record.watchedMs);
  const waitsMs = times.map((timeMs, at) => timeMs - (times[at - 1] ?? timeMs));
  return watchedMs - Math.max(...times) > Math.max(...waitsMs);
}

function fastestFirst(a: GrowingSite, b: GrowingSite): number {
  return Number(b.bytesPerSecond) - Number(a.bytesPerSecond) || b.count - a.count;
}

/**
 * Which of an allocator's sites keep growing. A site that only holds the latest step's tensors can differ by more
 * between two lists than a leak does, so it takes repeated records in the number of its objects, or a size that only rises.
 */
export class SiteGrowth {
  readonly #sites = new Map<string, FollowedSite>();
  #last: { list: SiteList; stepsOf: (tag: string | null) => number; watchedMs: number } | undefined;

  /** `callsOf` gives how many calls a tag had ended by then. */
  add(list: SiteList, callsOf: (tag: string) => number): void {
    const stepsOf = (tag: string | null): number => (tag === null ? (list.steps ?? NaN) : callsOf(tag));
    const { list: previous = list, watchedMs: untilThenMs = 0 } = this.#last ?? {};
    const watchedMs =
      untilThenMs + (previous.stacksSinceMs === list.stacksSinceMs ? list.timeMs - previous.timeMs : 0);
    for (const usage of list.sites) {
      if (usage.stack.length === 0 && usage.heldBy === null) continue;
      const { liveBytes: bytes, count, tag } = usage;
      const site = this.#follow(usage);
      const best = site.records.at(-1);
      site.hasShrunk ||= best !== undefined && bytes < best.bytes;
      const heldBy = isLonger(site.usage.heldBy, usage.heldBy)
        ? site.usage.heldBy
        : (usage.heldBy ?? site.usage.heldBy);
      if (best && bytes <= best.bytes && count <= best.count) {
        site.usage = { ...site.usage, heldBy: site.usage.heldBy ?? heldBy };
        continue;
      }
      site.usage = { ...usage, heldBy };
      if (site.records.length === MOST_RECORDS) site.records = site.records.filter((_, at) => at % 2 === 0);
      site.records.push({
        timeMs: list.timeMs,
        steps: stepsOf(tag),
        bytes: Math.max(bytes, best?.bytes ?? 0),
        count: Math.max(count, best?.count ?? 0),
        stacksSinceMs: list.stacksSinceMs,
        watchedMs,
      });
    }
    this.#last = { list, stepsOf, watchedMs };
  }

  /** Takes in holders that were counted again. One that has shrunk is being cleaned up, and no longer shows the leak. */
  recount(holders: readonly string[]): void {
    for (const site of this.#sites.values()) {
      const heldBy = holders.find((holder) => isLonger(holder, site.usage.heldBy));
      if (heldBy !== undefined) site.usage = { ...site.usage, heldBy };
    }
  }

  /** The sites that grew between two times, and under a tag if one is given. */
  between(fromMs: number, toMs: number, tag: string | null): GrowingSite[] {
    const followed = [...this.#sites.values()].filter(({ usage }) => tag === null || usage.tag === tag);
    const candidates = followed.flatMap((site) => this.#growthOf(site, fromMs, toMs) ?? []);
    const repeated = candidates.filter(({ isRepeated }) => isRepeated);
    const sites = (repeated.length > 0 ? repeated : candidates).map(({ site }) => site);
    return byLine(sites).slice(0, MOST_GROWING);
  }

  #follow(usage: SiteUsage): FollowedSite {
    const key = siteKey(usage);
    const last = this.#last;
    // A site that the last list left out held nothing, or too little to be sent.
    const site = this.#sites.get(key) ?? {
      usage,
      records: last
        ? [
            {
              timeMs: last.list.timeMs,
              steps: last.stepsOf(usage.tag),
              bytes: 0,
              count: 0,
              watchedMs: last.watchedMs,
            },
          ]
        : [],
      hasShrunk: false,
    };
    this.#sites.delete(key);
    this.#sites.set(key, site);
    const [stalest] = this.#sites.size > MOST_FOLLOWED ? this.#sites.keys() : [];
    if (stalest !== undefined) this.#sites.delete(stalest);
    return site;
  }

  #growthOf(
    { usage, records, hasShrunk }: FollowedSite,
    fromMs: number,
    toMs: number,
  ): Candidate | undefined {
    const { list, watchedMs = 0 } = this.#last ?? {};
    const start = Math.max(
      0,
      records.findLastIndex(({ timeMs }) => timeMs <= fromMs),
    );
    const [before, ...since] = records.slice(start);
    const last = since.at(-1);
    if (!list || !before || !last) return undefined;
    // One that was full before half of the time was up is a buffer, not the leak.
    const halfTimeMs = (Math.max(fromMs, before.timeMs) + Math.min(toMs, list.timeMs)) / 2;
    if (last.timeMs < halfTimeMs && isOverdue(since, watchedMs)) return undefined;
    // From one record to another, which is right for a site that grows only now and then too.
    const gain = gainWithStacksOn(since) ?? gainBetween(since.at(-2) ?? before, last);
    const per = (amount: number) => (amount > 0 && last.bytes > 0 ? gain.bytes / amount : null);
    const site = {
      ...siteOf(list, usage),
      grownBytes: last.bytes - before.bytes,
      bytesPerSecond: per(gain.ms / 1000),
      bytesPerStep: per(gain.steps),
    };
    const additions = since.filter(({ count }, at) => count > (since[at - 1] ?? before).count).length;
    return { site, isRepeated: additions > 1 || (!hasShrunk && since.length >= STEADY_RECORDS) };
  }
}
