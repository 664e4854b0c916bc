import type { CardProcess } from '../../analysis/state/process.js';
import type { Maybe } from '../../model/metrics.js';
import { counted } from '../../wording/phrasing.js';

type Holder = Pick<CardProcess, 'pid' | 'name' | 'startMs'> & { bytes: number };

/** Who held a card's memory at one moment: the largest holders, and the sum of all. */
export interface Stack {
  holders: Holder[];
  totalBytes: number;
}

const MOST_HOLDERS = 16;
const MOST_BANDS = 6;

/** Undefined when the list, or the memory of all that it lists, is unknown. */
export function stackOf(list: readonly CardProcess[] | null): Stack | undefined {
  const holders = (list ?? []).flatMap(({ pid, name, startMs, memoryBytes }) =>
    Number.isNaN(memoryBytes) ? [] : [{ pid, name, startMs, bytes: memoryBytes }],
  );
  if (holders.length === 0 && list?.length !== 0) return undefined;
  return {
    totalBytes: holders.reduce((sum, holder) => sum + holder.bytes, 0),
    holders: holders.sort((a, b) => b.bytes - a.bytes).slice(0, MOST_HOLDERS),
  };
}

interface Group {
  key: string;
  name: string | null;
  pids: Set<number>;
  peakBytes: number;
}

function groupHolders(stacks: Iterable<Stack | undefined>, keyOf: (holder: Holder) => string): Group[] {
  const groups = new Map<string, Group>();
  for (const stack of stacks) {
    for (const holder of stack?.holders ?? []) {
      const key = keyOf(holder);
      const group = groups.get(key) ?? { key, name: null, pids: new Set(), peakBytes: 0 };
      group.name = holder.name ?? group.name;
      group.pids.add(holder.pid);
      group.peakBytes = Math.max(group.peakBytes, holder.bytes);
      groups.set(key, group);
    }
  }
  return [...groups.values()].filter((group) => group.peakBytes > 0);
}

function labelOf({ name, pids }: Group): string {
  // A path's end says more than its start, and only so much fits in a legend.
  const program = name?.replace(/^\S*[/\\](?=[^\s/\\]+$)/, '');
  const who = pids.size === 1 ? `PID ${[...pids].join()}` : counted(pids.size, 'process', 'processes');
  return program ? `${program} (${who})` : who;
}

/**
 * Splits a card's stacks into a few bands. Processes that are too many are grouped by name, and the
 * smallest groups summed. `firstPids` stay apart, at the bottom, where a fitted line can be read against them.
 */
export function bandsOf(
  stacks: readonly (Stack | undefined)[],
  firstPids: readonly number[],
): { label: string; bytes: Maybe[] }[] {
  const distinct = new Set(stacks);
  const byProcess = ({ pid, startMs }: Holder) => `${pid} ${String(startMs)}`;
  const byName = (holder: Holder) =>
    holder.name === null || firstPids.includes(holder.pid) ? byProcess(holder) : `name ${holder.name}`;
  const keyOf = groupHolders(distinct, byProcess).length > MOST_BANDS ? byName : byProcess;
  const isFirst = (group: Group) => Number(firstPids.some((pid) => group.pids.has(pid)));
  const groups = groupHolders(distinct, keyOf).sort(
    (a, b) => isFirst(b) - isFirst(a) || b.peakBytes - a.peakBytes,
  );
  const shown = groups.length > MOST_BANDS ? groups.slice(0, MOST_BANDS - 1) : groups;
  const bytesOf = (stack: Stack, keys: readonly string[]) =>
    stack.holders.reduce((sum, holder) => sum + (keys.includes(keyOf(holder)) ? holder.bytes : 0), 0);

  const bands = shown.map((group) => ({
    label: labelOf(group),
    bytes: stacks.map((stack) => (stack ? bytesOf(stack, [group.key]) : null)),
  }));
  const shownKeys = shown.map((group) => group.key);
  const rest = stacks.map((stack) => (stack ? stack.totalBytes - bytesOf(stack, shownKeys) : null));
  return rest.some((bytes) => (bytes ?? 0) >= 1)
    ? [...bands, { label: 'other processes', bytes: rest }]
    : bands;
}
