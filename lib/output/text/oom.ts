import type { Site } from '../../model/allocations.js';
import type { OomExplanation } from '../../model/oom.js';
import { deviceLabel } from '../../wording/out-of-memory.js';
import { adviceLines } from './advice.js';
import type { EvidenceView } from './evidence.js';
import { bytes } from './figures.js';
import { siteLines } from './sites.js';
import { type Style, styleOf, type TextOptions } from './style.js';
import { oomTitle } from './verdict.js';
import { wrap, wrapItems } from './wrap.js';

/** What the error said, leaving out what it did not. */
export function oomFacts(oom: OomExplanation): EvidenceView['facts'] {
  return Object.entries({
    framework: oom.framework,
    [deviceLabel(oom)]: oom.gpu?.toString() ?? null,
    requested: bytes(oom.requestedBytes),
    free: bytes(oom.freeBytes),
    allocated: bytes(oom.allocatedBytes),
    reserved: bytes(oom.reservedBytes),
    limit: bytes(oom.limitBytes),
    capacity: bytes(oom.capacityBytes),
    PID: oom.pids.join(', ') || null,
  }).flatMap(([label, value]) => (value === null ? [] : [{ label, value }]));
}

/** A report of an earlier release has none. */
export function oomSites({ sites = [] }: Partial<OomExplanation>): Site[] {
  return sites.filter(({ frame, tag, heldBy }) => (frame ?? tag ?? heldBy) !== null);
}

/** Whatever was live, it is not why one request exceeds the card. */
export function sitesMatter({ cause }: OomExplanation): boolean {
  return cause !== 'single-allocation-too-large';
}

/** A leak's sites are those that grew. Any other cause's are only the largest, which the reader must be told. */
export function oomSitesTitle({ cause }: OomExplanation): string | undefined {
  return cause === 'leak' ? undefined : 'The largest live memory then';
}

export function oomSiteLines(oom: OomExplanation, style: Style, mostOthers?: number): string[] {
  const lines = siteLines(oomSites(oom), style, mostOthers);
  const title = oomSitesTitle(oom);
  return lines.length > 0 && title ? [`  ${title}:`, ...lines] : lines;
}

export function oomEvidenceLines(oom: OomExplanation, { width, paint }: Style): string[] {
  const pairs = oomFacts(oom).map(({ label, value }) => `${label}: ${value}`);
  return wrapItems(pairs, width, '  ').map(paint.dim);
}

/** Why a program ran out of GPU memory, with the figures and next steps. */
export function oomText(oom: OomExplanation, options: TextOptions = {}): string {
  const style = styleOf('oomText', options);
  return [
    ...wrap(`${oomTitle(oom)}${oom.cause === 'unknown' ? '' : ` (${oom.cause})`}`, style.width).map(
      style.paint.critical,
    ),
    ...wrap(oom.summary, style.width, '  '),
    ...oomSiteLines(oom, style),
    ...oomEvidenceLines(oom, style),
    ...adviceLines(oom.advice, style),
  ].join('\n');
}

/** What to say of a text that holds no such error. */
export function noOomText(hint: string | null, options: TextOptions): string {
  const next = hint ?? "If the job was only 'Killed', look at the host's memory.";
  const text = `No GPU out-of-memory error was found in this text. ${next}`;
  return wrap(text, styleOf('noOomText', options).width).join('\n');
}
