import type { AllocationsReport, Site } from '../../model/allocations.js';
import type { AllocationsComparison, LedgerComparison, SiteComparison } from '../../model/comparison.js';
import type { Maybe } from '../../model/metrics.js';
import { highestKnown, sumOfKnown } from '../../model/totals.js';
import { allocatorKind } from '../../wording/sites.js';
import { change } from './change.js';

/** A card's index in each run. Null stands for the allocators on no card, and undefined for a card that a run lacks. */
export type DevicePair = [before: Maybe | undefined, after: Maybe | undefined];

type LedgerFigures = Record<Exclude<keyof LedgerComparison, 'device'>, Maybe>;

function figuresOn(report: AllocationsReport | null, device: Maybe | undefined): LedgerFigures {
  const ledger = report?.ledgers.find((each) => each.device === device);
  const processes = ledger?.processes ?? [];
  const allocators = report?.allocators.filter((each) => each.device === device) ?? [];
  return {
    // Allocators need not peak together, so their peaks do not add up.
    peakLiveBytes: highestKnown(allocators.map((each) => each.peakLiveBytes)),
    peakReservedBytes: highestKnown(allocators.map((each) => each.peakReservedBytes)),
    liveBytes: sumOfKnown(processes.map((each) => each.liveBytes)),
    cachedBytes: sumOfKnown(processes.map((each) => each.cachedBytes)),
    outsideBytes: sumOfKnown(processes.map((each) => each.outsideBytes)),
    otherBytes: ledger?.otherBytes ?? null,
  };
}

function compareLedgers(
  before: AllocationsReport | null,
  after: AllocationsReport | null,
  [from, to]: DevicePair,
) {
  const [earlier, later] = [figuresOn(before, from), figuresOn(after, to)];
  if ([earlier, later].flatMap(Object.values).every((figure) => figure === null)) return [];
  const fields = Object.keys(earlier) as (keyof LedgerFigures)[];
  const changes = Object.fromEntries(fields.map((field) => [field, change(earlier[field], later[field])]));
  return { device: to ?? from ?? null, ...changes } as LedgerComparison;
}

/** Each function's lines, over all processes and cards. A file goes by its name, since checkouts differ. */
function linesByFunction(sites: readonly Site[]): Map<string, Site[]> {
  const functions = new Map<string, Site[]>();
  for (const site of sites) {
    const { allocator, tag, frame } = site;
    const key = JSON.stringify([
      allocatorKind(allocator),
      tag,
      frame?.file.split(/[\\/]/).at(-1),
      frame?.name,
    ]);
    const lines = functions.get(key) ?? [];
    const known = lines.find((other) => other.frame?.line === frame?.line);
    if (known) known.liveBytes += site.liveBytes;
    else lines.push({ ...site });
    functions.set(key, lines);
  }
  return functions;
}

/** An edit moves lines. So within a function, equal sizes are matched first, then equal lines, then the last two left. */
function pairLines(before: Site[], after: Site[]): [Site | undefined, Site | undefined][] {
  const [earlier, later] = [new Set(before), new Set(after)];
  const sameSize = (a: Site, b: Site) => a.liveBytes === b.liveBytes;
  const sameLine = (a: Site, b: Site) => a.frame?.line === b.frame?.line;
  const tests = [
    (a: Site, b: Site) => sameSize(a, b) && sameLine(a, b),
    sameSize,
    sameLine,
    () => earlier.size === 1 && later.size === 1,
  ];
  const pairs: [Site | undefined, Site | undefined][] = [];
  for (const isSame of tests) {
    for (const site of later) {
      const match = [...earlier].find((other) => isSame(other, site));
      if (!match) continue;
      pairs.push([match, site]);
      earlier.delete(match);
      later.delete(site);
    }
  }
  for (const site of earlier) pairs.push([site, undefined]);
  for (const site of later) pairs.push([undefined, site]);
  return pairs;
}

function compareSites(before?: readonly Site[], after?: readonly Site[]): SiteComparison[] {
  // Against a run that kept no stacks, every line would seem new.
  const isPlaced = (sites: readonly Site[]) =>
    sites.length === 0 || sites.some(({ frame, tag }) => frame !== null || tag !== null);
  if (!before || !after || !isPlaced(before) || !isPlaced(after)) return [];
  const [earlier, later] = [linesByFunction(before), linesByFunction(after)];
  return [...new Set([...earlier.keys(), ...later.keys()])]
    .flatMap((key) => pairLines(earlier.get(key) ?? [], later.get(key) ?? []))
    .flatMap(([from, to]): SiteComparison[] => {
      const site = to ?? from;
      const liveBytes = change(from?.liveBytes ?? 0, to?.liveBytes ?? 0);
      if (!site || liveBytes.difference === 0) return [];
      return [{ allocator: allocatorKind(site.allocator), tag: site.tag, frame: site.frame, liveBytes }];
    })
    .sort((a, b) => Math.abs(b.liveBytes.difference ?? 0) - Math.abs(a.liveBytes.difference ?? 0));
}

/** A report that was stored before there were agents has no `allocations`. */
export function compareAllocations(
  cards: readonly DevicePair[],
  before: AllocationsReport | null = null,
  after: AllocationsReport | null = null,
): AllocationsComparison | null {
  if (!before && !after) return null;
  const places: DevicePair[] = [...cards, [null, null]];
  return {
    ledgers: places.flatMap((pair) => compareLedgers(before, after, pair)),
    peak: compareSites(before?.peak, after?.peak),
    end: compareSites(before?.end, after?.end),
  };
}
