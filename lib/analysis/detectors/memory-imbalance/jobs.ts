import type { Holder } from '../../state/holder.js';
import { ARRIVAL_MS, type Certainty, COARSEST_MS, groupWithFirst, jobsAmong } from '../../state/ranks.js';
import type { CardActivity } from './activity.js';

/** What one job has on one card. Without holders, it is all that the card holds. */
export interface JobShare {
  activity: CardActivity;
  holders: Holder[];
}

/** The cards of one job, in order of index. */
export interface JobCards {
  shares: JobShare[];
  certainty: Certainty;
}

function byIndex(a: JobShare, b: JobShare): number {
  return a.activity.card.index - b.activity.card.index;
}

/** The jobs whose listed processes are on several cards. */
export function jobsByProcess(activities: CardActivity[], contextMaxBytes: number): JobCards[] {
  const listed = activities.flatMap(({ card }) => card.holders);
  return jobsAmong(listed, contextMaxBytes).flatMap(([holders, certainty]) => {
    const shares = activities
      .map((activity) => ({ activity, holders: holders.filter(({ card }) => card === activity.card) }))
      .filter((share) => share.holders.length > 0);
    return shares.length > 1 ? { shares: shares.sort(byIndex), certainty } : [];
  });
}

/** Jobs among cards that list no processes: those that were taken together. `spanMs` is the time between readings. */
export function jobsByActivity(activities: CardActivity[], spanMs: number): JobCards[] {
  if (spanMs > COARSEST_MS) return [];
  const withinMs = Math.max(ARRIVAL_MS, 1.1 * spanMs);
  const taken = activities
    .filter(({ card, takenMs }) => card.holders.length === 0 && !Number.isNaN(takenMs))
    .sort((a, b) => a.takenMs - b.takenMs || 0);
  return groupWithFirst(taken, (first, { takenMs }) => takenMs <= first.takenMs + withinMs)
    .filter((group) => group.length > 1)
    .map((group) => ({
      shares: group.map((activity) => ({ activity, holders: [] })).sort(byIndex),
      certainty: group[0].takenMs === -Infinity ? 'possible' : 'likely',
    }));
}
