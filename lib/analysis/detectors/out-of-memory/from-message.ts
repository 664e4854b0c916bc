// What the numbers in a message prove, and what they only suggest.
import type { Maybe } from '../../../model/metrics.js';
import type { OomExplanation } from '../../../model/oom.js';
import * as words from '../../../wording/out-of-memory.js';
import { MEASURE_IT, type OomFacts } from '../../../wording/out-of-memory-advice.js';
import { sentences } from '../../../wording/phrasing.js';
import { conclude, LARGEST_CARD_BYTES, type OomVerdict } from './conclude.js';
import {
  exactly,
  hadAmpleRoom,
  likelyCauses,
  type OthersShare,
  OVERHEAD_BYTES,
  poolIsStarved,
  SEGMENT_BYTES,
} from './likely-causes.js';
import type { Statement } from './messages/pattern.js';

/** Every pool has some idle blocks; it takes this share of the card to blame them. */
const FRAGMENTED_SHARE = 0.2;

/** The card's memory that is in use outside the failing process's pool. */
export function outsidePoolBytes(facts: OomFacts): Maybe {
  const { capacityBytes, freeBytes } = facts;
  // vLLM checks the card at start-up, before it holds anything.
  const poolBytes = facts.framework === 'vllm' ? 0 : facts.reservedBytes;
  if (capacityBytes === null || freeBytes === null || poolBytes === null) return null;
  return Math.max(0, capacityBytes - freeBytes - poolBytes);
}

/** Whether the card had room for the request, so that being full is not why it failed. */
function hadRoom({ freeBytes, requestedBytes }: OomFacts): boolean {
  return freeBytes !== null && requestedBytes !== null && freeBytes >= requestedBytes;
}

export function tooLargeForCard(requestedBytes: Maybe, capacityBytes: Maybe): OomVerdict | null {
  if (requestedBytes === null || requestedBytes <= (capacityBytes ?? LARGEST_CARD_BYTES)) return null;
  return { cause: 'single-allocation-too-large', ...words.tooLarge(capacityBytes) };
}

function overBufferLimit({ limitBytes }: OomFacts): OomVerdict {
  return { cause: 'single-allocation-too-large', ...words.overBufferLimit(limitBytes) };
}

/**
 * Tells the failing process from the others. In a container it is listed under the host's PID, like them, so a sole
 * listed process is the failing one.
 */
function splitListed({ listed = [], processBytes = null, reservedBytes = null }: Statement) {
  const bySize = listed.toSorted((a, b) => b.bytes - a.bytes);
  if (processBytes !== null) return { ownBytes: processBytes, others: bySize };
  if (reservedBytes === null && listed.length > 1) return { ownBytes: null, others: bySize };
  // Sizes are printed to two decimals, so the process may look slightly smaller than its pool.
  const own = bySize.findLast(({ bytes }) => bytes >= (reservedBytes ?? 0) * 0.99);
  return { ownBytes: own?.bytes ?? null, others: bySize.filter((entry) => entry !== own) };
}

export function ownOutsidePool(bytes: number): OomVerdict {
  return { cause: 'unknown', likelyCauses: ['workload-too-large', 'leak'], ...words.ownOutsidePool(bytes) };
}

function heldByOthers(facts: OomFacts, statement: Statement): OomVerdict | null {
  const outsideBytes = outsidePoolBytes(facts);
  const { capacityBytes, reservedBytes } = facts;
  if (outsideBytes === null || capacityBytes === null || outsideBytes <= capacityBytes / 2) return null;
  const { ownBytes, others } = splitListed(statement);
  const ownOutsideBytes = ownBytes === null ? 0 : ownBytes - (reservedBytes ?? 0);
  if (ownOutsideBytes > outsideBytes / 2) return ownOutsidePool(ownOutsideBytes);
  const pids = others.map(({ pid }) => pid);
  return { cause: 'other-process', pids, ...words.othersOutsidePool(outsideBytes, capacityBytes, others[0]) };
}

export function fragmented(facts: OomFacts): OomVerdict | null {
  const { capacityBytes, reservedBytes, allocatedBytes, requestedBytes } = facts;
  if (capacityBytes === null || reservedBytes === null || allocatedBytes === null) return null;
  const idleBytes = reservedBytes - allocatedBytes;
  if (idleBytes < Math.max(capacityBytes * FRAGMENTED_SHARE, requestedBytes ?? Infinity)) return null;
  return { cause: 'fragmentation', ...words.fragmented(idleBytes) };
}

function filledByJob(facts: OomFacts, statement: Statement): OomVerdict | null {
  const { allocatedBytes, capacityBytes, limitBytes } = facts;
  const cause = 'workload-too-large';
  if (statement.overBudget) return { cause, reason: statement.overBudget };
  if (allocatedBytes === null || statement.allocatedIsLoose || poolIsStarved(facts)) return null;
  // Without the request's size, only a pool that is all but full proves anything.
  const neededBytes = allocatedBytes + (facts.requestedBytes ?? allocatedBytes / 100);
  if (capacityBytes !== null && neededBytes >= capacityBytes - OVERHEAD_BYTES) {
    return { cause, ...words.liveTensorsFill(allocatedBytes, capacityBytes, 'card') };
  }
  if (limitBytes === null || neededBytes <= limitBytes) return null;
  return { cause, ...words.liveTensorsFill(allocatedBytes, limitBytes, 'pool') };
}

