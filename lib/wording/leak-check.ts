// What `checkLeak` says.
import type { GrowingSite } from '../model/allocations.js';
import type { LeakCheck, LeakVerdict } from '../model/leak-check.js';
import { formatBytes } from '../model/units.js';
import { cardName } from './cards.js';
import { frameworkAdvice, likelyFrameworks } from './frameworks.js';
import type { Words } from './phrasing.js';
import { adviseSite, nameAllocator, siteFacts, siteRate } from './sites.js';

const MOST_NAMED_SITES = 3;

const PASS_COUNTER =
  "Hand the framework to `monitor.track`, or pass `counter`, a function that gives its live bytes, such as `() => tf.memory().numBytes`. PyTorch's is torch.cuda.memory_allocated().";
const LOOK_UNLISTED =
  'That may be managed memory, or a process that is hidden from here. Run the check on a card of its own.';
const RUN_LONGER =
  'Raise `iterations` or `warmup`, and collect garbage and synchronise the device in `settle`.';

export const NO_CARD: Words = { summary: 'There is no card to measure.', advice: [PASS_COUNTER] };

export const NEVER_ON_GPU: Words = {
  summary: 'The work was never seen on a GPU.',
  advice: [`Check that it runs on one of the monitor's cards. Or: ${PASS_COUNTER}`],
};

type Series = Pick<LeakCheck, 'basis' | 'device' | 'readingsBytes'> & { allocator?: string | undefined };

function title({ basis, device, allocator }: Series): string {
  if (allocator !== undefined) return `Live memory in ${nameAllocator(allocator)}`;
  if (basis === 'counter' || device === null) return 'The counter';
  return basis === 'process'
    ? `The job's memory on ${cardName(device)}`
    : `The memory of ${cardName(device)}`;
}

/** What one series of readings shows. `names` are those of the job's processes. */
export function growth(
  check: Series & { verdict: LeakVerdict; bytesPerIteration: number; uncertaintyBytesPerIteration: number },
  names: Iterable<string | null>,
  toleranceBytes: number,
): Words {
  const { verdict, basis, bytesPerIteration, uncertaintyBytesPerIteration } = check;
  const rate = `${formatBytes(Math.round(bytesPerIteration))} ± ${formatBytes(Math.round(uncertaintyBytesPerIteration))} an iteration`;
  const over = `over ${check.readingsBytes.length - 1} iterations`;
  if (verdict === 'leak') {
    const advice = [
      'Look for what each iteration keeps, or does not dispose of. monitor.track names the line.',
      ...frameworkAdvice('fix-leak', likelyFrameworks(names)),
    ];
    return { summary: `${title(check)} grew by ${rate}, ${over}.`, advice };
  }
  if (verdict === 'no-growth') {
    const how = toleranceBytes > 0 ? `within the tolerance of ${formatBytes(toleranceBytes)}` : 'level';
    return { summary: `${title(check)} was ${how} ${over}: ${rate}.`, advice: [] };
  }
  return {
    summary: `${title(check)} changed by ${rate} ${over}, too unevenly to tell a leak from a cache that is filling.`,
    advice: basis === 'counter' || basis === 'tracker' ? [RUN_LONGER] : [RUN_LONGER, PASS_COUNTER],
  };
}

export function tooFewIterations(iterations: number, fewest: number): Words {
  return {
    summary: `Too few iterations were measured to judge: ${iterations}.`,
    advice: [`Let at least ${fewest} run, and preferably 50.`],
  };
}

export function unreadable(device: number): Words {
  return {
    summary: `The memory of ${cardName(device)} could not be read.`,
    advice: [`Leave the card out of \`devices\` if the job does not use it. Otherwise: ${PASS_COUNTER}`],
  };
}

export function maybePool(series: Series, heldBytes: number, memoryTotalBytes: number): Words {
  return {
    summary: `${title(series)} was level at ${formatBytes(heldBytes)} of ${formatBytes(memoryTotalBytes)}. That may be a pool, inside which a leak shows only to a counter.`,
    advice: [PASS_COUNTER],
  };
}

/** Adds a clause to a summary, with the advice that follows from it. */
function qualified({ summary }: Words, clause: string, ...advice: string[]): Words {
  return { summary: `${summary.slice(0, -1)}, ${clause}.`, advice };
}

export function ownerUnknown(words: Words): Words {
  return qualified(words, 'but the driver does not say whose it is', PASS_COUNTER);
}

export function unlistedGrowth(words: Words, device: number): Words {
  return qualified(
    words,
    `but ${cardName(device)} gained memory that no listed process accounts for`,
    LOOK_UNLISTED,
  );
}

export function outsideCounter(words: Words, { basis }: Series): Words {
  return qualified(
    words,
    `which the ${basis} does not show`,
    'Look at what allocates outside the framework: a native addon, or sessions, streams and handles that are made on each call.',
    "If each call's input has a new shape, the framework's cache may be what grows: repeat one input to rule that out.",
  );
}

/** Adds the lines that grow. For a leak, what to do about the first replaces the general advice. `folder` is the reader's. */
export function withSites(
  { verdict, summary, advice }: Words & { verdict: LeakVerdict },
  sites: readonly GrowingSite[],
  folder: string,
): Words {
  const [first] = sites;
  if (!first) return { summary, advice };
  const lines = sites.slice(0, MOST_NAMED_SITES).map((site) => {
    const facts = siteFacts(site, folder).map(({ label, value }) => `${label} ${value}`);
    return `${siteRate(site, 'an iteration')} is ${facts.join('; ')}.`;
  });
  return { summary: [summary, ...lines].join(' '), advice: verdict === 'leak' ? adviseSite(first) : advice };
}
