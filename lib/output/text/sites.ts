import type { GrowingSite, Site } from '../../model/allocations.js';
import { formatBytes } from '../../model/units.js';
import { nameFrame, type SiteFact, siteFacts, siteRate } from '../../wording/sites.js';
import type { Style } from './style.js';
import { wrap } from './wrap.js';

/** Sites after the first get a line each, up to this many. The JSON report has the rest. */
export const MOST_OTHER_SITES = 3;
/** A site with less than this share of the first's memory is not worth a line. */
const NOTABLE_SHARE = 0.02;
const LABEL_COLUMNS = 'under the tag '.length;

function bytesOf(site: Site | GrowingSite): number {
  return 'grownBytes' in site ? site.grownBytes : site.liveBytes;
}

function amountOf(site: Site | GrowingSite): string {
  return 'grownBytes' in site ? siteRate(site) : formatBytes(site.liveBytes);
}

/** The first site in full, and the next few in brief, each with its rate or else its size. */
export function sitesFacts(
  sites: readonly (Site | GrowingSite)[],
  folder?: string,
  mostOthers = MOST_OTHER_SITES,
): SiteFact[] {
  const [first, ...rest] = sites;
  if (!first) return [];
  const others = rest.filter((site) => bytesOf(site) >= NOTABLE_SHARE * bytesOf(first)).slice(0, mostOthers);
  const facts = siteFacts(first, folder);
  if (facts[0] && others.length > 0) facts[0].value += ` (${amountOf(first)})`;
  for (const site of others) {
    const place = site.frame ? nameFrame(site.frame, folder) : 'no known line';
    facts.push({ label: 'also at', value: `${place} (${amountOf(site)})` });
  }
  return facts;
}

/** A path that is too long for a line loses its first folders, so that the file and line stay whole. */
function fitPath(text: string, width: number): string {
  return text.replace(/^\S*[\\/]\S*/, (path) => {
    const tail = path.slice(1 - width);
    return path.length > width && /[\\/]/.test(tail) ? `…${tail.slice(tail.search(/[\\/]/))}` : path;
  });
}

/** The `allocated at` and `held by` lines, with paths that open from the working folder. */
export function siteLines(
  sites: readonly (Site | GrowingSite)[],
  { width, paint }: Style,
  mostOthers?: number,
): string[] {
  return sitesFacts(sites, process.cwd(), mostOthers).flatMap(({ label, value }, at) =>
    wrap(fitPath(value, width - LABEL_COLUMNS - 2), width, `  ${label.padEnd(LABEL_COLUMNS)}`).map((line) =>
      at === 0 ? paint.bold(line) : line,
    ),
  );
}
