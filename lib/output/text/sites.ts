import type { GrowingSite, Site } from '../../model/allocations.js';
import { formatBytes } from '../../model/units.js';
import { nameFrame, type SiteFact, siteFacts, siteRate } from '../../wording/sites.js';
import type { Style } from './style.js';
import { wrap } from './wrap.js';

/** Sites after the first get a line each, up to this many. The JSON report has the rest. */
const MOST_OTHERS = 3;
const LABEL_COLUMNS = 'under the tag '.length;

function amountOf(site: Site | GrowingSite): string {
  return 'grownBytes' in site ? siteRate(site) : formatBytes(site.liveBytes);
}

/** The first site in full, and the next few in brief, each with its rate or else its size. */
export function sitesFacts(sites: readonly (Site | GrowingSite)[], folder?: string): SiteFact[] {
  const [first, ...others] = sites;
  if (!first) return [];
  const facts = siteFacts(first, folder);
  if (facts[0] && others.length > 0) facts[0].value += ` (${amountOf(first)})`;
  for (const site of others.slice(0, MOST_OTHERS)) {
    const place = site.frame ? nameFrame(site.frame, folder) : 'no known line';
    facts.push({ label: 'also at', value: `${place} (${amountOf(site)})` });
  }
  return facts;
}

/** The `allocated at` and `held by` lines, with paths that open from the working folder. */
export function siteLines(sites: readonly (Site | GrowingSite)[], { width, paint }: Style): string[] {
  return sitesFacts(sites, process.cwd()).flatMap(({ label, value }, at) =>
    wrap(value, width, `  ${label.padEnd(LABEL_COLUMNS)}`).map((line) =>
      at === 0 ? paint.bold(line) : line,
    ),
  );
}
