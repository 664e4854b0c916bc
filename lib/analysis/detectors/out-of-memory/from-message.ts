// What the numbers in a message prove, and what they only suggest.
import type { Maybe } from '../../../model/metrics.js';
import type { OomCause, OomExplanation } from '../../../model/oom.js';
import { GIB } from '../../../model/units.js';
import * as words from '../../../wording/out-of-memory.js';
import type { OomFacts } from '../../../wording/out-of-memory-advice.js';
import { sentences } from '../../../wording/phrasing.js';
import { conclude, LARGEST_CARD_BYTES, type OomVerdict } from './conclude.js';
import type { Statement } from './messages/pattern.js';

/** What a CUDA context and a desktop may take of a card before the job has stored anything. */
export const OVERHEAD_BYTES = 1.5 * GIB;
/** With no capacity printed, a request above this may exceed the card: many have no more. */
const SMALL_CARD_BYTES = 8 * GIB;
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
export function hadRoom({ freeBytes, requestedBytes }: OomFacts): boolean {
  return freeBytes !== null && requestedBytes !== null && freeBytes >= requestedBytes;
}

export function tooLargeForCard(requestedBytes: Maybe, capacityBytes: Maybe): OomVerdict | null {
  if (requestedBytes === null || requestedBytes <= (capacityBytes ?? LARGEST_CARD_BYTES)) return null;
  return { cause: 'single-allocation-too-large', ...words.tooLarge(capacityBytes) };
}

/** Tells the failing process from the others. In a container it is listed under the host's PID, like them. */
function splitListed({ listed = [], processBytes = null, reservedBytes = null }: Statement) {
  const bySize = listed.toSorted((a, b) => b.bytes - a.bytes);
  if (processBytes !== null || reservedBytes === null) return { ownBytes: processBytes, others: bySize };
  // Sizes are printed to two decimals, so the process may look slightly smaller than its pool.
  const own = bySize.findLast(({ bytes }) => bytes >= reservedBytes * 0.99);
  return { ownBytes: own?.bytes ?? null, others: bySize.filter((entry) => entry !== own) };
}

function heldByOthers(facts: OomFacts, statement: Statement): OomVerdict | null {
  const outsideBytes = outsidePoolBytes(facts);
  const { capacityBytes, reservedBytes } = facts;
  if (outsideBytes === null || capacityBytes === null || outsideBytes <= capacityBytes / 2) return null;
  const { ownBytes, others } = splitListed(statement);
  const ownOutsideBytes = ownBytes === null ? 0 : ownBytes - (reservedBytes ?? 0);
  if (ownOutsideBytes > outsideBytes / 2) {
    return {
      cause: 'unknown',
      likelyCauses: ['workload-too-large', 'leak'],
      ...words.ownOutsidePool(ownOutsideBytes),
    };
  }
  const pids = others.map(({ pid }) => pid);
  return { cause: 'other-process', pids, ...words.othersOutsidePool(outsideBytes, capacityBytes, others[0]) };
}

function fragmented(facts: OomFacts): OomVerdict | null {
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
  if (allocatedBytes === null || statement.allocatedIsLoose) return null;
  // Without the request's size, only a pool that is all but full proves anything.
  const neededBytes = allocatedBytes + (facts.requestedBytes ?? allocatedBytes / 100);
  if (capacityBytes !== null && neededBytes >= capacityBytes - OVERHEAD_BYTES) {
    return { cause, ...words.liveTensorsFill(allocatedBytes, capacityBytes, 'card') };
  }
  if (limitBytes === null || neededBytes <= limitBytes) return null;
  return { cause, ...words.liveTensorsFill(allocatedBytes, limitBytes, 'pool') };
}

/** Whether the request would have passed the framework's own cap. */
function reachedLimit({ limitBytes, reservedBytes, allocatedBytes, requestedBytes }: OomFacts): boolean {
  return limitBytes !== null && (reservedBytes ?? allocatedBytes ?? 0) + (requestedBytes ?? 0) > limitBytes;
}

function refusedDespiteRoom(facts: OomFacts): OomVerdict {
  const freeBytes = facts.freeBytes ?? 0;
  if (reachedLimit(facts)) return { ...undecided(facts), ...words.poolCapped(freeBytes) };
  return {
    cause: 'unknown',
    likelyCauses: ['other-process', 'fragmentation'],
    ...words.refusedDespiteRoom(freeBytes),
  };
}

function likelyCauses(facts: OomFacts): OomCause[] {
  const { allocatedBytes, requestedBytes, capacityBytes, limitBytes, stage } = facts;
  const ownBytes = facts.reservedBytes ?? allocatedBytes;
  const beforeWork = stage === 'loading' || stage === 'reserving';
  // A job that holds half of the card, or that got as far as a pass, was not kept off it by another process.
  const gotRoom =
    capacityBytes === null
      ? ownBytes !== null || (stage !== null && !beforeWork)
      : (ownBytes ?? 0) >= capacityBytes / 2;
  const causes: OomCause[] = ['other-process', 'workload-too-large'];
  if (gotRoom || reachedLimit(facts)) causes.reverse();
  // Leaks and fragmentation take many steps to build up.
  if (!beforeWork) causes.push('leak', 'fragmentation');
  if (capacityBytes === null && requestedBytes !== null) {
    const idleBytes = (limitBytes ?? 0) - (allocatedBytes ?? Infinity);
    if (!beforeWork && idleBytes >= requestedBytes) causes.unshift('fragmentation');
    if (requestedBytes > SMALL_CARD_BYTES) causes.unshift('single-allocation-too-large');
  }
  return [...new Set(causes)];
}

function undecided(facts: OomFacts): OomVerdict {
  const reason = words.undecided(outsidePoolBytes(facts), reachedLimit(facts) ? facts.limitBytes : null);
  return { cause: 'unknown', likelyCauses: likelyCauses(facts), ...reason };
}

/** Reasons from a message alone. The first rule that holds decides. */
export function explainStatement(statement: Statement, batchSize: Maybe): OomExplanation {
  const facts: OomFacts = {
    framework: statement.framework ?? null,
    wrapper: statement.wrapper ?? null,
    gpu: statement.gpu ?? null,
    device: null,
    requestedBytes: statement.requestedBytes ?? null,
    capacityBytes: statement.capacityBytes ?? null,
    freeBytes: statement.freeBytes ?? null,
    allocatedBytes: statement.allocatedBytes ?? null,
    reservedBytes: statement.reservedBytes ?? null,
    limitBytes: statement.limitBytes ?? null,
    stage: statement.stage ?? null,
    warningOnly: statement.warningOnly ?? false,
    batchSize,
  };
  const verdict =
    tooLargeForCard(facts.requestedBytes, facts.capacityBytes) ??
    (hadRoom(facts) ? refusedDespiteRoom(facts) : null) ??
    heldByOthers(facts, statement) ??
    fragmented(facts) ??
    filledByJob(facts, statement) ??
    (statement.refusedAtStart ? { ...undecided(facts), likelyCauses: ['other-process' as const] } : null) ??
    undecided(facts);
  const remarks = sentences(statement.warningOnly && words.WARNING_ONLY, statement.remark);
  return conclude(facts, { ...verdict, advice: [...remarks, ...(verdict.advice ?? [])] });
}
