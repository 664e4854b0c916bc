import { isDesktop } from '../../../model/desktop.js';
import type { Note } from '../../../model/note.js';
import type { OomExplanation } from '../../../model/oom.js';
import * as words from '../../../wording/out-of-memory.js';
import { MEASURE_IT } from '../../../wording/out-of-memory-advice.js';
import type { Job } from '../../state/job.js';
import type { Leak } from '../shared/memory-series.js';
import { conclude, type OomVerdict } from './conclude.js';
import { type FailedCard, findFailedCard, type JobPids, jobPidsOf } from './failed-card.js';
import { fragmented, outsidePoolBytes, ownOutsidePool, tooLargeForCard } from './from-message.js';
import { type CardHistory, heldBytes } from './history.js';
import { suspectedLeak } from './leak-suspicion.js';
import {
  CROWDING_SHARE,
  exactly,
  hadAmpleRoom,
  isNegligible,
  likelyCauses,
  OVERHEAD_BYTES,
} from './likely-causes.js';
import { roomElsewhere } from './room.js';

/** What a monitor knows beyond the text of an error. */
export interface OomReadings {
  history: CardHistory;
  leaks: readonly Pick<Leak, 'confidence' | 'devices' | 'pids' | 'startMs' | 'evidence'>[];
  /** The leaks that agents' figures leave open. */
  questions?: readonly Note[];
  /** The job, besides the run's own. Listed descendants count too. */
  jobPids: readonly number[];
}

/** A leak is the cause once it has taken this share of the card. */
const LEAKED_SHARE = 0.05;
/** With no size in the message, a card counts as full from this share. */
const FULL_SHARE = 0.85;

function crowdedOut(
  oom: OomExplanation,
  failed: FailedCard,
  { leaks }: OomReadings,
  leastShare: number,
): OomVerdict | null {
  const { capacityBytes, usedBytes, others, fromBaseline } = failed;
  // The message was printed at the very moment, so its arithmetic bounds what a sample may suggest.
  const othersBytes = Math.min(failed.othersBytes ?? 0, outsidePoolBytes(oom) ?? Infinity);
  const freeBytes = oom.freeBytes ?? capacityBytes - usedBytes;
  const fitsWithout = (oom.requestedBytes ?? 0) <= freeBytes + othersBytes;
  if (othersBytes <= capacityBytes * leastShare || (!fitsWithout && othersBytes <= capacityBytes / 2))
    return null;

  // Blame the listed processes only if they hold most of it, and leave out a display server's few megabytes.
  const large = others.filter(({ memoryBytes }) => (memoryBytes ?? 0) >= (others[0]?.memoryBytes ?? 0) / 10);
  const blamed = fromBaseline ? others : heldBytes(others) < othersBytes / 2 ? [] : large;
  // A user cannot stop the desktop's own processes.
  const pids = blamed.filter(({ name }) => !isDesktop(name)).map(({ pid }) => pid);
  return {
    cause: 'other-process',
    pids,
    leakingPids: pids.filter((pid) => leaks.some((leak) => leak.pids.includes(pid))),
    ...words.heldByOthers(othersBytes, capacityBytes, blamed, fromBaseline),
  };
}

function leaked(
  oom: OomExplanation,
  failed: FailedCard,
  readings: OomReadings,
  job: JobPids,
): OomVerdict | null {
  const { pidsForeign } = readings.history.run.job;
  // One that has a line comes first.
  for (const leak of readings.leaks.toSorted((a, b) => b.evidence.sites.length - a.evidence.sites.length)) {
    if (!leak.devices.includes(failed.record.card.info.index)) continue;
    const { bytesPerSecond, latestMs, basis, sites } = leak.evidence;
    const grownBytes = (bytesPerSecond * (latestMs - leak.startMs)) / 1000;
    const isOwn = (pid: number): boolean => job.has(pid) || failed.own.some((holder) => holder.pid === pid);
    const ofStranger = !pidsForeign && !job.empty && leak.pids.length > 0 && !leak.pids.some(isOwn);
    // From outside, a pool that fragments looks like a leak; only a count of live bytes overrules the message.
    const isIdlePool = oom.cause === 'fragmentation' && basis !== 'counter';
    if (ofStranger || isIdlePool || grownBytes < (oom.limitBytes ?? failed.capacityBytes) * LEAKED_SHARE)
      continue;
    const pids = pidsForeign ? [] : leak.pids;
    const suspected = leak.confidence === 'suspected';
    return {
      cause: 'leak',
      pids,
      sites,
      ...words.leaked(pids, grownBytes, latestMs - leak.startMs, suspected),
    };
  }
  return null;
}

