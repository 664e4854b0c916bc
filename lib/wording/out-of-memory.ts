// Why a program ran out of memory, in words.
import { isDesktop } from '../model/desktop.js';
import type { Maybe } from '../model/metrics.js';
import type { OomStage } from '../model/oom.js';
import { formatBytes, formatDuration } from '../model/units.js';
import { DESKTOP_ADVICE, MOST_NAMED, type NamedProcess, nameProcess, pidNames } from './holders.js';
import { type OomFacts, settingsFor } from './out-of-memory-advice.js';
import { joinList, sentences } from './phrasing.js';

export interface OomReason {
  /** The evidence, as the second half of a sentence. */
  reason: string;
  /** Goes before the usual advice for the cause. */
  advice?: string[];
}

type Process = NamedProcess & { memoryBytes: Maybe };

const STAGE_PHRASES: Record<OomStage, string> = {
  loading: ' while loading the model',
  reserving: ' while reserving its cache at start-up',
  forward: ' in the forward pass',
  backward: ' in the backward pass',
  optimizer: " in the optimiser's step",
};

export const WARNING_ONLY =
  'This message is a warning, and the program usually carries on: look for a later error.';

export function summary({ gpu, device, stage, requestedBytes }: OomFacts, reason: string): string {
  const ordinal = gpu === null || gpu === device ? '' : ` (CUDA device ${gpu})`;
  const card =
    device === null ? (gpu === null ? 'The GPU' : `CUDA device ${gpu}`) : `GPU ${device}${ordinal}`;
  const request = requestedBytes === null ? '' : ` on a request for ${formatBytes(requestedBytes)}`;
  return `${card} ran out of memory${request}${stage ? STAGE_PHRASES[stage] : ''}: ${reason}.`;
}

function ofCard(bytes: number, capacityBytes: number): string {
  return `${formatBytes(bytes)} of the ${formatBytes(capacityBytes)} card`;
}

function named(processes: readonly Process[]): string {
  return joinList(
    processes.map((each) => nameProcess(each, each.memoryBytes)),
    MOST_NAMED,
  );
}

export function tooLarge(capacityBytes: Maybe): OomReason {
  const card = capacityBytes === null ? 'any card' : `the whole ${formatBytes(capacityBytes)} card`;
  return { reason: `that one allocation is larger than ${card}` };
}

export function ownOutsidePool(bytes: number): OomReason {
  return {
    reason: `the process itself holds ${formatBytes(bytes)} outside the framework's pool`,
    advice: [
      'Look for a second framework in this process: TensorFlow and JAX take most of a card when first used.',
    ],
  };
}

export function othersOutsidePool(
  bytes: number,
  capacityBytes: Maybe,
  largest?: { pid: number; bytes: number },
): OomReason {
  const amount = capacityBytes === null ? `${formatBytes(bytes)} of the card` : ofCard(bytes, capacityBytes);
  const holder = largest ? `; PID ${largest.pid} holds ${formatBytes(largest.bytes)}` : '';
  return { reason: `${amount} is in use outside this process's pool${holder}` };
}

export function fragmented(idleBytes: number): OomReason {
  return { reason: `${formatBytes(idleBytes)} of the pool is idle, but not in one block of that size` };
}

export function liveTensorsFill(liveBytes: number, mostBytes: number, of: 'card' | 'pool'): OomReason {
  const what = of === 'card' ? 'card' : 'that the pool may use';
  return {
    reason: `live tensors already take ${formatBytes(liveBytes)} of the ${formatBytes(mostBytes)} ${what}`,
  };
}

export function poolCapped(freeBytes: number): OomReason {
  return { reason: `the card had ${formatBytes(freeBytes)} free, but the pool is capped` };
}

