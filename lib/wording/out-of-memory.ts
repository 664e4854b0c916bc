// Why a program ran out of memory, in words.
import type { AllocatorUsage } from '../model/allocations.js';
import { isDesktop } from '../model/desktop.js';
import type { Maybe } from '../model/metrics.js';
import type { OomBackend, OomServerStage, OomStage } from '../model/oom.js';
import { formatBytes, formatDuration } from '../model/units.js';
import { cardName } from './cards.js';
import { DESKTOP_ADVICE, MOST_NAMED, type NamedProcess, nameProcess, pidNames } from './holders.js';
import { HOST_PIDS } from './other-process.js';
import { type OomFacts, settingsFor } from './out-of-memory-advice.js';
import { joinList, sentences } from './phrasing.js';

export interface OomReason {
  /** The evidence, as the second half of a sentence. */
  reason: string;
  /** Goes before the usual advice for the cause. */
  advice?: string[];
  /** Goes after it: how to test the verdict. */
  checks?: string[];
}

type Process = NamedProcess & { memoryBytes: Maybe };

const STAGE_PHRASES: Record<OomStage | OomServerStage, string> = {
  loading: ' while loading the model',
  reserving: ' while reserving its cache at start-up',
  forward: ' in the forward pass',
  backward: ' in the backward pass',
  optimizer: " in the optimiser's step",
  'warm-up': ' while warming up',
  'graph-capture': ' while capturing CUDA graphs',
  prefill: ' in prefill',
  decode: ' while decoding',
};

const BACKEND_TITLES: Record<OomBackend, string> = {
  cuda: 'CUDA',
  rocm: 'ROCm',
  xpu: 'XPU',
  metal: 'Metal',
  vulkan: 'Vulkan',
  directml: 'DirectML',
  webgpu: 'WebGPU',
};

/** A report of an earlier release names no back end. */
export function deviceLabel({ backend = 'cuda' }: { backend?: OomBackend }): string {
  return `${BACKEND_TITLES[backend]} device`;
}

export const WARNING_ONLY =
  'This message is a warning, and the program usually carries on: look for a later error.';

function failedCardName(facts: OomFacts): string {
  const { gpu, device, backend } = facts;
  const printed = gpu === null ? null : `${deviceLabel(facts)} ${gpu}`;
  if (device !== null)
    return printed && gpu !== device ? `${cardName(device)} (${printed})` : cardName(device);
  return printed ?? (backend === 'cuda' ? 'The GPU' : `The ${deviceLabel(facts)}`);
}

export function summary(facts: OomFacts, reason: string): string {
  const stage = facts.serverStage ?? facts.stage;
  const request =
    facts.requestedBytes === null ? '' : ` on a request for ${formatBytes(facts.requestedBytes)}`;
  return `${failedCardName(facts)} ran out of memory${request}${stage ? STAGE_PHRASES[stage] : ''}: ${reason}.`;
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

export function overBufferLimit(limitBytes: Maybe): OomReason {
  const limit = limitBytes === null ? '' : ` of ${formatBytes(limitBytes)}`;
  return {
    reason: `that one buffer is over the device's limit${limit} for a single allocation, however much is free`,
  };
}

export function noAddressSpace(oom: OomFacts): OomReason {
  return {
    reason: 'reserving address space failed, so the card need not be full',
    advice: [
      'The pool reserves a large range of addresses before it uses any memory. Check for a limit on virtual memory (`ulimit -v`), and run fewer models or contexts in one process.',
      ...settingsFor(oom, 'no-address-reserve'),
    ],
  };
}

export function metCap({ limitBytes, freeBytes }: OomFacts): OomReason {
  const free = freeBytes === null ? '' : `, while the card had ${formatBytes(freeBytes)} free`;
  return { reason: `the process met its own cap of ${formatBytes(limitBytes ?? 0)}${free}` };
}

export function poolStarved(limitBytes: number): OomReason {
  return {
    reason: `its pool has only ${formatBytes(limitBytes)}, and a pool is sized to what is free when the process starts`,
  };
}

export function neededMoreThanCard(neededBytes: number, capacityBytes: number): OomReason {
  return {
    reason: `it expected to need ${formatBytes(neededBytes)}, and the whole card has ${formatBytes(capacityBytes)}`,
  };
}

export function takenBefore(bytes: number, capacityBytes: number): OomReason {
  return { reason: `${ofCard(bytes, capacityBytes)} was in use before it loaded its model` };
}

export function listedShares(
  ownBytes: number,
  capacityBytes: number,
  others: readonly { pid: number; bytes: number }[],
): OomReason {
  const held = others.map(({ pid, bytes }) => `PID ${pid} holds ${formatBytes(bytes)}`);
  const rest = others.length === 0 ? 'no other process is listed' : joinList(held, MOST_NAMED);
  return { reason: `the process itself holds ${ofCard(ownBytes, capacityBytes)}, and ${rest}` };
}

export function refusedDespiteRoom(freeBytes: number): OomReason {
  return {
    reason: `the card had ${formatBytes(freeBytes)} free, so a full card does not explain it`,
    advice: [
      "First check the host: full RAM, or on Windows and WSL a small page file, makes the driver refuse memory. So does a container's or a virtual GPU's quota.",
    ],
  };
}

export function undecided({ freeBeforeBytes, neededBytes }: OomFacts, outsideBytes: Maybe): OomReason {
  if (outsideBytes !== null) {
    return {
      reason: `${formatBytes(outsideBytes)} of the card is in use outside the pool, which could be a neighbour's, the desktop's or this process's own`,
    };
  }
  if (freeBeforeBytes === null) return { reason: 'the message does not say what filled the card' };
  const needed = neededBytes === null ? '' : `, and it expected to need ${formatBytes(neededBytes)}`;
  return { reason: `${formatBytes(freeBeforeBytes)} was free before it loaded its model${needed}` };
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
    reason: `its memory had climbed steadily, by ${formatBytes(grownBytes)} in ${formatDuration(spanMs)}, so a leak is likely, though that does not prove one`,
  };
}