function crowdedByOwnRanks(oom: OomExplanation): OomVerdict {
  return { cause: 'workload-too-large', ...words.filledByRanks(oom) };
}

/** Stops blaming those PIDs in the message that are, or may be, the job's own. */
function withoutOwnPids(oom: OomExplanation, { pidsForeign }: Job, job: JobPids): OomExplanation {
  const pids = pidsForeign ? [] : oom.pids.filter((pid) => !job.has(pid));
  if (pids.length === oom.pids.length) return oom;
  // The message's PIDs come largest first.
  if (!pidsForeign && pids[0] !== oom.pids[0]) return conclude(oom, crowdedByOwnRanks(oom));
  return conclude(oom, {
    cause: oom.cause,
    pids,
    ...words.othersOutsidePool(outsidePoolBytes(oom) ?? 0, null),
  });
}

function isFull(oom: OomExplanation, { capacityBytes, usedBytes }: FailedCard): boolean {
  const fullBytes = Math.min(
    capacityBytes * FULL_SHARE,
    Math.max(capacityBytes - OVERHEAD_BYTES, capacityBytes * 0.7),
  );
  return usedBytes + (oom.requestedBytes ?? 0) >= fullBytes;
}

function filledByJob(oom: OomExplanation, failed: FailedCard): OomVerdict | null {
  const { capacityBytes, usedBytes, othersBytes, own } = failed;
  if (oom.cause !== 'unknown' || othersBytes === null || (own.length === 0 && !failed.fromBaseline))
    return null;
  if (!isFull(oom, failed) || othersBytes > capacityBytes * CROWDING_SHARE) return null;
  const reason = words.filledByJob(oom, usedBytes - othersBytes, othersBytes, capacityBytes);
  return { cause: 'workload-too-large', ...reason };
}

/** Whether what the message found outside the pool, and took for a neighbour's, is the failing process's own. */
function heldOutsidePool(oom: OomExplanation, { own }: FailedCard): OomVerdict | null {
  const restBytes = heldBytes(own) - (oom.reservedBytes ?? 0);
  if (oom.cause !== 'other-process' || restBytes < (outsidePoolBytes(oom) ?? Infinity) / 2) return null;
  return own.length > 1 ? crowdedByOwnRanks(oom) : ownOutsidePool(restBytes);
}

/** Orders the likely causes again, now that the others' share of the card is known. */
function reordered(oom: OomExplanation, failed: FailedCard): OomVerdict | null {
  const { usedBytes, capacityBytes } = failed;
  const othersBytes = failed.othersBytes ?? (isNegligible(usedBytes, capacityBytes) ? usedBytes : null);
  if (oom.cause !== 'unknown' || othersBytes === null || oom.limit !== null) return null;
  // The cards can rule a cause out, but cannot bring back one that the text did.
  const likely = likelyCauses(oom, exactly(othersBytes)).filter((cause) => oom.likelyCauses.includes(cause));
  return { cause: 'unknown', likelyCauses: likely, ...words.fullestReading({ ...failed, othersBytes }) };
}

