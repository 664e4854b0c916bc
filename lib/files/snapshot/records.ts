// Replays a card's trace as the records that an agent would have sent.
import {
  type AllocationRecord,
  type AllocatorSites,
  type AllocatorUsage,
  MOST_SITES,
  type StackFrame,
} from '../../model/allocations.js';
import type { CardLayout } from './layout.js';
import { chooseMoments } from './moments.js';
import type { Holdings, Trace } from './trace.js';

export interface Snapshot {
  stacks: readonly StackFrame[][];
  stepEndsMs: Float64Array;
  /** The time of the last event on any card; 0 where there is no clock. */
  endMs: number;
}

const UNKNOWN_USAGE = {
  retries: null,
  dataWaitMs: null,
  parameterBytes: null,
  gradientBytes: null,
  optimizerBytes: null,
  tags: [],
} satisfies Partial<AllocatorUsage>;

/** The stacks that hold most, beyond what they held `before`. */
function largestStacks({ byStack }: Holdings, before?: Holdings): number[] {
  return [...byStack]
    .map(([stack, { bytes }]) => ({ stack, bytes: bytes - (before?.byStack.get(stack)?.bytes ?? 0) }))
    .filter(({ bytes }) => bytes > 0)
    .sort((a, b) => b.bytes - a.bytes)
    .slice(0, MOST_SITES)
    .map(({ stack }) => stack);
}

/** Lists that are compared must have the same stacks, or one that only just made a list would seem to have grown. */
function stacksToFollow(samples: readonly Holdings[], atEnd: Holdings): number[] {
  const grown = largestStacks(samples.length > 1 ? (samples.at(-1) ?? atEnd) : atEnd, samples[0]);
  return [...new Set([...grown.slice(0, MOST_SITES / 4), ...largestStacks(atEnd)])].slice(0, MOST_SITES);
}

/** In order of time. */
export function recordsOf(card: CardLayout, trace: Trace, snapshot: Snapshot): AllocationRecord[] {
  const { peak, readings, boundaries, samples, stepEnds } = chooseMoments(trace, snapshot.stepEndsMs);
  const hasHistory = trace.length > 0;
  const held = trace.atStart.copy();
  const records: AllocationRecord[] = [];
  /** Filled in once it is known which stacks grew. */
  const followed: { list: AllocatorSites; holdings: Holdings }[] = [];
  let { reservedAtStartBytes: reservedBytes } = trace;
  let [timeMs, steps, peakLiveBytes, peakReservedBytes, failures] = [0, 0, 0, 0, 0];

  const origin = () => ({ timeMs, pid: null, device: card.device, allocator: 'pytorch' });
  const stepsSoFar = () => (stepEnds.length > 0 ? steps : null);
  const sitesOf = ({ byStack }: Holdings, stacks: number[]) =>
    stacks.flatMap((number) => {
      const { bytes: liveBytes = 0, count = 0 } = byStack.get(number) ?? {};
      return liveBytes > 0
        ? { stack: snapshot.stacks[number] ?? [], tag: null, liveBytes, count, heldBy: null }
        : [];
    });
  const addSites = (moment: AllocatorSites['moment'], holdings: Holdings) => {
    const isFollowed = moment === 'sample' || moment === 'end';
    const sites = isFollowed ? [] : sitesOf(holdings, largestStacks(holdings));
    const list = { moment, liveBytes: holdings.bytes, steps: stepsSoFar(), sampledOneIn: 1, sites };
    const record = { kind: 'sites' as const, ...origin(), ...list };
    records.push(record);
    if (isFollowed) followed.push({ list: record, holdings: holdings.copy() });
  };
  const addUsage = ({ bytes, count }: Holdings, atBoundary: boolean) =>
    records.push({
      kind: 'usage',
      ...origin(),
      ...UNKNOWN_USAGE,
      liveBytes: bytes,
      liveCount: count,
      // Less than is live, where the trace lacks some of the pool's events.
      reservedBytes: reservedBytes >= bytes ? reservedBytes : null,
      atBoundary,
      steps: stepsSoFar(),
      peakLiveBytes: hasHistory ? peakLiveBytes : null,
      peakReservedBytes: hasHistory && peakReservedBytes >= peakLiveBytes ? peakReservedBytes : null,
      failures: hasHistory ? failures : null,
    });

  for (let moment = 0; moment <= trace.length && hasHistory; moment++) {
    if (moment > 0) {
      held.add(trace.blockOf(moment - 1));
      reservedBytes += trace.reservedChanges.get(moment - 1);
    }
    timeMs = trace.hasClock ? trace.timeMsAt(moment) : snapshot.endMs;
    while ((stepEnds[steps] ?? Infinity) <= moment) steps++;
    peakLiveBytes = Math.max(peakLiveBytes, held.bytes);
    peakReservedBytes = Math.max(peakReservedBytes, reservedBytes);
    const hasFailed = moment === trace.failure?.moment;
    if (hasFailed) failures = trace.failures;
    if (hasFailed || readings.has(moment) || boundaries.has(moment)) addUsage(held, boundaries.has(moment));
    if (samples.has(moment)) addSites('sample', held);
    if (moment === peak) addSites('peak', held);
    if (hasFailed) addSites('failure', held);
  }

  [timeMs, reservedBytes] = [snapshot.endMs, card.reservedBytes];
  addUsage(trace.atEnd, false);
  if (!hasHistory) addSites('peak', trace.atEnd);
  addSites('end', trace.atEnd);
  const sampled = followed.slice(0, -1).map(({ holdings }) => holdings);
  const stacks = stacksToFollow(sampled, trace.atEnd);
  for (const { list, holdings } of followed) {
    list.sites = sitesOf(holdings, stacks).sort((a, b) => b.liveBytes - a.liveBytes);
  }
  return records;
}
