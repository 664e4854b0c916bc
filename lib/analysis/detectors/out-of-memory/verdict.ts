// What the numbers in a message prove, and what they only suggest.
import type { Maybe } from '../../../model/metrics.js';
import type { OomCause, OomExplanation } from '../../../model/oom.js';
import { formatBytes, GIB } from '../../../model/units.js';
import { conclude, LARGEST_CARD_BYTES, type OomFacts, type Verdict } from './advice.js';
import type { Statement } from './messages/wording.js';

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

export function tooLargeForCard(requestedBytes: Maybe, capacityBytes: Maybe): Verdict | null {
  if (requestedBytes === null || requestedBytes <= (capacityBytes ?? LARGEST_CARD_BYTES)) return null;
  const card = capacityBytes === null ? 'any card' : `the whole ${formatBytes(capacityBytes)} card`;
  return { cause: 'single-allocation-too-large', reason: `that one allocation is larger than ${card}` };
}

/** Tells the failing process from the others. In a container it is listed under the host's PID, like them. */
function splitListed({ listed = [], processBytes = null, reservedBytes = null }: Statement) {
  const bySize = listed.toSorted((a, b) => b.bytes - a.bytes);
  if (processBytes !== null || reservedBytes === null) return { ownBytes: processBytes, others: bySize };
  // Sizes are printed to two decimals, so the process may look slightly smaller than its pool.
  const own = bySize.findLast(({ bytes }) => bytes >= reservedBytes * 0.99);
  return { ownBytes: own?.bytes ?? null, others: bySize.filter((entry) => entry !== own) };
}

function heldByOthers(facts: OomFacts, statement: Statement): Verdict | null {
  const outsideBytes = outsidePoolBytes(facts);
  const { capacityBytes, reservedBytes } = facts;
  if (outsideBytes === null || capacityBytes === null || outsideBytes <= capacityBytes / 2) return null;
  const { ownBytes, others } = splitListed(statement);
  const ownOutsideBytes = ownBytes === null ? 0 : ownBytes - (reservedBytes ?? 0);
  if (ownOutsideBytes > outsideBytes / 2) {
    return {
      cause: 'unknown',
      reason: `the process itself holds ${formatBytes(ownOutsideBytes)} outside the framework's pool`,
      likelyCauses: ['workload-too-large', 'leak'],
      advice: [
        'Look for a second framework in this process: TensorFlow and JAX take most of a card when first used.',
      ],
    };
  }
  const [largest] = others;
  const holder = largest ? `; PID ${largest.pid} holds ${formatBytes(largest.bytes)}` : '';
  return {
    cause: 'other-process',
    reason: `${formatBytes(outsideBytes)} of the ${formatBytes(capacityBytes)} card is in use outside this process's pool${holder}`,
    pids: others.map(({ pid }) => pid),
  };
}

function fragmented({
  capacityBytes,
  reservedBytes,
  allocatedBytes,
  requestedBytes,
}: OomFacts): Verdict | null {
  if (capacityBytes === null || reservedBytes === null || allocatedBytes === null) return null;
  const idleBytes = reservedBytes - allocatedBytes;
  if (idleBytes < Math.max(capacityBytes * FRAGMENTED_SHARE, requestedBytes ?? Infinity)) return null;
  return {
    cause: 'fragmentation',
    reason: `${formatBytes(idleBytes)} of the pool is idle, but not in one block of that size`,
  };
}

function filledByJob(facts: OomFacts, statement: Statement): Verdict | null {
  const { allocatedBytes, capacityBytes, limitBytes } = facts;
  const cause = 'workload-too-large';
  if (statement.overBudget) return { cause, reason: statement.overBudget };
  if (allocatedBytes === null || statement.allocatedIsLoose) return null;
  // Without the request's size, only a pool that is all but full proves anything.
  const neededBytes = allocatedBytes + (facts.requestedBytes ?? allocatedBytes / 100);
  const live = `live tensors already take ${formatBytes(allocatedBytes)} of the`;
  if (capacityBytes !== null && neededBytes >= capacityBytes - OVERHEAD_BYTES) {
    return { cause, reason: `${live} ${formatBytes(capacityBytes)} card` };
  }
  if (limitBytes === null || neededBytes <= limitBytes) return null;
  return { cause, reason: `${live} ${formatBytes(limitBytes)} that the pool may use` };
}

/** Whether the request would have passed the framework's own cap. */
function reachedLimit({ limitBytes, reservedBytes, allocatedBytes, requestedBytes }: OomFacts): boolean {
  return limitBytes !== null && (reservedBytes ?? allocatedBytes ?? 0) + (requestedBytes ?? 0) > limitBytes;
}

function refusedDespiteRoom(facts: OomFacts): Verdict {
  const free = `the card had ${formatBytes(facts.freeBytes ?? 0)} free`;
  if (reachedLimit(facts)) return { ...undecided(facts), reason: `${free}, but the pool is capped` };
  return {
    cause: 'unknown',
    reason: `${free}, so a full card does not explain it`,
    likelyCauses: ['other-process', 'fragmentation'],
    advice: [
      "First check the host: full RAM, or on Windows and WSL a small page file, makes the driver refuse memory. So does a container's or a virtual GPU's quota.",
    ],
  };
}

function likelyCauses(facts: OomFacts): OomCause[] {
  const { allocatedBytes, requestedBytes, capacityBytes, limitBytes, stage } = facts;
  const ownBytes = facts.reservedBytes ?? allocatedBytes;
  const beforeWork = stage === 'loading' || stage === 'reserving';
  // A job that holds half of the card, or that got as far as a pass, was not shut out by a neighbour.
  const gotRoom =
    capacityBytes === null
      ? ownBytes !== null || (stage !== null && !beforeWork)
      : (ownBytes ?? 0) >= capacityBytes / 2;
  const causes: OomCause[] = ['other-process', 'workload-too-large'];
  if (gotRoom || reachedLimit(facts)) causes.reverse();
  // Leaks and fragments take many steps to build up.
  if (!beforeWork) causes.push('leak', 'fragmentation');
  if (capacityBytes === null && requestedBytes !== null) {
    const idleBytes = (limitBytes ?? 0) - (allocatedBytes ?? Infinity);
    if (!beforeWork && idleBytes >= requestedBytes) causes.unshift('fragmentation');
    if (requestedBytes > SMALL_CARD_BYTES) causes.unshift('single-allocation-too-large');
  }
  return [...new Set(causes)];
}

function undecided(facts: OomFacts): Verdict {
  const outsideBytes = outsidePoolBytes(facts);
  const cap = formatBytes(facts.limitBytes ?? 0);
  return {
    cause: 'unknown',
    reason:
      outsideBytes === null
        ? 'the message does not say what filled the card'
        : `${formatBytes(outsideBytes)} of the card is in use outside the pool, which could be a neighbour's, the desktop's or this process's own`,
    likelyCauses: likelyCauses(facts),
    advice: reachedLimit(facts)
      ? [`The framework is limited to ${cap} by a setting: raise or remove that limit.`]
      : [],
  };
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
  const remarks = [
    statement.warningOnly &&
      'This message is a warning, and the program usually carries on: look for a later error.',
    statement.remark,
  ].filter((remark) => typeof remark === 'string');
  return conclude(facts, { ...verdict, advice: [...remarks, ...(verdict.advice ?? [])] });
}