/** The job's own memory filled the card. What an agent saw of it decides, and else the shape of the readings. */
function ownDoing(
  oom: OomExplanation,
  failed: FailedCard,
  { history, questions = [] }: OomReadings,
): OomVerdict | null {
  if (oom.cause !== 'unknown' && oom.cause !== 'workload-too-large') return null;
  const allocator = history.agents.failedOn(failed.record.card.index);
  const course = allocator && history.agents.courseOf(allocator, failed.capacityBytes, questions);
  const fillsRoom = oom.limit === 'pool' || oom.cause === 'workload-too-large' || isFull(oom, failed);
  if (!course) return suspectedLeak(oom, failed, fillsRoom);
  if (course.kind === 'growing') {
    return {
      cause: 'unknown',
      likelyCauses: ['leak', 'workload-too-large'],
      ...words.liveRose(course.grownBytes),
    };
  }
  const failure = history.agents.failureOf(allocator);
  const pool = { allocatedBytes: failure?.liveBytes ?? null, reservedBytes: failure?.reservedBytes ?? null };
  const idlePool = oom.allocatedBytes === null ? fragmented({ ...oom, ...pool }) : null;
  if (idlePool || !fillsRoom || oom.limit === 'pool') return idlePool;
  const reason = words.stepTooLarge(oom, failure ?? allocator.usage, course.kind === 'level');
  return { cause: 'workload-too-large', ...reason };
}

/** The first rule that holds decides. Null leaves the text's answer as it is. */
function verdictOf(
  oom: OomExplanation,
  fromText: OomExplanation,
  failed: FailedCard,
  readings: OomReadings,
  job: JobPids,
): OomVerdict | null {
  if (oom.limit === 'buffer' || oom.limit === 'address-space') return null;
  const tooLarge = tooLargeForCard(oom.requestedBytes, oom.capacityBytes);
  if (oom.limit === 'pool')
    return tooLarge ?? leaked(oom, failed, readings, job) ?? ownDoing(oom, failed, readings);
  if (tooLarge || hadAmpleRoom(oom)) return tooLarge;

  // Where the message itself shows a pool that fills the card, no neighbour is to blame.
  const isOwnPool = fromText.capacityBytes !== null && !['unknown', 'other-process'].includes(fromText.cause);
  const crowded = (share: number): OomVerdict | null =>
    isOwnPool ? null : crowdedOut(fromText, failed, readings, share);
  const measured = { ...readings, leaks: readings.leaks.filter(({ evidence }) => evidence.allocator) };
  return (
    leaked(oom, failed, measured, job) ??
    crowded(0.5) ??
    leaked(oom, failed, readings, job) ??
    // vLLM asks for a fixed share of the card, so any neighbour who takes it below that is the cause.
    crowded(oom.framework === 'vllm' && oom.freeBytes !== null ? 0.02 : CROWDING_SHARE) ??
    heldOutsidePool(oom, failed) ??
    ownDoing(oom, failed, readings) ??
    filledByJob(oom, failed) ??
    reordered(oom, failed)
  );
}

/** Joins what the text of an error says to what the cards held, and decides what the text alone could not. */
export function explainWithReadings(explanation: OomExplanation, readings: OomReadings): OomExplanation {
  const { history } = readings;
  const job = jobPidsOf(history, readings.jobPids);
  const advice = explanation.advice.filter((step) => step !== MEASURE_IT);
  const fromText = withoutOwnPids({ ...explanation, advice }, history.run.job, job);
  const failed = findFailedCard(explanation, history, job);
  if (!failed) return fromText;

  const oom = { ...fromText, device: failed.record.card.info.index };
  oom.capacityBytes ??= failed.capacityBytes;
  const verdict = verdictOf(oom, explanation, failed, readings, job);
  const room =
    verdict?.cause === 'leak' || oom.limit !== null ? [] : roomElsewhere(oom, failed, history, job);
  const explained = verdict ? conclude(oom, verdict) : oom;
  const isOpen = !verdict && oom.limit === null && ['unknown', 'other-process'].includes(oom.cause);
  const seen = isOpen
    ? [words.observation(failed, oom.cause === 'other-process', history.run.job.pidsForeign)]
    : [];
  const steps =
    explained.cause === 'other-process' ? [...room, ...explained.advice] : [...explained.advice, ...room];
  const allocator = history.agents.failedOn(oom.device);
  const sites =
    explained.cause === 'leak' || !allocator ? explained.sites : history.agents.sitesAtFailure(allocator);
  return { ...explained, sites, advice: steps.toSpliced(1, 0, ...seen) };
}
