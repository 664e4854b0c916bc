import type { StarvationEvidence } from '../model/compute-evidence.js';
import { formatBytes, formatDuration } from '../model/units.js';
import { cardList, cardsAre, type OpenQuestion } from './cards.js';
import { type Framework, frameworkAdvice } from './frameworks.js';
import { frameworksOf, type NamedProcess } from './holders.js';
import { joinList, sentences, type Words } from './phrasing.js';

/** Utilisation covers at most the last second, so slower sampling can miss whole cycles. */
const BLIND_INTERVAL_MS = 1500;
/** Above this, a batch that is half as large again would not fit. */
const FULL_PERCENT = 66;

/** The other frameworks are fed faster by putting more on the card, which a full one has no room for. */
const WITH_LOADERS: readonly Framework[] = ['pytorch', 'tensorflow', 'tfjs', 'jax'];

export interface StallFacts {
  mainProcess: NamedProcess | undefined;
  cpuIsBusy: boolean;
  /** The wait that an agent timed is long enough to be the cause. */
  waitsForData: boolean;
  /** NaN when the log has no clock. */
  readingMs: number;
  reloads?: { loads: number; modelBytes: number[]; fitTogether: boolean };
}

function summarise(
  devices: number[],
  { pattern, periodMs, idlePercent, meanUtilizationPercent, cpuPercent, dataWaitPercent }: StarvationEvidence,
  { mainProcess, cpuIsBusy, readingMs, waitsForData }: StallFacts,
): string {
  const mean = `${Math.round(meanUtilizationPercent)}%`;
  const cpu = `PID ${mainProcess?.pid ?? '?'} uses ${Math.round(cpuPercent ?? 0)}% of a CPU core`;
  const wait = `the job spends ${Math.round(dataWaitPercent ?? 0)}% of its time waiting for its data loader`;
  if (waitsForData && (pattern === 'host-bound' || pattern === 'data-wait'))
    return `${cardsAre(devices)} short of data: ${wait}, and utilisation averages ${mean}.`;
  if (pattern === 'host-bound')
    return `${cardsAre(devices)} waiting for the CPU: utilisation averages ${mean} while ${cpu}.`;
  const assumed = Number.isNaN(readingMs) ? ' (at the assumed interval)' : '';
  const stalls =
    periodMs === null ? 'irregular stalls' : `stalls about every ${formatDuration(periodMs)}${assumed}`;
  const idle = `${cardsAre(devices)} idle for ${Math.round(idlePercent)}% of the time, in ${stalls}, with mean utilisation ${mean}`;
  if (waitsForData) return `${idle}: ${wait}.`;
  if (dataWaitPercent !== null && !cpuIsBusy) return `${idle}, though ${wait}.`;
  if (cpuIsBusy) return `${idle}, waiting for the CPU: meanwhile ${cpu}.`;
  return `${idle}, which looks like a job waiting for its data, unless it serves requests${periodMs === null ? '' : ' on a timer'}.`;
}

function advise(
  { pattern, cpuPercent, memoryUsedPercent, dataWaitPercent }: StarvationEvidence,
  { mainProcess, cpuIsBusy, readingMs, waitsForData }: StallFacts,
): string[] {
  if (dataWaitPercent !== null && !waitsForData) {
    return [
      `More loader workers will not help: the loader takes only ${Math.round(dataWaitPercent)}% of the time.`,
      'Look at what else the loop does on the host: logging, checkpoints, work on each batch after it is loaded, and many small operations.',
    ];
  }
  const isFull = memoryUsedPercent !== null && memoryUsedPercent >= FULL_PERCENT;
  const hasRoom = memoryUsedPercent !== null && !isFull;
  const possible = frameworksOf([mainProcess]);
  const frameworks = possible.filter((name) => !isFull || WITH_LOADERS.includes(name));
  if (!possible.some((name) => WITH_LOADERS.includes(name))) {
    return [
      'If requests are waiting, send several at once, and prepare the next while the card works. If none are, the card is only idle.',
      ...frameworkAdvice('feed-faster', frameworks),
    ];
  }
  return sentences(
    'Prepare data in parallel with the card: use more loader workers, and prefetch the next batches.',
    ...frameworkAdvice('feed-faster', frameworks),
    'Make augmentation and decoding cheaper, cache their results, or move them to the GPU.',
    isFull &&
      `Leave the batch size alone: memory is ${Math.round(memoryUsedPercent)}% full, and each sample would cost the CPU as much.`,
    hasRoom &&
      pattern === 'host-bound' &&
      'If the CPU time goes on launching small operations rather than on data, send more work in each call.',
    !cpuIsBusy &&
      cpuPercent !== null &&
      `The process sleeps in the stalls (${Math.round(cpuPercent)}% CPU), so look at its workers, the disk and the network.`,
    !cpuIsBusy &&
      !waitsForData &&
      'To confirm, feed one cached batch in a loop: if the stalls go, the input pipeline is the cause.',
    pattern === 'periodic' &&
      readingMs > BLIND_INTERVAL_MS &&
      `Samples are ${formatDuration(readingMs)} apart, so the true period may be shorter; sample every 100 ms to see it.`,
  );
}

