import type { CardProcess } from '../../analysis/state/process.js';
import { median } from '../../model/median.js';
import type { Maybe } from '../../model/metrics.js';
import { MIB } from '../../model/units.js';
import { counted } from '../../wording/phrasing.js';

/** Who held a card's memory at one moment: the largest holders with their bytes, and the sum of all. */
export interface Stack {
  holders: readonly CardProcess[];
  bytes: Float64Array;
  totalBytes: number;
}

/** Each has a context of some hundreds of MiB, so a card rarely has room for more. */
const MOST_HOLDERS = 128;
/** One for each colour and hatching. */
const MOST_BANDS = 6;
/** Of each kind of process that stands apart, so that those which grow leave room for those which are large. */
const MOST_APART = 3;
/** A process is large at this many times the typical one of its name. */
const LARGE_RATIO = 1.5;
/** It grows if it gains this share of the typical size, and this much, more than the typical one gains. */
const GROWTH_SHARE = 0.1;
const LEAST_GROWTH_BYTES = 32 * MIB;
/** Every process grows as it loads, so growth is counted from this far into its life. */
const LOADING_SHARE = 1 / 3;

/** Undefined when the list, or the memory of all that it lists, is unknown. */
export function stackOf(list: readonly CardProcess[] | null): Stack | undefined {
  const known = (list ?? []).filter(({ memoryBytes }) => !Number.isNaN(memoryBytes));
  if (known.length === 0 && list?.length !== 0) return undefined;
  const holders = known.sort((a, b) => b.memoryBytes - a.memoryBytes).slice(0, MOST_HOLDERS);
  return {
    holders,
    bytes: Float64Array.from(holders, ({ memoryBytes }) => memoryBytes),
    totalBytes: known.reduce((sum, { memoryBytes }) => sum + memoryBytes, 0),
  };
}

/** One process over the run. */
interface Life {
  pid: number;
  name: string | null;
  /** It has a new one after each list that failed. */
  listings: Set<CardProcess>;
  peakBytes: number;
  grownBytes: number;
}

function livesOf(stacks: readonly (Stack | undefined)[]): Life[] {
  const seen = new Map<string, Pick<Life, 'pid' | 'name' | 'listings'> & { history: number[] }>();
  for (const stack of stacks) {
    stack?.holders.forEach((holder, at) => {
      const key = `${holder.pid} ${String(holder.startMs)}`;
      const life = seen.get(key) ?? { pid: holder.pid, name: null, listings: new Set(), history: [] };
      life.name = holder.name ?? life.name;
      life.listings.add(holder);
      life.history.push(stack.bytes[at] ?? 0);
      seen.set(key, life);
    });
  }
  const lives = [...seen.values()].map(({ history, ...life }) => {
    // Medians, since the last readings of a process may catch it freeing its memory.
    const tenth = Math.ceil(history.length / 10);
    const loaded = Math.floor(history.length * LOADING_SHARE);
    const grownBytes = median(history.slice(-tenth)) - median(history.slice(loaded, loaded + tenth));
    return { ...life, grownBytes, peakBytes: Math.max(...history) };
  });
  return lives.filter(({ peakBytes }) => peakBytes > 0);
}

/** A process with no name is a group by itself. */
function groupByName(lives: readonly Life[]): Life[][] {
  const groups = new Map<string | Life, Life[]>();
  for (const life of lives) {
    const group = groups.get(life.name ?? life) ?? [];
    group.push(life);
    groups.set(life.name ?? life, group);
  }
  return [...groups.values()];
}

/** Those that grow, and those that are large, beside the others of their name. The most marked come first. */
function outliersOf(lives: readonly Life[]): { growing: Life[]; large: Life[] } {
  const growing: Life[] = [];
  const large: Life[] = [];
  for (const group of groupByName(lives)) {
    const usualBytes = median(group.map(({ peakBytes }) => peakBytes));
    const usualGrowthBytes = group.length > 1 ? median(group.map(({ grownBytes }) => grownBytes)) : 0;
    const leastBytes = usualGrowthBytes + Math.max(LEAST_GROWTH_BYTES, GROWTH_SHARE * usualBytes);
    for (const life of group) {
      if (life.grownBytes >= leastBytes) growing.push(life);
      if (life.peakBytes >= LARGE_RATIO * usualBytes) large.push(life);
    }
  }
  growing.sort((a, b) => b.grownBytes - a.grownBytes).splice(MOST_APART);
  large.sort((a, b) => b.peakBytes - a.peakBytes);
  return { growing, large: large.filter((life) => !growing.includes(life)).slice(0, MOST_APART) };
}

/** The bands, with those that most need showing first. */
function groupsOf(lives: readonly Life[], leakingPids: ReadonlySet<number>): Life[][] {
  const alone = (life: Life) => [life];
  const peakOf = (group: Life[]) => group.reduce((most, life) => Math.max(most, life.peakBytes), 0);
  const largestFirst = (groups: Life[][]) => groups.sort((a, b) => peakOf(b) - peakOf(a));
  const leaking = lives.filter(({ pid }) => leakingPids.has(pid));
  const others = lives.filter(({ pid }) => !leakingPids.has(pid));
  if (lives.length <= MOST_BANDS) return [leaking, others].flatMap((each) => largestFirst(each.map(alone)));

  const first = largestFirst(leaking.length > MOST_APART ? groupByName(leaking) : leaking.map(alone));
  const { growing, large } = outliersOf(others);
  const crowd = groupByName(others.filter((life) => !growing.includes(life) && !large.includes(life)));
  return [...first, ...growing.map(alone), ...largestFirst([...large.map(alone), ...crowd])];
}

function labelOf(group: readonly Life[], leakingPids: ReadonlySet<number>): string {
  // A path's end says more than its start, and only so much fits in a legend.
  const program = group[0]?.name?.replace(/^\S*[/\\](?=[^\s/\\]+$)/, '');
  const pids = new Set(group.map(({ pid }) => pid));
  // Others of the same name may have a band too.
  const noun = group.every(({ pid }) => leakingPids.has(pid)) ? 'leaking process' : 'process';
  const who = pids.size === 1 ? `PID ${[...pids].join()}` : counted(pids.size, noun, `${noun}es`);
  return program ? `${program} (${who})` : who;
}

/**
 * Splits a card's stacks into a few bands. Processes that are too many are grouped by name, apart from the large and
 * growing ones, and the smallest groups are summed. Leaking ones are at the bottom, where a fitted line can be read against them.
 */
export function bandsOf(
  stacks: readonly (Stack | undefined)[],
  leakingPids: readonly number[],
): { label: string; bytes: Maybe[] }[] {
  const leaking = new Set(leakingPids);
  const groups = groupsOf(livesOf(stacks), leaking);
  const shown = groups.length > MOST_BANDS ? groups.slice(0, MOST_BANDS - 1) : groups;
  const bands = shown.map((group) => {
    const members = new Set(group.flatMap(({ listings }) => [...listings]));
    const bytesOf = ({ holders, bytes }: Stack) =>
      holders.reduce((sum, holder, at) => sum + (members.has(holder) ? (bytes[at] ?? 0) : 0), 0);
    return { label: labelOf(group, leaking), bytes: stacks.map((stack) => (stack ? bytesOf(stack) : null)) };
  });
  const rest = stacks.map((stack, at) =>
    stack ? bands.reduce((left, { bytes }) => left - (bytes[at] ?? 0), stack.totalBytes) : null,
  );
  return rest.some((bytes) => (bytes ?? 0) >= 1)
    ? [...bands, { label: 'other processes', bytes: rest }]
    : bands;
}
