import { areRanks, type Certainty, COARSEST_MS, groupWithFirst, LAUNCH_MS } from '../../state/ranks.js';
import { ACTIVE_PERCENT, type CardWork } from './card-work.js';
import type { Straggler } from './straggler.js';

/** Ranks hold the same model, so their memory differs by less than this share. */
const MEMORY_SPREAD = 0.25;

/** The cards that work for one job. */
export interface CardGroup {
  members: CardWork[];
  certainty: Certainty;
}

function certaintyBetween(a: CardWork, b: CardWork): Certainty | undefined {
  const ranks = a.mainProcess && b.mainProcess ? areRanks(a.mainProcess, b.mainProcess) : undefined;
  if (ranks !== undefined) return ranks ? 'certain' : undefined;
  if (a.readingMs > COARSEST_MS || Math.min(a.percent, b.percent) < ACTIVE_PERCENT) return undefined;
  if (a.beganMs === -Infinity && b.beganMs === -Infinity) {
    return differ(a.bytes, b.bytes) ? 'possible' : 'likely';
  }
  return Math.abs(a.beganMs - b.beganMs) <= Math.max(LAUNCH_MS, 1.1 * a.readingMs) ? 'likely' : undefined;
}

/** Ranks hold about the same memory, so processes that do not are more likely separate jobs. */
function differInMemory({ mainProcess: a }: CardWork, { mainProcess: b }: CardWork): boolean {
  return !!a && !!b && a.pid !== b.pid && !a.inJob && differ(a.memoryBytes, b.memoryBytes);
}

function differ(aBytes: number, bBytes: number): boolean {
  return Math.abs(aBytes - bBytes) > MEMORY_SPREAD * Math.max(aBytes, bBytes);
}

/**
 * How surely the straggler and the rest are one job. Ranks that spin show that they wait for it. Uneven
 * utilisation alone is also what separate jobs from one script look like, unless one process does it all.
 */
export function certaintyOf(
  { members, certainty }: CardGroup,
  { member, pattern, byUtilization }: Straggler,
): Certainty {
  if (!byUtilization || pattern === 'late' || certainty === 'possible') return certainty;
  if (members.every(({ mainProcess }) => mainProcess?.pid === member.mainProcess?.pid)) return certainty;
  return members.every((other) => other === member || differInMemory(member, other)) ? 'possible' : 'likely';
}

/** Groups cards by the job that they work for, leaving out any that work alone. */
export function groupByJob(members: CardWork[]): CardGroup[] {
  return groupWithFirst(members, (first, other) => certaintyBetween(first, other) !== undefined)
    .filter((group) => group.length > 1)
    .map(([first, ...others]) => {
      const pairs = others.map((other) => certaintyBetween(first, other));
      const weakest = (['possible', 'likely'] as const).find((certainty) => pairs.includes(certainty));
      return { members: [first, ...others], certainty: weakest ?? 'certain' };
    });
}
