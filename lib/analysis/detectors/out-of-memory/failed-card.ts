// Which card failed, when, and who held what on it.
import type { Maybe } from '../../../model/metrics.js';
import type { OomExplanation } from '../../../model/oom.js';
import { MIB } from '../../../model/units.js';
import { launchedTogether } from '../../state/ranks.js';
import {
  AS_FULL_SHARE,
  type CardHistory,
  type CardRecord,
  heldBytes,
  type ListedProcess,
  type Moment,
} from './history.js';
import { OVERHEAD_BYTES } from './likely-causes.js';

/** A dying job takes seconds to free its memory, so the failure is looked for this long before its exit. */
const LOOK_BACK_MS = 30_000;
/** CUDA's total leaves out what the driver reserves, so it is a little under NVML's. */
const SAME_SIZE_SHARE = 0.1;
/** The least that a process adds to a card, with its context. */
const CONTEXT_BYTES = 100 * MIB;

/** A card at the moment that best stands for the failure. */
export interface FailedCard {
  record: CardRecord;
  capacityBytes: number;
  usedBytes: number;
  /** The job's moments on it, ending with this one. */
  history: Moment[];
  /** The job's processes, and everyone else's, largest first. Both are empty when they cannot be told apart. */
  own: ListedProcess[];
  others: ListedProcess[];
  /** What was not the job's; null when that cannot be told. */
  othersBytes: Maybe;
  /** Whether `othersBytes` is what the card held before the job, for want of per-process figures. */
  fromBaseline: boolean;
}

/** The PIDs that count as the failed job's: its own, the `extra` ones with their children, and sibling ranks. */
export interface JobPids {
  has(pid: number): boolean;
  /** No job was named at all. */
  empty: boolean;
}

export function jobPidsOf({ run, cards }: CardHistory, extra: readonly number[]): JobPids {
  const listed = cards.flatMap(({ card, moments }) => {
    const processes = new Set(moments.flatMap(({ holders }) => holders?.map(({ process }) => process) ?? []));
    return [...processes].map((process) => ({ process, card }));
  });
  const added = new Set(extra);
  const has = (pid: number): boolean => added.has(pid) || run.job.has(pid);
  const own = listed.filter(({ process }) => has(process.pid));
  for (const { process, card } of listed.sort(
    (a, b) => (a.process.startMs ?? 0) - (b.process.startMs ?? 0),
  )) {
    // Two scripts started from one shell are siblings too, but only a rank also works on another card.
    const isRank =
      own.some((rank) => launchedTogether(rank.process, process)) &&
      listed.some((other) => other.process.pid === process.pid && other.card !== card);
    if (isRank || added.has(process.parentPid ?? NaN)) added.add(process.pid);
  }
  return { has, empty: !run.job.named && added.size === 0 };
}

/** The moments up to the job's exit, or up to now if it was never listed here. */
function momentsOfJob(record: CardRecord, job: JobPids): Moment[] {
  const withJob = record.moments.filter(({ holders }) => holders?.some(({ pid }) => job.has(pid)));
  return withJob.length > 0 ? withJob : record.moments;
}

/** What the card held before the job came, if the readings reach back that far. */
function baselineBytes(record: CardRecord, own: readonly ListedProcess[], usedBytes: number): Maybe {
  const arrivals = own.map(({ usedBeforeBytes }) => usedBeforeBytes);
  if (arrivals.length > 0) return arrivals.includes(null) ? null : Math.min(...arrivals.map(Number));
  // With no list to date its arrival, only a later rise shows that the first reading came before the job.
  const { firstUsedBytes } = record;
  return firstUsedBytes !== null && usedBytes - firstUsedBytes >= CONTEXT_BYTES ? firstUsedBytes : null;
}

/** When none of the job's PIDs is listed, the error may come from a process that the caller did not name. */
function matchesMessage(
  { memoryBytes }: ListedProcess,
  { reservedBytes, allocatedBytes }: OomExplanation,
): boolean {
  const poolBytes = reservedBytes ?? allocatedBytes;
  if (poolBytes === null || memoryBytes === null) return false;
  return memoryBytes >= poolBytes * 0.99 && memoryBytes <= poolBytes + OVERHEAD_BYTES;
}

