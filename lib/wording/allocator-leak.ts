// A leak as an allocator's own figures show it.
import type { Site } from '../model/allocations.js';
import type { FindingOf } from '../model/finding.js';
import type { LeakEvidence } from '../model/memory-evidence.js';
import type { Maybe } from '../model/metrics.js';
import { printable } from '../model/printable.js';
import { formatBytes, formatDuration } from '../model/units.js';
import { cardList, cardName } from './cards.js';
import { frameworkAdvice, FRAMEWORKS } from './frameworks.js';
import { counted, formatByteRate, formatForecast, sentences, type Words } from './phrasing.js';
import { adviseSite, allocatorKind, describeSite, nameAllocator } from './sites.js';

interface LeakFacts {
  evidence: LeakEvidence;
  confidence: FindingOf['confidence'];
  devices: readonly number[];
  startMs: number;
  full: boolean;
  slight?: true;
}

interface NamedAllocator {
  name: string;
  pid: Maybe;
  device: Maybe;
}

/** Why an allocator is neither found to leak nor cleared. */
export interface AllocatorQuestion {
  kind: 'growing' | 'few-objects' | 'with-peak' | 'paused' | 'outside' | 'once';
  tag: string | null;
  /** 0 for objects that have no size. */
  grownBytes: number;
  addedCount: number;
  /** The line that grew fastest. */
  site?: Site;
}

/** `54 MiB a step, for 212 steps`. */
function growthOf({ evidence, startMs }: LeakFacts): string {
  const { tag, steps, bytesPerStep, bytesPerSecond, grownCount, latestMs } = evidence;
  const unit = tag === null ? 'step' : 'call';
  const span = steps > 0 ? counted(steps, unit) : formatDuration(latestMs - startMs);
  const rate =
    bytesPerStep === null ? formatByteRate(bytesPerSecond) : `${formatBytes(bytesPerStep)} a ${unit}`;
  if (grownCount === null) return `${rate}, for ${span}`;
  return `${grownCount} more objects left live in ${span}${bytesPerSecond > 0 ? `, about ${rate}` : ''}`;
}

function summarise(facts: LeakFacts, allocator: string): string {
  const { evidence, confidence, devices, full } = facts;
  const { tag, inLiveBytes, secondsToOom } = evidence;
  const title = nameAllocator(allocator);
  const place = sentences(
    facts.slight ? 'Small leak' : confidence === 'confirmed' ? 'Leak' : 'Likely leak',
    tag !== null && `under ${printable(tag)}`,
    devices.length > 0 ? `on ${cardList(devices)}` : `in ${title}`,
    inLiveBytes === false && `outside ${title}'s allocator`,
  );
  return sentences(
    `${place.join(' ')}: ${growthOf(facts)}.`,
    full && 'It filled the card.',
    !full && secondsToOom !== null && `The card fills in about ${formatForecast(secondsToOom)}.`,
  ).join(' ');
}

const KEEP_NUMBERS = 'If it is a list of losses or scores, keep them as plain numbers, not as tensors.';

function advise({ evidence, confidence, slight }: LeakFacts, allocator: string): string[] {
  if (evidence.inLiveBytes === false) {
    return [
      `${nameAllocator(allocator)}'s tensors and cache do not account for this growth. Look at what allocates by itself: a native extension, a second framework, a graphics or video library, or streams, handles and sessions made inside the loop.`,
    ];
  }
  const [site] = evidence.sites;
  const framework = FRAMEWORKS.filter((name) => name === allocatorKind(allocator));
  const steps = site
    ? adviseSite(site)
    : [
        'To see the line, run the job with `gpuscope run --allocations`, or pass { allocations: true } to monitor.track.',
        ...(slight ? [KEEP_NUMBERS] : frameworkAdvice('fix-leak', framework)),
      ];
  return sentences(
    ...steps,
    confidence === 'suspected' && 'If that is a buffer or cache with a limit, measure until it is full.',
  );
}

export function finding(facts: LeakFacts, allocator: string): Words {
  return { summary: summarise(facts, allocator), advice: advise(facts, allocator) };
}

function where({ pid, device }: NamedAllocator): string {
  return sentences(pid !== null && ` in PID ${pid}`, device !== null && ` on ${cardName(device)}`).join('');
}

export function undecided(allocator: NamedAllocator, question: AllocatorQuestion): string {
  const { kind, tag, grownBytes, addedCount, site } = question;
  const title = nameAllocator(allocator.name);
  const live = `${title}'s live memory${tag === null ? '' : ` under ${printable(tag)}`}${where(allocator)}`;
  const amounts = sentences(
    addedCount > 1 && counted(addedCount, 'object'),
    grownBytes > 0 && formatBytes(grownBytes),
  );
  const grew = `grew${amounts.length > 0 ? ` by ${amounts.join(' and ')}` : ''}`;
  const tooLittle = 'not steadily or long enough to tell a leak from warm-up. Measure for longer.';
  const reason = {
    growing: `${live} ${grew} and was not seen to stop, but ${tooLittle}`,
    'with-peak': `${live} ${grew}, and so did what each step needs. Inputs that get longer do that, and so does a tensor that is concatenated to for ever. Measure until the inputs have their full size.`,
    once: `${live} was read only once. Measure for longer.`,
    outside: `The memory outside ${title}'s allocator${where(allocator)} ${grew}, but ${tooLittle}`,
    paused: `${live} ${grew}, and stopped only when the job fell idle, as both loading and a leak would. Measure it while it works.`,
    'few-objects': `${live} ${grew}, while the number of its tensors did not. A key-value cache does that during one answer, and so does a tensor that is concatenated to for ever. Measure several requests.`,
  }[kind];
  return site ? `${reason} What grew most: ${describeSite(site)}.` : reason;
}

export function fellSilent(allocator: NamedAllocator, silentMs: number): string {
  return `${nameAllocator(allocator.name)}'s figures${where(allocator)} are missing for the last ${formatDuration(silentMs)}, so a leak inside its pool may have gone unseen. Keep it tracked to the end of the run.`;
}
