import type { AllocatorOrigin, AllocatorSites, GrowingSite, Site, SiteUsage } from './allocations.js';
import { userFrame } from './stack.js';

type Owner = Omit<AllocatorOrigin, 'timeMs'>;

/** An allocator's sites at one time. */
export type SiteList = AllocatorOrigin & AllocatorSites;

/** The same for a site in each of its allocator's lists. */
export function siteKey({ stack, tag }: SiteUsage): string {
  return JSON.stringify([tag, stack.map(({ file, line }) => [file, line])]);
}

export function siteOf({ pid, device, allocator }: Owner, usage: SiteUsage): Site {
  const { tag, stack, liveBytes, count, heldBy } = usage;
  return { pid, device, allocator, tag, frame: userFrame(stack), stack, liveBytes, count, heldBy };
}

/** Sites that add up to `liveBytes`: those with no stack or tag join the remainder, and sampled ones shrink to fit. */
export function withRemainder(owner: Owner, sites: readonly SiteUsage[], liveBytes: number): Site[] {
  const isPlaced = ({ stack, tag, heldBy }: SiteUsage) => stack.length > 0 || tag !== null || heldBy !== null;
  const placed = sites.filter(isPlaced);
  const scale = Math.min(1, liveBytes / placed.reduce((sum, site) => sum + site.liveBytes, 0)) || 0;
  const fitted = placed.map((site) => ({ ...site, liveBytes: Math.floor(site.liveBytes * scale) }));
  const remainder: SiteUsage = {
    stack: [],
    tag: null,
    heldBy: null,
    liveBytes: fitted.reduce((left, site) => left - site.liveBytes, liveBytes),
    count: sites.reduce((sum, site) => sum + (isPlaced(site) ? 0 : site.count), 0),
  };
  const all = remainder.liveBytes > 0 ? [...fitted, remainder] : fitted;
  return all.map((site) => siteOf(owner, site));
}

/** The sites that hold more in one list than in an earlier one, the largest gain first. */
export function grownSites(before: SiteList, after: SiteList): GrowingSite[] {
  const bytesBefore = new Map(before.sites.map((site) => [siteKey(site), site.liveBytes]));
  const seconds = (after.timeMs - before.timeMs) / 1000;
  const steps = (after.steps ?? NaN) - (before.steps ?? NaN);
  return after.sites
    .map((site): GrowingSite => {
      const grownBytes = site.liveBytes - (bytesBefore.get(siteKey(site)) ?? 0);
      const per = (count: number) => (count > 0 ? grownBytes / count : null);
      return { ...siteOf(after, site), grownBytes, bytesPerSecond: per(seconds), bytesPerStep: per(steps) };
    })
    .filter(({ grownBytes }) => grownBytes > 0)
    .sort((a, b) => b.grownBytes - a.grownBytes);
}
