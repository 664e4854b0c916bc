// What it takes for a job's truth, which is stated for a small simulated card, to hold on the real one.
import type { Job } from '../../frameworks/job.js';
import { DEFAULT_MEMORY_BYTES } from '../../frameworks/machine.js';
import { GIB, MIB } from '../units.js';

export interface Card {
  freeBytes: number;
  /** Whether a display or another program was on it when the check began. */
  isInUse: boolean;
  listsOurPids: boolean;
  /** Whether it takes only one process at a time. */
  exclusive: boolean;
}

export interface Plan {
  job: Job;
  /** Whether other jobs would change its verdict. */
  needsCardAlone: boolean;
  /** The limit on PyTorch's pool. */
  poolBytes: number;
  /** The least time for each call of a module. */
  pauseMs: number;
  /** What a second process holds meanwhile, or what it leaves free. */
  neighbour?: { holdsBytes: number } | { leavesBytes: number };
}

/** About what the suite's card takes. A real one would end most jobs before a leak could show. */
const PAUSE_MS = 3;
/** What the suite's card keeps from a pool: the simulated driver's share, and the stand-in's context. */
const SIMULATED_DRIVER_SHARE = 1 / 64;
const SIMULATED_CONTEXT_BYTES = 300 * MIB;
/** The most that a real context and its libraries are expected to take. */
const CONTEXT_BYTES = GIB;
/** Jobs that share the card leave this much of it free, so that none is short of memory. */
const SPARE_SHARE = 0.15;

/** How to run a job on the card, or why it is left out. */
export function planJob(job: Job, card: Card): Plan | { job: Job; reason: string } {
  const { cards = 1, memoryBytes = DEFAULT_MEMORY_BYTES, neighbourBytes = 0 } = job.hardware ?? {};
  const { oomCause, largestBatchSize } = job.truth;
  const roomBytes = memoryBytes * (1 - SIMULATED_DRIVER_SHARE) - neighbourBytes;
  const poolBytes = roomBytes - SIMULATED_CONTEXT_BYTES;
  const hasRoom = poolBytes + CONTEXT_BYTES + neighbourBytes <= card.freeBytes;
  const starves = job.truth.alarms?.includes('starvation') ?? false;

  if (cards > 1) return { job, reason: 'the check uses one card' };
  if (neighbourBytes > 0 && card.exclusive) return { job, reason: 'the card takes one process at a time' };
  // Any other job is tried, since most use far less than their card has.
  if (!hasRoom && (oomCause !== undefined || largestBatchSize !== undefined || neighbourBytes > 0)) {
    return { job, reason: 'the card has too little room' };
  }
  const plan = {
    job,
    needsCardAlone: starves || neighbourBytes > 0 || oomCause !== undefined,
    poolBytes: Math.min(poolBytes, card.freeBytes - CONTEXT_BYTES),
    pauseMs: starves ? 0 : PAUSE_MS,
  };
  if (oomCause !== 'other-process') {
    return neighbourBytes > 0 ? { ...plan, neighbour: { holdsBytes: neighbourBytes } } : plan;
  }
  // Only a neighbour that really fills the card is to blame, so here the pool has no limit of its own.
  if (card.isInUse) return { job, reason: 'the card would be filled, and it has other users' };
  return { ...plan, poolBytes: Number.MAX_SAFE_INTEGER, neighbour: { leavesBytes: roomBytes } };
}

/** How many jobs can share the card. Without their PIDs, gpuscope could not tell their memory apart. */
export function jobsAtOnce(card: Card, cores: number): number {
  if (card.exclusive || !card.listsOurPids) return 1;
  const byMemory = ((1 - SPARE_SHARE) * card.freeBytes) / (DEFAULT_MEMORY_BYTES + CONTEXT_BYTES);
  return Math.max(1, Math.floor(Math.min(byMemory, cores)));
}

/** Jobs of one kind teach much the same. */
function kindOf({ file, truth }: Job): string {
  return [file.endsWith('.py'), truth.leak, truth.oomCause, truth.alarms].join();
}

/**
 * The most valuable first: one job of each kind, then the rest of CI's round, then the other allocator mode, and
 * last the CPU back ends, which do not use the card. Within each of these, those that can share it come together.
 */
export function inOrderOfValue(plans: Plan[]): Plan[] {
  const seen = new Map<string, number>();
  const ranked = plans.map((plan) => {
    const { job } = plan;
    const isLater = job.fullRoundOnly ?? false;
    const group = [job.backend, isLater, kindOf(job)].join();
    const turn = seen.get(group) ?? 0;
    seen.set(group, turn + 1);
    return { plan, turn, tier: job.backend === 'cpu' ? 3 : isLater ? 2 : Math.min(turn, 1) };
  });
  const alone = ({ plan }: { plan: Plan }) => Number(plan.needsCardAlone);
  return ranked
    .sort((a, b) => a.tier - b.tier || alone(a) - alone(b) || a.turn - b.turn)
    .map(({ plan }) => plan);
}

/** Runs the plans in order, up to `most` at once, and each that needs the card alone with no other. */
export async function runInTurn(
  plans: Plan[],
  most: number,
  run: (plan: Plan) => Promise<void>,
): Promise<void> {
  const running = new Set<Promise<unknown>>();
  for (const plan of plans) {
    while (running.size >= (plan.needsCardAlone ? 1 : most)) await Promise.race(running);
    const ended: Promise<unknown> = run(plan).then(() => running.delete(ended));
    running.add(ended);
    if (plan.needsCardAlone) await ended;
  }
  await Promise.all(running);
}