export function refusedDespiteRoom(freeBytes: number): OomReason {
  return {
    reason: `the card had ${formatBytes(freeBytes)} free, so a full card does not explain it`,
    advice: [
      "First check the host: full RAM, or on Windows and WSL a small page file, makes the driver refuse memory. So does a container's or a virtual GPU's quota.",
    ],
  };
}

/** `capBytes` is the framework's own limit, if the request would have passed it. */
export function undecided(outsideBytes: Maybe, capBytes: Maybe): OomReason {
  return {
    reason:
      outsideBytes === null
        ? 'the message does not say what filled the card'
        : `${formatBytes(outsideBytes)} of the card is in use outside the pool, which could be a neighbour's, the desktop's or this process's own`,
    advice: sentences(
      capBytes !== null &&
        `The framework is limited to ${formatBytes(capBytes)} by a setting: raise or remove that limit.`,
    ),
  };
}

/** Others hold `bytes` of the card. `before` says that this is known only from before the job came. */
export function heldByOthers(
  bytes: number,
  capacityBytes: number,
  others: readonly Process[],
  before: boolean,
): OomReason {
  const amount = ofCard(bytes, capacityBytes);
  const advice = sentences(
    others.length > 0 && others.every(({ name }) => isDesktop(name)) && DESKTOP_ADVICE,
  );
  if (!before) {
    return {
      reason: `${amount} is held by ${named(others) || 'processes that are not listed here'}`,
      advice,
    };
  }
  const desktopLast = others.toSorted((a, b) => Number(isDesktop(a.name)) - Number(isDesktop(b.name)));
  const listed = others.length > 0 ? `; also on it: ${named(desktopLast)}` : '';
  return { reason: `${amount} was in use before the job${listed}`, advice };
}

export function leaked(pids: number[], grownBytes: number, spanMs: number, suspected: boolean): OomReason {
  const what = pids.length > 0 ? `the memory of ${pidNames(pids)}` : 'its memory';
  const growth = `${formatBytes(grownBytes)} in ${formatDuration(spanMs)}`;
  return { reason: `${what} had grown by ${growth}, which ${suspected ? 'looks like' : 'is'} a leak` };
}

export function climbed(grownBytes: number, spanMs: number): OomReason {
  return {
    reason: `its memory had climbed steadily, by ${formatBytes(grownBytes)} in ${formatDuration(spanMs)}, so a leak is likely, though that is too short to be sure`,
  };
}

export function filledByRanks(oom: OomFacts): OomReason {
  return {
    reason: "the job's own processes together fill the card",
    advice: [
      'Give each rank a card of its own, or run fewer workers on this one.',
      ...settingsFor(oom, 'device-per-rank'),
    ],
  };
}

export function filledByJob(
  oom: OomFacts,
  ownBytes: number,
  othersBytes: number,
  capacityBytes: number,
): OomReason {
  const pooled = (oom.framework === 'tensorflow' || oom.framework === 'jax') && oom.stage !== 'loading';
  const caveat = 'The pool is taken up front, so a leak inside it would look the same.';
  return {
    reason: `the job itself held ${ofCard(ownBytes, capacityBytes)}, and others only ${formatBytes(othersBytes)}`,
    advice: pooled ? [caveat, ...settingsFor(oom, 'count-live-bytes')] : [],
  };
}

/** What is still worth saying when the cards do not show the cause. */
export function observation(card: {
  usedBytes: number;
  capacityBytes: number;
  others: readonly Process[];
  othersBytes: Maybe;
}): string {
  const { usedBytes, capacityBytes, others, othersBytes } = card;
  const seen = `At its fullest reading the card held ${formatBytes(usedBytes)} of ${formatBytes(capacityBytes)}`;
  if (othersBytes !== null) return `${seen}, of which ${formatBytes(othersBytes)} was not the job's.`;
  const listed = others.length > 0 ? ` On it: ${named(others)}.` : '';
  return `${seen}, but the job's share is not known.${listed} Start under \`gpuscope run\`, or open({ watch: true }), to see what it held before.`;
}
