import type { MemoryImbalanceEvidence } from '../../../model/memory-evidence.js';
import type { Holder } from '../../state/holder.js';
import type { Thresholds } from '../thresholds.js';
import type { Seat, Team } from './teams.js';

/** A job's load on one card. */
export interface Load {
  seat: Seat;
  device: number;
  bytes: number;
  capacityBytes: number;
}

/** How a job's memory is uneven at one moment. */
export interface Skew {
  cause: MemoryImbalanceEvidence['cause'];
  loads: Load[];
  heaviest: Load;
  lightest: Load;
  strays: Holder[];
  excessBytes: number;
  /** Whether the cards are known to be one job, rather than inferred to be. */
  certain: boolean;
  /** Nothing but the skew itself suggests that they are one job, and its shape does not. */
  doubtful: boolean;
}

function loadOf(seat: Seat): Load {
  const { card, vacantBytes, smoothedBytes } = seat.activity;
  let bytes = seat.holders.length > 0 ? 0 : NaN;
  for (const holder of seat.holders) bytes += holder.bytes;
  // After a failed read of the list, the card's total could be anyone's.
  const listFailed = seat.holders.length > 0 && card.processes === null;
  if (Number.isNaN(bytes) && !listFailed && card.usedBytes >= 0) bytes = smoothedBytes - vacantBytes;
  return { seat, device: card.index, bytes, capacityBytes: card.capacityBytes };
}

/** Contexts that the job's other ranks, or its loader workers, have opened on one rank's card. */
function findStrays(loads: Load[], thresholds: Thresholds): { load: Load; strays: Holder[] } | null {
  if (loads.every(({ seat }) => seat.holders.length < 2)) return null;
  const mostByPid = new Map<number | undefined, number>();
  for (const { process, bytes } of loads.flatMap(({ seat }) => seat.holders)) {
    mostByPid.set(process?.pid, Math.max(mostByPid.get(process?.pid) ?? 0, bytes));
  }
  const perCard = loads.map((load) => {
    const { holders } = load.seat;
    const mainBytes = holders.reduce((most, { bytes }) => Math.max(most, bytes), 0);
    const small = holders.filter(
      ({ bytes }) => bytes > 0 && bytes <= thresholds.contextMaxBytes && bytes < mainBytes / 1.5,
    );
    const ranks = small.filter(({ process, bytes }) => (mostByPid.get(process?.pid) ?? 0) > 1.5 * bytes);
    // One or two small helpers may be meant; a crowd of them is a loader's workers.
    const strays = small.length - ranks.length >= 3 ? small : ranks;
    return { load, strays, bytes: strays.reduce((sum, { bytes }) => sum + bytes, 0) };
  });
  const [most, next] = perCard.sort((a, b) => b.bytes - a.bytes);
  // Contexts on every card alike waste memory, but do not unbalance it.
  return most &&
    next &&
    most.bytes - next.bytes >= thresholds.imbalanceMinBytes / 2 &&
    most.bytes > 1.5 * next.bytes
    ? most
    : null;
}

/** The job's skew, if it has one. `slack` below 1 lowers the bar, so that an open finding does not flap. */
export function findSkew(team: Team, thresholds: Thresholds, slack: number): Skew | null {
  const all = team.seats.map(loadOf).filter(({ bytes }) => !Number.isNaN(bytes));
  const stray = findStrays(all, thresholds);
  // A card that only holds a context, or never works while others do, is idle rather than light.
  const waiting = all.every(({ seat }) => seat.holders.length > 0 && seat.activity.works === false);
  const loads = all.filter(
    (load) =>
      load === stray?.load ||
      (load.bytes > 0 &&
        ((waiting ? null : load.seat.activity.works) ?? load.bytes > thresholds.contextMaxBytes)),
  );
  const byBytes = (stray ? all : loads).toSorted((a, b) => b.bytes - a.bytes);
  const [heaviest, second] = byBytes;
  const lightest = byBytes.at(-1);
  if (!heaviest || !second || !lightest) return null;

  const excessBytes = heaviest.bytes - lightest.bytes;
  const strayBytes = stray?.strays.reduce((sum, { bytes }) => sum + bytes, 0) ?? 0;
  if (stray && (stray.load !== heaviest || strayBytes > (heaviest.bytes - second.bytes) / 3)) {
    const { load, strays } = stray;
    return {
      cause: 'stray-contexts',
      loads: all,
      heaviest: load,
      lightest,
      strays,
      excessBytes: strayBytes,
      certain: true,
      doubtful: false,
    };
  }

  const kept = 1 - (slack * thresholds.imbalancePercent) / 100;
  if (excessBytes < slack * thresholds.imbalanceMinBytes || lightest.bytes > kept * heaviest.bytes)
    return null;
  // A larger card may rightly carry more, as long as it is no fuller.
  if (lightest.bytes / lightest.capacityBytes > (kept * heaviest.bytes) / heaviest.capacityBytes) return null;

  const correlation =
    team.bond === 'certain' ? 1 : heaviest.seat.activity.correlationWith(lightest.seat.activity);
  const isFirst = heaviest === loads[0] || heaviest.seat.activity.card.info.cudaIndex === 0;
  const gathered = isFirst && second.bytes - lightest.bytes < excessBytes / 3;
  // Each card's utilisation is read at its own instant, so ranks that jitter need not do so together.
  const apart = correlation < 0.4 * slack ** 2;
  const isJitter = apart && heaviest.seat.activity.jitters && lightest.seat.activity.jitters;
  const { works, coarse } = heaviest.seat.activity;
  // DataParallel is one process, so two cards with a process each do not show its pattern.
  const unlisted = heaviest.seat.holders.length === 0;
  const hasPattern = gathered && loads.length > 2;
  if (apart && !isJitter && !(hasPattern && team.bond === 'likely')) return null;
  return {
    cause: gathered ? 'gathered-on-first' : 'uneven-split',
    loads,
    heaviest,
    lightest,
    strays: [],
    excessBytes,
    certain: team.bond === 'certain' || (team.bond === 'likely' && correlation > 0.6),
    doubtful:
      team.bond === 'possible' &&
      !(correlation > 0.6) &&
      !(hasPattern || (gathered && !apart && works === true && !coarse && unlisted)),
  };
}
