// Orders the causes that nothing proves by what the text and the cards show, and drops those that they rule out.
import type { OomCause } from '../../../model/oom.js';
import { GIB, MIB } from '../../../model/units.js';
import type { OomFacts } from '../../../wording/out-of-memory-advice.js';

/** What a CUDA context and a desktop may take of a card before the job has stored anything. */
export const OVERHEAD_BYTES = 1.5 * GIB;
/** An allocator asks the driver for whole segments, of up to this size for a smaller request. */
export const SEGMENT_BYTES = 20 * MIB;
/** Others who hold over half of a card are the cause. From this share, they are if the request would fit without them. */
export const CROWDING_SHARE = 0.25;
/** Others who hold less of a card than this, and no more than a desktop would, are not to blame. */
const NEGLIGIBLE_SHARE = 0.1;
/** With no capacity printed, a request above this may exceed the card: many have no more. */
const SMALL_CARD_BYTES = 8 * GIB;
/** No card in use is this small, so a program that finds less free has been left less. */
const SMALLEST_CARD_BYTES = GIB;

/** These allocate a few buffers once, and keep no pool that could fragment. */
const WITHOUT_POOL: readonly unknown[] = ['llama.cpp', 'node-llama-cpp'];

/** What other processes held of the card. */
export interface OthersShare {
  leastBytes: number;
  mostBytes: number;
}

export function exactly(bytes: number): OthersShare {
  return { leastBytes: bytes, mostBytes: bytes };
}

export function isNegligible(othersBytes: number, capacityBytes: number): boolean {
  return othersBytes < Math.min(OVERHEAD_BYTES, capacityBytes * NEGLIGIBLE_SHARE);
}

export function takesPoolUpFront({ framework }: OomFacts): boolean {
  return framework === 'tensorflow' || framework === 'jax';
}

/** Whether a pool that is sized to the free memory came out far smaller than any card. */
export function poolIsStarved(facts: OomFacts): boolean {
  return takesPoolUpFront(facts) && (facts.limitBytes ?? Infinity) < SMALLEST_CARD_BYTES;
}

/** Whether the card had room for the request, however an allocator rounded it. */
export function hadAmpleRoom({ freeBytes, requestedBytes }: OomFacts): boolean {
  return freeBytes !== null && requestedBytes !== null && freeBytes >= requestedBytes + SEGMENT_BYTES;
}

export function isBeforeWork({ stage }: OomFacts): boolean {
  return stage === 'loading' || stage === 'reserving';
}

type Standing = 'first' | 'possible' | 'ruled-out';

function neighbourStanding(facts: OomFacts, others: OthersShare, outsideAllocator: boolean): Standing {
  const { capacityBytes, requestedBytes, freeBytes, freeBeforeBytes, neededBytes } = facts;
  if (facts.limit !== null) return 'ruled-out';
  if (isNegligible(others.mostBytes, capacityBytes ?? 0)) return 'ruled-out';
  if (freeBytes !== null && (requestedBytes ?? 0) > freeBytes + others.mostBytes) return 'ruled-out';
  if (freeBeforeBytes !== null && neededBytes !== null && neededBytes <= freeBeforeBytes) return 'possible';
  if (others.leastBytes > (capacityBytes ?? Infinity) * CROWDING_SHARE) return 'first';
  if (poolIsStarved(facts) || (freeBeforeBytes ?? Infinity) < SMALLEST_CARD_BYTES) return 'first';
  // Before any pass, what fails outside the allocator is a context, for which only a neighbour can have left no room.
  return outsideAllocator && (facts.stage ?? 'loading') === 'loading' ? 'first' : 'possible';
}

function fragmentationStanding(facts: OomFacts): Standing {
  const { allocatedBytes, reservedBytes, limitBytes, requestedBytes, framework } = facts;
  if (isBeforeWork(facts) || WITHOUT_POOL.includes(framework)) return 'ruled-out';
  const poolBytes = reservedBytes ?? (takesPoolUpFront(facts) ? limitBytes : null);
  if (poolBytes === null || allocatedBytes === null || requestedBytes === null) return 'possible';
  if (poolBytes - allocatedBytes < requestedBytes) return 'ruled-out';
  return takesPoolUpFront(facts) && !poolIsStarved(facts) ? 'first' : 'possible';
}

/** The causes that remain possible, likeliest first. */
export function likelyCauses(facts: OomFacts, others: OthersShare, outsideAllocator = false): OomCause[] {
  const { capacityBytes, requestedBytes, limit } = facts;
  // The card was not full and no cap was met, so none of our causes fits.
  if (limit === 'address-space' || (limit === null && hadAmpleRoom(facts))) return [];
  const mayExceedCard = capacityBytes === null && (requestedBytes ?? 0) > SMALL_CARD_BYTES;
  const standings: [OomCause, Standing][] = [
    ['single-allocation-too-large', mayExceedCard ? 'first' : 'ruled-out'],
    ['workload-too-large', 'possible'],
    ['other-process', neighbourStanding(facts, others, outsideAllocator)],
    // A leak takes many steps to build up.
    ['leak', isBeforeWork(facts) ? 'ruled-out' : 'possible'],
    ['fragmentation', fragmentationStanding(facts)],
  ];
  const placed = (standing: Standing) => standings.flatMap(([cause, its]) => (its === standing ? cause : []));
  return [...placed('first'), ...placed('possible')];
}
