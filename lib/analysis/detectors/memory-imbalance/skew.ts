import type { MemoryImbalanceEvidence } from '../../../model/memory-evidence.js';
import { toMaybe } from '../../../model/metrics.js';
import { type Holder, pidsOf } from '../../state/holder.js';
import type { Thresholds } from '../thresholds.js';
import type { JobCards, JobShare } from './jobs.js';

/** A job's load on one card. */
export interface MemoryLoad extends JobShare {
  device: number;
  bytes: number;
  capacityBytes: number;
}

/** How a job's memory is uneven at one moment. */
export interface Skew {
  cause: MemoryImbalanceEvidence['cause'];
  loads: MemoryLoad[];
  heaviest: MemoryLoad;
  lightest: MemoryLoad;
  strays: Holder[];
  excessBytes: number;
  /** Whether the cards are known to be one job, rather than inferred to be. */
  certain: boolean;
  /** Too little shows that the cards are one job, so the skew is left undecided. */
  undecided: boolean;
}

function loadOf({ activity, holders }: JobShare): MemoryLoad {
  const { card, vacantBytes, smoothedBytes } = activity;
  let bytes = holders.length > 0 ? 0 : NaN;
  for (const holder of holders) bytes += holder.bytes;
  // After a failed read of the list, the card's total could be anyone's.
  const listFailed = holders.length > 0 && card.processes === null;
  if (Number.isNaN(bytes) && !listFailed && card.usedBytes >= 0) bytes = smoothedBytes - vacantBytes;
  return { activity, holders, device: card.index, bytes, capacityBytes: card.capacityBytes };
}

/** Contexts that the job's other ranks, or its loader workers, have opened on one rank's card. */
function findStrays(loads: MemoryLoad[], thresholds: Thresholds) {
  if (loads.every(({ holders }) => holders.length < 2)) return null;
  const mostByPid = new Map<number | undefined, number>();
  for (const { process, bytes } of loads.flatMap(({ holders }) => holders)) {
    mostByPid.set(process?.pid, Math.max(mostByPid.get(process?.pid) ?? 0, bytes));
  }
  const perCard = loads.map((load) => {
    const { holders } = load;
    const mainBytes = holders.reduce((most, { bytes }) => Math.max(most, bytes), 0);
    const small = holders.filter(
      ({ bytes }) => bytes > 0 && bytes <= thresholds.contextMaxBytes && bytes < mainBytes / 1.5,
    );
    const ranks = small.filter(({ process, bytes }) => (mostByPid.get(process?.pid) ?? 0) > 1.5 * bytes);
    // One or two small helpers may be meant; three or more are a data loader's workers.
    const strays = small.length - ranks.length >= 3 ? small : ranks;
    return { load, strays, bytes: strays.reduce((sum, { bytes }) => sum + bytes, 0) };
  });
  const [most, next] = perCard.sort((a, b) => b.bytes - a.bytes);
  // Contexts on every card alike waste memory, but do not unbalance it.
  if (!most || !next) return null;
  return most.bytes - next.bytes >= thresholds.imbalanceMinBytes / 2 && most.bytes > 1.5 * next.bytes
    ? most
    : null;
}

/** The job's skew, if it has one. `slack` below 1 lowers the bar, so that an open finding does not flap. */
export function findSkew(job: JobCards, thresholds: Thresholds, slack: number): Skew | null {
  const all = job.shares.map(loadOf).filter(({ bytes }) => !Number.isNaN(bytes));
  const stray = findStrays(all, thresholds);
  const leastBytes = all.reduce((least, { bytes }) => Math.min(least, bytes), Infinity);
  if (!stray && all.every(({ bytes }) => bytes - leastBytes < slack * thresholds.imbalanceMinBytes))
    return null;
  // A card that only holds a context, or never works while others do, is idle rather than light.
  const waiting = all.every(({ holders, activity }) => holders.length > 0 && activity.works === false);
  const loads = all.filter(
    (load) =>
      load === stray?.load ||
      (load.bytes > 0 && ((waiting ? null : load.activity.works) ?? load.bytes > thresholds.contextMaxBytes)),
  );
  const byBytes = (stray ? all : loads).toSorted((a, b) => b.bytes - a.bytes);
  const [heaviest, second] = byBytes;
  const lightest = byBytes.at(-1);
  if (!heaviest || !second || !lightest) return null;

  const excessBytes = heaviest.bytes - lightest.bytes;
  if (stray && (stray.load !== heaviest || stray.bytes > (heaviest.bytes - second.bytes) / 3)) {
    const found = { heaviest: stray.load, strays: stray.strays, excessBytes: stray.bytes };
    return { cause: 'stray-contexts', ...found, loads: all, lightest, certain: true, undecided: false };
  }

  const kept = 1 - (slack * thresholds.imbalancePercent) / 100;
  if (excessBytes < slack * thresholds.imbalanceMinBytes || lightest.bytes > kept * heaviest.bytes)
    return null;
  // A larger card may rightly carry more, as long as it is no fuller.
  if (lightest.bytes / lightest.capacityBytes > (kept * heaviest.bytes) / heaviest.capacityBytes) return null;

  const correlation = job.certainty === 'certain' ? 1 : heaviest.activity.correlationWith(lightest.activity);
  const isFirst = heaviest === loads[0] || heaviest.activity.card.info.cudaIndex === 0;
  const gathered = isFirst && second.bytes - lightest.bytes < excessBytes / 3;
  // Each card is read at its own instant, so a low correlation between noisy cards does not show separate jobs.
  const apart = correlation < 0.4 * slack ** 2;
  const isJitter = apart && heaviest.activity.jitters && lightest.activity.jitters;
  const { works, coarse } = heaviest.activity;
  // DataParallel is one process, so two cards with a process each do not show its pattern.
  const unlisted = heaviest.holders.length === 0;
  const hasPattern = gathered && loads.length > 2;
  if (apart && !isJitter && !(hasPattern && job.certainty === 'likely')) return null;
  const certain = job.certainty === 'certain' || (job.certainty === 'likely' && correlation > 0.6);
  // Separate jobs whose memory wanders come apart by this much now and then.
  const isChance = !certain && heaviest.activity.swingBytes + lightest.activity.swingBytes > excessBytes;
  return {
    cause: gathered ? 'gathered-on-first' : 'uneven-split',
    loads,
    heaviest,
    lightest,
    strays: [],
    excessBytes,
    certain,
    undecided:
      isChance ||
      (job.certainty === 'possible' &&
        !(correlation > 0.6) &&
        !(hasPattern || (gathered && !apart && works === true && !coarse && unlisted))),
  };
}

/** Whether a skew was found only by the lower bar. Its figures would not bear a finding out. */
export function isUnderThreshold({ cause, heaviest, excessBytes }: Skew, thresholds: Thresholds): boolean {
  const leastBytes = Math.max(
    thresholds.imbalanceMinBytes,
    (thresholds.imbalancePercent / 100) * heaviest.bytes,
  );
  return cause !== 'stray-contexts' && excessBytes < leastBytes;
}

export function evidenceOf({ cause, loads, heaviest, strays, excessBytes }: Skew): MemoryImbalanceEvidence {
  return {
    cause,
    heaviestDevice: heaviest.device,
    cards: loads.map(({ device, bytes, capacityBytes }) => ({
      device,
      memoryBytes: bytes,
      capacityBytes: toMaybe(capacityBytes),
    })),
    excessBytes,
    strayPids: pidsOf(strays),
    basis: loads.some(({ holders }) => holders.length > 0) ? 'process' : 'device',
  };
}