/** What a server logged about the card before it loaded its model. */
function loggedBefore({ capacityBytes, freeBeforeBytes, neededBytes, stage }: OomFacts): OomVerdict | null {
  if (capacityBytes === null || (stage !== 'loading' && stage !== 'reserving')) return null;
  if (neededBytes !== null && neededBytes > capacityBytes) {
    return { cause: 'workload-too-large', ...words.neededMoreThanCard(neededBytes, capacityBytes) };
  }
  if (freeBeforeBytes === null || freeBeforeBytes >= capacityBytes / 2) return null;
  return { cause: 'other-process', ...words.takenBefore(capacityBytes - freeBeforeBytes, capacityBytes) };
}

/** Whether the framework's own cap refused the request. Those that take a pool up front always have one. */
function metOwnCap(statement: Statement): boolean {
  const { framework, limitBytes, reservedBytes, allocatedBytes, requestedBytes } = statement;
  if (!limitBytes || (framework !== 'pytorch' && framework !== 'cupy') || statement.backend === 'metal')
    return false;
  if (limitBytes >= (statement.capacityBytes ?? Infinity)) return false;
  // Sizes are rounded, and so is a request, up to a whole segment.
  return ((reservedBytes ?? allocatedBytes ?? 0) + (requestedBytes ?? 0) + SEGMENT_BYTES) * 1.01 > limitBytes;
}

/** The least and the most that other processes can have held, going by the message. */
function othersShare(facts: OomFacts, statement: Statement): OthersShare {
  const { capacityBytes, freeBytes, freeBeforeBytes } = facts;
  if (capacityBytes !== null && freeBeforeBytes !== null) return exactly(capacityBytes - freeBeforeBytes);
  const { ownBytes, others } = splitListed(statement);
  if (ownBytes !== null && capacityBytes !== null && freeBytes !== null) {
    const listedBytes = others.reduce((sum, { bytes }) => sum + bytes, 0);
    return exactly(Math.max(listedBytes, capacityBytes - freeBytes - ownBytes));
  }
  const outsideBytes = outsidePoolBytes(facts);
  if (outsideBytes !== null) return { leastBytes: outsideBytes - OVERHEAD_BYTES, mostBytes: outsideBytes };
  const liveBytes = statement.allocatedIsLoose ? 0 : (facts.allocatedBytes ?? 0);
  return { leastBytes: 0, mostBytes: (capacityBytes ?? Infinity) - (freeBytes ?? 0) - liveBytes };
}

function undecided(facts: OomFacts, statement: Statement): OomVerdict {
  if (statement.refusedAtStart) {
    return {
      cause: 'unknown',
      likelyCauses: ['other-process'],
      ...words.undecided(facts, outsidePoolBytes(facts)),
    };
  }
  const likely = likelyCauses(facts, othersShare(facts, statement), statement.outsideAllocator);
  return { cause: 'unknown', likelyCauses: likely, ...reasonFor(facts, statement) };
}

function reasonFor(facts: OomFacts, statement: Statement): words.OomReason {
  const { limit, freeBytes, limitBytes, capacityBytes } = facts;
  if (limit === 'address-space') return words.noAddressSpace(facts);
  if (limit === 'pool') return words.metCap(facts);
  if (hadAmpleRoom(facts)) return words.refusedDespiteRoom(freeBytes ?? 0);
  if (poolIsStarved(facts)) return words.poolStarved(limitBytes ?? 0);
  const { ownBytes, others } = splitListed(statement);
  if (ownBytes !== null && capacityBytes !== null) return words.listedShares(ownBytes, capacityBytes, others);
  return words.undecided(facts, outsidePoolBytes(facts));
}

/** Reasons from a message alone. The first rule that holds decides. */
export function explainStatement(statement: Statement, batchSize: Maybe): OomExplanation {
  const facts: OomFacts = {
    framework: statement.framework ?? null,
    wrapper: statement.wrapper ?? null,
    backend: statement.backend ?? 'cuda',
    gpu: statement.gpu ?? null,
    device: null,
    requestedBytes: statement.requestedBytes ?? null,
    capacityBytes: statement.capacityBytes ?? null,
    freeBytes: statement.freeBytes ?? null,
    allocatedBytes: statement.allocatedBytes ?? null,
    reservedBytes: statement.reservedBytes ?? null,
    limitBytes: statement.limitBytes ?? null,
    limit: statement.limit ?? (metOwnCap(statement) ? 'pool' : null),
    freeBeforeBytes: statement.freeBeforeBytes ?? null,
    neededBytes: statement.neededBytes ?? null,
    stage: statement.stage ?? null,
    serverStage: statement.serverStage ?? null,
    remark: statement.remark ?? null,
    warningOnly: statement.warningOnly ?? false,
    batchSize,
  };
  const verdict =
    (facts.limit === 'buffer' ? overBufferLimit(facts) : null) ??
    tooLargeForCard(facts.requestedBytes, facts.capacityBytes) ??
    (hadRoom(facts) || facts.limit === 'address-space' ? undecided(facts, statement) : null) ??
    heldByOthers(facts, statement) ??
    fragmented(facts) ??
    filledByJob(facts, statement) ??
    loggedBefore(facts) ??
    undecided(facts, statement);
  const isOpen = (verdict.likelyCauses?.length ?? 0) > 1;
  return conclude(facts, { ...verdict, checks: sentences(...(verdict.checks ?? []), isOpen && MEASURE_IT) });
}
