// Which processes are ranks of one job. The answers are undefined where what is known of them cannot tell.
import type { Holder } from './holder.js';
import type { CardProcess } from './process.js';

/** A launcher starts its ranks within this long of each other. */
export const LAUNCH_MS = 10_000;
/** They reach their cards less evenly. */
export const ARRIVAL_MS = 30_000;
/** With readings further apart than this, unrelated jobs would seem to start together. */
export const COARSEST_MS = 90_000;

/** How surely some cards work for one job: their processes show it, their timing suggests it, or nothing denies it. */
export type Certainty = 'certain' | 'likely' | 'possible';

/** Ranks may carry their number in their name, as `VLLM::Worker_TP3` does. */
export function withoutNumbers(name: string): string {
  return name.replace(/\d+/g, '');
}

/** Whether one launcher started both, as copies of one program. */
export function launchedTogether(a: CardProcess, b: CardProcess): boolean | undefined {
  if (a.name !== b.name && a.name !== null && b.name !== null) {
    if (withoutNumbers(a.name) !== withoutNumbers(b.name)) return false;
  }
  // Everything that a service manager starts is a child of PID 1.
  if (a.firstParentPid === 1 || b.firstParentPid === 1) return false;
  if (a.firstParentPid === null || b.firstParentPid === null) return undefined;
  if (a.firstParentPid !== b.firstParentPid) return false;
  return a.startMs === null || b.startMs === null ? undefined : Math.abs(a.startMs - b.startMs) <= LAUNCH_MS;
}

/** Whether both work for one job: the named one, one process, a parent and its child, or one launch. */
export function areRanks(a: CardProcess, b: CardProcess): boolean | undefined {
  if (a.inJob || b.inJob) return a.inJob && b.inJob;
  if (a.pid === b.pid || a.firstParentPid === b.pid || b.firstParentPid === a.pid) return true;
  return launchedTogether(a, b);
}

/** Whether both came to their cards together, or were there from the start: weaker evidence of one job. */
function arrivedTogether(a: CardProcess, b: CardProcess): boolean {
  if (a.startMs !== null && b.startMs !== null) return Math.abs(a.startMs - b.startMs) <= LAUNCH_MS;
  if (a.preexisting || b.preexisting) return a.preexisting && b.preexisting;
  return Math.abs(a.firstSeenMs - b.firstSeenMs) <= ARRIVAL_MS;
}

/** Puts each item in the first group whose first item it belongs with. */
export function groupWithFirst<Item>(items: readonly Item[], belong: (first: Item, item: Item) => boolean) {
  const groups: [Item, ...Item[]][] = [];
  for (const item of items) {
    const group = groups.find(([first]) => belong(first, item));
    if (group) group.push(item);
    else groups.push([item]);
  }
  return groups;
}

/** Groups processes into jobs: the named job, a process with its listed descendants, or siblings launched together. */
export function jobsAmong(holders: readonly Holder[], contextMaxBytes: number): [Holder[], Certainty][] {
  const byPid = new Map(
    holders.flatMap(({ process }) => (process?.inJob === false ? [[process.pid, process]] : [])),
  );
  const families = new Map<CardProcess, Holder[]>();
  for (const holder of holders) {
    let root = holder.inJob ? undefined : byPid.get(holder.process?.pid ?? -1);
    if (!root) continue;
    for (let depth = 0; depth < 8; depth++) root = byPid.get(root.firstParentPid ?? -1) ?? root;
    families.set(root, [...(families.get(root) ?? []), holder]);
  }
  // A rank has only one card of its own.
  const mayBeRank = (family: Holder[]): boolean =>
    new Set(family.flatMap(({ card, bytes }) => (bytes > contextMaxBytes ? card : []))).size <= 1;
  const launches = groupWithFirst(
    [...families].sort(([a], [b]) => (a.startMs ?? a.firstSeenMs) - (b.startMs ?? b.firstSeenMs)),
    ([a, familyA], [b, familyB]) =>
      (launchedTogether(a, b) ?? arrivedTogether(a, b)) && mayBeRank(familyA) && mayBeRank(familyB),
  );
  const others = launches.map((launch): [Holder[], Certainty] => {
    const seenToStart = launch.every(([root]) => root.firstParentPid !== null || !root.preexisting);
    const certainty = launch.length === 1 ? 'certain' : seenToStart ? 'likely' : 'possible';
    return [launch.flatMap(([, family]) => family), certainty];
  });
  return [[holders.filter(({ inJob }) => inJob), 'certain'], ...others];
}
