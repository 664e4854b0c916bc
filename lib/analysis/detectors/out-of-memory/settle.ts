import type { OomExplanation } from '../../../model/oom.js';
import { formatBytes, formatDuration } from '../../../model/units.js';
import { isDesktop } from '../../../model/desktop.js';
import { DESKTOP_ADVICE } from '../../../wording/holders.js';
import type { Leak } from '../shared/memory-series.js';
import type { Job } from '../../state/job.js';
import { conclude, settingsFor, type Verdict } from './advice.js';
import { climbedSteadily } from './climb.js';
import { type CardHistory, heldBytes, type Holder } from './history.js';
import { roomElsewhere } from './room.js';
import { findScene, jobMembers, type Members, type Scene } from './scene.js';
import { hadRoom, outsidePoolBytes, OVERHEAD_BYTES, tooLargeForCard } from './verdict.js';

/** What a monitor knows beyond the text of an error. */
export interface OomWitness {
  history: CardHistory;
  leaks: readonly Pick<Leak, 'confidence' | 'devices' | 'pids' | 'startMs' | 'evidence'>[];
  /** The job, besides the run's own. Listed descendants count too. */
  jobPids: readonly number[];
}

/** Others who hold over half of a card are the cause. From this share, they are if the request would fit without them. */
const CROWDING_SHARE = 0.25;
/** A leak is the cause once it has taken this share of the card. */
const LEAKED_SHARE = 0.05;
/** With no size in the message, a card counts as full from this share. */
const FULL_SHARE = 0.85;
const MOST_NAMED = 3;

function named(holders: readonly Holder[]): string {
  const names = holders.slice(0, MOST_NAMED).map(({ pid, name, memoryBytes }) => {
    const facts = [name?.slice(-60), memoryBytes === null ? null : formatBytes(memoryBytes)].filter(Boolean);
    return `PID ${pid}${facts.length > 0 ? ` (${facts.join(', ')})` : ''}`;
  });
  return names.join(', ') + (holders.length > MOST_NAMED ? ` and ${holders.length - MOST_NAMED} more` : '');
}

/** Blames only those that a user can stop, which the desktop's own processes are not. */
function blame(holders: readonly Holder[]): Pick<Verdict, 'pids' | 'advice'> {
  const pids = holders.filter(({ name }) => !isDesktop(name)).map(({ pid }) => pid);
  return { pids, advice: holders.length > 0 && pids.length === 0 ? [DESKTOP_ADVICE] : [] };
}

function crowdedOut(oom: OomExplanation, scene: Scene, leastShare: number): Verdict | null {
  const { capacityBytes, usedBytes, others, fromBaseline } = scene;
  // The message was printed at the very moment, so its arithmetic bounds what a sample may suggest.
  const othersBytes = Math.min(scene.othersBytes ?? 0, outsidePoolBytes(oom) ?? Infinity);
  const freeBytes = oom.freeBytes ?? capacityBytes - usedBytes;
  const fitsWithout = (oom.requestedBytes ?? 0) <= freeBytes + othersBytes;
  if (othersBytes <= capacityBytes * leastShare || (!fitsWithout && othersBytes <= capacityBytes / 2))
    return null;

  const amount = `${formatBytes(othersBytes)} of the ${formatBytes(capacityBytes)} card`;
  const cause = 'other-process';
  if (fromBaseline) {
    const suspects = others.toSorted((a, b) => Number(isDesktop(a.name)) - Number(isDesktop(b.name)));
    const listed = others.length > 0 ? `; also on it: ${named(suspects)}` : '';
    return {
      cause,
      reason: `${amount} was in use before the job${listed}`,
      ...blame(others),
    };
  }
  if (heldBytes(others) < othersBytes / 2)
    return { cause, reason: `${amount} is held by processes that are not listed here` };
  // A display server's few megabytes are not why.
  const large = others.filter(({ memoryBytes }) => (memoryBytes ?? 0) >= (others[0]?.memoryBytes ?? 0) / 10);
  return { cause, reason: `${amount} is held by ${named(large)}`, ...blame(large) };
}

function leaked(oom: OomExplanation, scene: Scene, witness: OomWitness, members: Members): Verdict | null {
  const { pidsForeign } = witness.history.run.job;
  for (const leak of witness.leaks) {
    if (!leak.devices.includes(scene.card.info.index)) continue;
    const { bytesPerSecond, latestMs, basis } = leak.evidence;
    const grownBytes = (bytesPerSecond * (latestMs - leak.startMs)) / 1000;
    const isOwn = (pid: number): boolean =>
      members.has(pid) || scene.own.some((holder) => holder.pid === pid);
    const ofStranger = !pidsForeign && !members.empty && leak.pids.length > 0 && !leak.pids.some(isOwn);
    // From outside, a pool that fragments looks like a leak; only a count of live bytes overrules the message.
    const isIdlePool = oom.cause === 'fragmentation' && basis !== 'counter';
    if (ofStranger || isIdlePool || grownBytes < scene.capacityBytes * LEAKED_SHARE) continue;
    const pids = pidsForeign ? [] : leak.pids;
    const what = pids.length > 0 ? `the memory of PID ${pids.slice(0, MOST_NAMED).join(', ')}` : 'its memory';
    const doubt = leak.confidence === 'suspected' ? 'looks like' : 'is';
    return {
      cause: 'leak',
      reason: `${what} had grown by ${formatBytes(grownBytes)} in ${formatDuration(latestMs - leak.startMs)}, which ${doubt} a leak`,
      pids,
    };
  }
  return null;
}