function reloading(
  { meanUtilizationPercent }: StarvationEvidence,
  devices: number[],
  { loads, modelBytes, fitTogether }: NonNullable<StallFacts['reloads']>,
): Words {
  const sizes = joinList(modelBytes.map((bytes) => formatBytes(bytes)));
  const several = modelBytes.length > 1;
  const room = several && fitTogether ? ', though they would fit together' : '';
  return {
    summary: `A server on ${cardList(devices)} loads and unloads ${several ? 'models' : 'a model'} of ${sizes} over and over${room}: ${loads} loads, with mean utilisation ${Math.round(meanUtilizationPercent)}%.`,
    advice: sentences(
      'Each load keeps the card and the request waiting, so keep the models loaded.',
      several &&
        !fitTogether &&
        'They do not fit together: use smaller ones, or send the requests for each in one batch.',
      'Ollama: raise OLLAMA_KEEP_ALIVE and OLLAMA_MAX_LOADED_MODELS, and ask for the same num_ctx in every request.',
    ),
  };
}

export function finding(evidence: StarvationEvidence, devices: number[], facts: StallFacts): Words {
  if (facts.reloads) return reloading(evidence, devices, facts.reloads);
  return { summary: summarise(devices, evidence, facts), advice: advise(evidence, facts) };
}

export const UNDECIDED = {
  unmeasured: (cards) =>
    `There is no utilisation for ${cards}, so stalls cannot be seen. Record utilization.gpu.`,
  sparse: (cards) =>
    `The samples of ${cards} are minutes apart, too far to tell stalls from idleness. Sample every second or faster.`,
  irregular: (cards) =>
    `The work on ${cards} comes in irregular bursts, as it would for a server between requests or a job short of data. Time how long each step waits for its batch.`,
  even: (cards) =>
    `The work on ${cards} comes in evenly spaced bursts, as it would for a job short of data or a program called on a timer. Watch for longer, or time how long each step waits for its batch.`,
  someWait: (cards) =>
    `The job on ${cards} spent part of its time waiting for its data loader, but not steadily or long enough to call it starved. Measure for longer.`,
  server: (cards) =>
    `A model server runs on ${cards}, so its pauses are probably waits for requests. See whether its queue is empty in them.`,
  light: (cards) =>
    `Utilisation on ${cards} stays low, which may be light work or a job held up by the CPU. Measure the process's CPU: gpuscope watch and gpuscope run do.`,
  underHalf: (cards) =>
    `The work on ${cards} fills under half of the time, which may be light work, waits for requests or a job short of data. Time how long each step waits for its input.`,
  reloads: (cards) =>
    `One program loads and unloads the same amounts on ${cards} over and over, as a series of short jobs does, or a service that loads its model for each request. If it is a service, keep the model loaded.`,
  cpuOnly: (cards) =>
    `A process holds memory on ${cards} and keeps a CPU core busy, but sends no work. It may still be preparing, or be running on the CPU: watch for longer, and check which device it uses.`,
} satisfies Record<string, OpenQuestion>;
