import type { Holder } from '../../state/holder.js';
import type { CardProcess } from '../../state/process.js';
import type { RunState } from '../../state/run-state.js';
import { ARRIVAL_MS, arrivedTogether, COARSEST_MS, launchedTogether } from '../../state/ranks.js';
import type { CardActivity } from './activity.js';

/** What one job has on one card. Without holders, it is all that the card holds. */
export interface Seat {
  activity: CardActivity;
  holders: Holder[];
}

/** The cards of one job, in order of index. */
export interface Team {
  seats: Seat[];
  /** `certain`: one process or the named job. `likely`: seen to start together. `possible`: neither. */
  bond: 'certain' | 'likely' | 'possible';
}

/** Splits items into runs whose times, in order, lie within `withinMs` of the run's first. */
function runsOf<Item>(items: Item[], timeOf: (item: Item) => number, withinMs: number): Item[][] {
  const runs: Item[][] = [];
  let firstMs = NaN;
  for (const item of items.toSorted((a, b) => timeOf(a) - timeOf(b) || 0)) {
    if (timeOf(item) !== firstMs && !(timeOf(item) - firstMs <= withinMs)) {
      runs.push([]);
      firstMs = timeOf(item);
    }
    runs.at(-1)?.push(item);
  }
  return runs;
}

function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

interface Member {
  activity: CardActivity;
  holder: Holder;
  process: CardProcess;
}

function teamOf(members: Member[], bond: Team['bond']): Team {
  const seats = [...groupBy(members, ({ activity }) => activity)].map(([activity, onCard]) => ({
    activity,
    holders: onCard.map(({ holder }) => holder),
  }));
  return { seats: seats.sort((a, b) => a.activity.card.index - b.activity.card.index), bond };
}

/** Jobs by their processes: the named job, a process with its listed descendants, or siblings launched together. */
export function teamsByProcess(activities: CardActivity[], contextMaxBytes: number): Team[] {
  const members = activities.flatMap((activity) =>
    activity.card.holders.flatMap((holder) =>
      holder.process ? [{ activity, holder, process: holder.process }] : [],
    ),
  );
  const job = members.filter(({ process }) => process.inJob);
  const others = members.filter(({ process }) => !process.inJob);
  const byPid = new Map(others.map(({ process }) => [process.pid, process]));
  const rootOf = ({ process }: Member): CardProcess => {
    let root = byPid.get(process.pid) ?? process;
    for (let depth = 0; depth < 8; depth++) root = byPid.get(root.firstParentPid ?? -1) ?? root;
    return root;
  };
  const families = [...groupBy(others, rootOf)];
  const spansCards = (family: Member[]): boolean =>
    new Set(family.flatMap(({ activity, holder }) => (holder.bytes > contextMaxBytes ? activity : []))).size >
    1;
  const launches: (typeof families)[] = [];
  const firstMs = ([root]: (typeof families)[number]): number => root.startMs ?? root.firstSeenMs;
  for (const entry of families.sort((a, b) => firstMs(a) - firstMs(b))) {
    const [root, family] = entry;
    // A rank has only one card of its own.
    const launch = spansCards(family)
      ? undefined
      : launches.find(([[first, firstFamily] = entry]) => {
          return !spansCards(firstFamily) && (launchedTogether(first, root) ?? arrivedTogether(first, root));
        });
    if (launch) launch.push(entry);
    else launches.push([entry]);
  }
  const teams = launches.map((launch) => {
    const seenTogether = launch.every(([root]) => root.firstParentPid !== null || !root.preexisting);
    const all = launch.flatMap(([, family]) => family);
    return teamOf(all, launch.length === 1 ? 'certain' : seenTogether ? 'likely' : 'possible');
  });
  return [teamOf(job, 'certain'), ...teams].filter(({ seats }) => seats.length > 1);
}

/** Jobs among cards that list no processes: those that were taken together. */
export function teamsByActivity(activities: CardActivity[], run: RunState): Team[] {
  if (run.frame.spanMs > COARSEST_MS) return [];
  const taken = activities.filter(({ card, takenMs }) => card.holders.length === 0 && !Number.isNaN(takenMs));
  return runsOf(taken, ({ takenMs }) => takenMs, Math.max(ARRIVAL_MS, 1.1 * run.frame.spanMs))
    .filter((run) => run.length > 1)
    .map((run) => ({
      seats: run.sort((a, b) => a.card.index - b.card.index).map((activity) => ({ activity, holders: [] })),
      bond: run[0]?.takenMs === -Infinity ? 'possible' : 'likely',
    }));
}
