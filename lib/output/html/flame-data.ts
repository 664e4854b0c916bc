import type { GrowingSite, Site, StackFrame } from '../../model/allocations.js';
import { printable } from '../../model/printable.js';
import type { Report } from '../../model/report.js';
import { isUserFrame } from '../../model/stack.js';
import { namePlace } from '../../wording/ledger.js';
import { nameAllocator, nameFrame } from '../../wording/sites.js';
import { truncate } from '../text/width.js';
import type { FlameFrame, PageFlame } from './page-data.js';

/** More would be thinner than a pixel. */
const MOST_SITES = 250;
const LONGEST_LABEL = 100;
const LONGEST_PATH = 200;

/** Numbers the frames of one graph. */
class Frames {
  readonly all: FlameFrame[] = [];
  readonly #numbers = new Map<string, number>();

  numberOf(kind: FlameFrame['kind'], label: string, path = ''): number {
    const key = JSON.stringify([kind, label, path]);
    const number = this.#numbers.get(key) ?? this.all.length;
    this.#numbers.set(key, number);
    this.all[number] ??= {
      kind,
      label: truncate(printable(label), LONGEST_LABEL),
      path: printable(path.length > LONGEST_PATH ? `…${path.slice(-LONGEST_PATH)}` : path),
    };
    return number;
  }

  ofStack(stack: readonly StackFrame[]): number[] {
    if (stack.length === 0) return [this.numberOf('unknown', 'no stack')];
    return stack
      .toReversed()
      .map((frame) => this.numberOf(isUserFrame(frame) ? 'own' : 'library', nameFrame(frame), frame.file));
  }
}

function ownerOf({ device, pid, allocator }: Site): string {
  return `${namePlace(device)}, ${nameAllocator(allocator)}${pid === null ? '' : ` in PID ${pid}`}`;
}

/** None where no site has a stack or a tag. `sites` has the largest first. */
function flameOf<Row extends Site>(
  id: PageFlame['id'],
  title: string,
  sites: readonly Row[],
  bytesOf: (site: Row) => number,
): PageFlame[] {
  if (sites.every(({ frame, tag }) => frame === null && tag === null)) return [];
  const frames = new Frames();
  const hasOwners = new Set(sites.map(ownerOf)).size > 1;
  const shown = sites.slice(0, MOST_SITES).map((site) => ({
    frames: [
      ...(hasOwners ? [frames.numberOf('group', ownerOf(site))] : []),
      ...(site.tag === null ? [] : [frames.numberOf('group', site.tag)]),
      ...frames.ofStack(site.stack),
    ],
    bytes: bytesOf(site),
    heldBy: site.heldBy && printable(site.heldBy),
  }));
  const restBytes = sites.slice(MOST_SITES).reduce((sum, site) => sum + bytesOf(site), 0);
  if (restBytes > 0)
    shown.push({ frames: [frames.numberOf('unknown', 'smaller sites')], bytes: restBytes, heldBy: null });
  return [{ id, title, frames: frames.all, sites: shown.filter(({ bytes }) => bytes > 0) }];
}

/** The flame graphs of a report. What grew comes first when there is a leak. */
export function flamesOf({ allocations, findings }: Partial<Report>): PageFlame[] {
  if (!allocations) return [];
  const liveBytesOf = (site: Site) => site.liveBytes;
  const peak = flameOf('peak', 'Live at the peak', allocations.peak, liveBytesOf);
  // Stacks that came on by themselves may have missed the peak.
  const live = peak.length > 0 ? peak : flameOf('end', 'Live at the end', allocations.end, liveBytesOf);
  const grown = flameOf('grown', 'What grew', allocations.grown, (site: GrowingSite) => site.grownBytes);
  return findings?.some(({ code }) => code === 'leak') ? [...grown, ...live] : [...live, ...grown];
}