function crowdedByOwnRanks(oom: OomExplanation): Verdict {
  return {
    cause: 'workload-too-large',
    reason: "the job's own processes together fill the card",
    advice: [
      'Give each rank a card of its own, or run fewer workers on this one.',
      ...settingsFor(oom, 'device-per-rank'),
    ],
  };
}

/** Whether the memory that the message found outside the pool belongs to the rest of the job. */
function restIsOwn(oom: OomExplanation, { own }: Scene): boolean {
  const restBytes = heldBytes(own) - (oom.reservedBytes ?? 0);
  return oom.cause === 'other-process' && own.length > 1 && restBytes >= (outsidePoolBytes(oom) ?? 0) / 2;
}

/** Takes the blame off those PIDs in the message that are, or may be, the job's own. */
function acquitJob(oom: OomExplanation, { pidsForeign }: Job, members: Members): OomExplanation {
  const pids = pidsForeign ? [] : oom.pids.filter((pid) => !members.has(pid));
  if (pids.length === oom.pids.length) return oom;
  // The message's PIDs come largest first.
  if (!pidsForeign && pids[0] !== oom.pids[0]) return conclude(oom, crowdedByOwnRanks(oom));
  const reason = `${formatBytes(outsidePoolBytes(oom) ?? 0)} of the card is in use outside this process's pool`;
  return conclude(oom, { cause: oom.cause, reason, pids });
}

function filledByJob(oom: OomExplanation, scene: Scene): Verdict | null {
  const { capacityBytes, usedBytes, othersBytes, own } = scene;
  if (oom.cause !== 'unknown' || othersBytes === null || (own.length === 0 && !scene.fromBaseline))
    return null;
  const neededBytes = usedBytes + (oom.requestedBytes ?? 0);
  const fullBytes = Math.min(
    capacityBytes * FULL_SHARE,
    Math.max(capacityBytes - OVERHEAD_BYTES, capacityBytes * 0.7),
  );
  if (neededBytes < fullBytes || othersBytes > capacityBytes * CROWDING_SHARE) return null;
  const pooled = (oom.framework === 'tensorflow' || oom.framework === 'jax') && oom.stage !== 'loading';
  return {
    cause: 'workload-too-large',
    reason: `the job itself held ${formatBytes(usedBytes - othersBytes)} of the ${formatBytes(capacityBytes)} card, and others only ${formatBytes(othersBytes)}`,
    advice: pooled
      ? [
          'The pool is taken up front, so a leak inside it would look the same.',
          ...settingsFor(oom, 'count-live-bytes'),
        ]
      : [],
  };
}

/** What is still worth saying when the cards do not settle it. */
function observation({ usedBytes, capacityBytes, others, othersBytes }: Scene): string {
  const seen = `At its fullest reading the card held ${formatBytes(usedBytes)} of ${formatBytes(capacityBytes)}`;
  if (othersBytes !== null) return `${seen}, of which ${formatBytes(othersBytes)} was not the job's.`;
  const listed = others.length > 0 ? ` On it: ${named(others)}.` : '';
  return `${seen}, but the job's share is not known.${listed} Start under \`gpuscope run\`, or open({ watch: true }), to see what it held before.`;
}

/** Joins what the text of an error says to what the cards held, and settles what the text could not. */
export function settleOom(explanation: OomExplanation, witness: OomWitness): OomExplanation {
  const { history } = witness;
  const members = jobMembers(history, witness.jobPids);
  const fromText = acquitJob(explanation, history.run.job, members);
  const scene = findScene(explanation, history, members);
  if (!scene) return fromText;

  const oom = { ...fromText, device: scene.card.info.index };
  oom.capacityBytes ??= scene.capacityBytes;
  // Where the message itself shows a pool that fills the card, no neighbour is to blame.
  const ownFault =
    explanation.capacityBytes !== null && !['unknown', 'other-process'].includes(explanation.cause);
  const crowded = (share: number): Verdict | null =>
    ownFault ? null : crowdedOut(explanation, scene, share);
  const fullOfItself = (): Verdict | null => {
    const filled = filledByJob(oom, scene);
    const isFull = filled !== null || oom.cause === 'workload-too-large';
    return (isFull ? climbedSteadily(oom, scene) : null) ?? filled;
  };
  const verdict =
    tooLargeForCard(oom.requestedBytes, oom.capacityBytes) ??
    (hadRoom(oom)
      ? null
      : (crowded(0.5) ??
        leaked(oom, scene, witness, members) ??
        // vLLM asks for a fixed share of the card, so any neighbour who takes it below that is the cause.
        crowded(oom.framework === 'vllm' && oom.freeBytes !== null ? 0.02 : CROWDING_SHARE) ??
        (restIsOwn(oom, scene) ? crowdedByOwnRanks(oom) : null) ??
        fullOfItself()));

  const room = verdict?.cause === 'leak' ? [] : roomElsewhere(oom, scene, history, members);
  const settled = verdict ? conclude(oom, verdict) : oom;
  const seen = !verdict && ['unknown', 'other-process'].includes(oom.cause) ? [observation(scene)] : [];
  const steps =
    settled.cause === 'other-process' ? [...room, ...settled.advice] : [...settled.advice, ...room];
  return { ...settled, advice: [...seen, ...steps] };
}