function asFailedCard(
  record: CardRecord,
  oom: OomExplanation,
  history: CardHistory,
  job: JobPids,
): FailedCard[] {
  const ofJob = momentsOfJob(record, job);
  const moments = ofJob.filter(({ timeMs }) => timeMs >= (ofJob.at(-1)?.timeMs ?? 0) - LOOK_BACK_MS);
  const peakBytes = Math.max(...moments.map(({ usedBytes }) => usedBytes ?? -Infinity));
  const moment = moments.findLast(
    ({ usedBytes }) => usedBytes !== null && usedBytes >= peakBytes * AS_FULL_SHARE,
  );
  const capacityBytes = record.card.info.memoryTotalBytes;
  if (!moment || capacityBytes === null) return [];
  if (Math.abs((oom.capacityBytes ?? capacityBytes) - capacityBytes) > capacityBytes * SAME_SIZE_SHARE)
    return [];
  const usedBytes = moment.usedBytes ?? peakBytes;
  const failed = {
    record,
    capacityBytes,
    usedBytes,
    history: ofJob.slice(0, ofJob.indexOf(moment) + 1),
    own: [],
    others: [],
    othersBytes: null,
    fromBaseline: false,
  };
  if (history.run.job.pidsForeign) return [failed];

  const holders = (moment.holders ?? []).toSorted((a, b) => (b.memoryBytes ?? 0) - (a.memoryBytes ?? 0));
  const named = holders.filter(({ pid }) => job.has(pid));
  const own = named.length > 0 ? named : holders.filter((holder) => matchesMessage(holder, oom)).slice(-1);
  if (own.length === 0 && job.empty && oom.reservedBytes === null && oom.framework !== 'vllm') {
    return [{ ...failed, others: holders }];
  }
  const others = holders.filter((holder) => !own.includes(holder));
  const baseline = baselineBytes(record, own, usedBytes);
  if (holders.length === 0 || holders.some(({ memoryBytes }) => memoryBytes === null)) {
    // If the lists work and never show the job, it got no context, so none of the memory is its own.
    const neverCame = own.length === 0 && (holders.length > 0 || history.run.job.pidsHidden);
    const leastBytes = Math.min(...record.moments.map((past) => past.usedBytes ?? Infinity));
    const othersBytes = baseline === null ? (neverCame ? leastBytes : null) : Math.min(baseline, usedBytes);
    return [{ ...failed, own, others, othersBytes, fromBaseline: true }];
  }
  // Unlisted memory may be the job's managed memory, unless it was there first or the driver hides processes.
  const unlistedBytes = Math.min(usedBytes, ...moments.map((past) => past.unlistedBytes ?? Infinity));
  const unlistedOthersBytes = history.run.job.pidsHidden
    ? unlistedBytes
    : Math.min(unlistedBytes, baseline ?? 0);
  const othersBytes = Math.min(heldBytes(others) + unlistedOthersBytes, usedBytes - heldBytes(own));
  return [{ ...failed, own, others, othersBytes: Math.max(othersBytes, heldBytes(others)) }];
}

function fullness({ usedBytes, capacityBytes }: FailedCard): number {
  return usedBytes / capacityBytes;
}

/** The card that the error is about, or null when it is none of these or could be several. */
export function findFailedCard(oom: OomExplanation, history: CardHistory, job: JobPids): FailedCard | null {
  const { cards } = history;
  const candidates = cards
    .flatMap((record) => asFailedCard(record, oom, history, job))
    .sort((a, b) => fullness(b) - fullness(a));
  const ofJob = candidates.filter(({ own }) => own.some(({ pid }) => job.has(pid)));
  const mapped = cards.some(({ card }) => card.info.cudaIndex !== null);
  const visible = candidates.filter(({ record }) => !mapped || record.card.info.cudaIndex !== null);
  const printed = candidates.find(({ record }) => record.card.info.cudaIndex === (oom.gpu ?? 0));
  const printedIsFull = printed !== undefined && fullness(printed) >= AS_FULL_SHARE;

  // Another back end may have used a card of another maker, so only the job's own presence tells.
  if (oom.backend !== 'cuda') return ofJob[0] ?? null;
  if (oom.gpu === null) return ofJob[0] ?? (printedIsFull ? printed : visible[0]) ?? null;
  // A job that sets CUDA_VISIBLE_DEVICES itself numbers the cards in its own way.
  const withPool = ofJob.filter(
    ({ own }) => !!oom.reservedBytes && own.some((each) => matchesMessage(each, oom)),
  );
  if (printed && !ofJob.includes(printed) && withPool.length === 1) return withPool[0] ?? null;
  if (printed && (printedIsFull || ofJob.length === 0 || ofJob.includes(printed))) return printed;
  const possible = ofJob.length > 0 || mapped ? ofJob : candidates;
  const plausible =
    possible.length > 1 ? possible.filter((failed) => fullness(failed) >= AS_FULL_SHARE) : possible;
  return plausible.length === 1 ? (plausible[0] ?? null) : null;
}