export function liveRose(grownBytes: Maybe): OomReason {
  const rise =
    grownBytes === null ? 'was still rising' : `had risen by ${formatBytes(grownBytes)} from step to step`;
  return { reason: `its live memory ${rise}, so a leak is likely, though it failed too soon to be sure` };
}

/** `hadRun` says that earlier steps had fitted, and left nothing behind. */
export function stepTooLarge(oom: OomFacts, usage: AllocatorUsage | undefined, hadRun: boolean): OomReason {
  const liveBytes = oom.allocatedBytes ?? usage?.liveBytes ?? 0;
  const parts = Object.entries({
    weights: usage?.parameterBytes,
    gradients: usage?.gradientBytes,
    'optimiser state': usage?.optimizerBytes,
  }).flatMap(([name, bytes]) => (bytes ? `${formatBytes(bytes)} of ${name}` : []));
  const live = `live tensors already take ${ofCard(liveBytes, oom.capacityBytes ?? liveBytes)}`;
  const among = parts.length > 0 ? `, with ${joinList(parts)}` : '';
  return { reason: `${live}${among}${hadRun ? '; earlier work had left nothing behind' : ''}` };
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
    checks: pooled ? [caveat, ...settingsFor(oom, 'count-live-bytes')] : [],
  };
}

export function workedInsidePool(oom: OomFacts, poolBytes: number, workMs: number): OomReason {
  return {
    reason: `it had worked for ${formatDuration(workMs)} while holding ${formatBytes(poolBytes)}, so its batch fitted at first, and a leak inside that pool is likely`,
    checks: settingsFor(oom, 'count-live-bytes'),
  };
}

export function heldPool(oom: OomFacts, poolBytes: number, heldMs: number): OomReason {
  return {
    reason: `it had held a pool of ${formatBytes(poolBytes)} for ${formatDuration(heldMs)}, and what filled that cannot be seen from outside`,
    checks: settingsFor(oom, 'count-live-bytes'),
  };
}

interface FullestReading {
  usedBytes: number;
  capacityBytes: number;
}

function atFullest({ usedBytes, capacityBytes }: FullestReading): string {
  return `its fullest reading the card held ${formatBytes(usedBytes)} of ${formatBytes(capacityBytes)}`;
}

export function fullestReading(card: FullestReading & { othersBytes: number }): OomReason {
  const others =
    card.othersBytes > 0
      ? `others held no more than ${formatBytes(card.othersBytes)} of that`
      : 'no other process was on it';
  return { reason: `at ${atFullest(card)}, and ${others}` };
}

/** What is still worth saying when the cards do not show the cause. `blamesOthers` says that the message does. */
export function observation(
  card: FullestReading & { others: readonly Process[]; othersBytes: Maybe },
  blamesOthers: boolean,
  pidsForeign: boolean,
): string {
  const { others, othersBytes } = card;
  const seen = `At ${atFullest(card)}`;
  if (othersBytes !== null) {
    return blamesOthers
      ? `${seen}. No reading shows the neighbour that the message does: it may have gone since, so try again.`
      : `${seen}, of which others held ${formatBytes(othersBytes)}.`;
  }
  if (pidsForeign) return `${seen}. ${HOST_PIDS}`;
  const listed = others.length > 0 ? ` On it: ${named(others)}.` : '';
  return `${seen}, but the job's share is not known.${listed} Start under \`gpuscope run\`, or open({ watch: true }), to see what it held before.`;
}
