import type { FindingOf } from '../model/finding.js';
import type { LeakEvidence } from '../model/memory-evidence.js';
import { formatBytes, formatDuration } from '../model/units.js';
import * as inAllocator from './allocator-leak.js';
import { cardList, cardName } from './cards.js';
import {
  adviseHolder,
  adviseHolders,
  MOST_NAMED,
  nameHolder,
  nameProgram,
  pidNames,
  type PlacedHolder,
} from './holders.js';
import { formatByteRate, formatForecast, joinList, sentences, type Words } from './phrasing.js';

interface LeakFacts {
  holder: PlacedHolder | undefined;
  evidence: LeakEvidence;
  confidence: FindingOf['confidence'];
  devices: readonly number[];
  startMs: number;
  full: boolean;
  stranger: boolean;
  severity: FindingOf['severity'];
  pids: number[];
}

const VERDICTS = {
  confirmed: { growing: 'leaks', ended: 'leaked' },
  suspected: { growing: 'may be leaking', ended: 'may have leaked' },
};

function summarise({ holder, evidence, startMs, full, stranger, confidence }: LeakFacts): string {
  const { basis, grownBytes, steps, secondsToOom, ended } = evidence;
  const who = `${holder ? nameHolder(holder) : 'The job'}${stranger ? ', which is not part of the job,' : ''}`;
  const verdict = VERDICTS[confidence][ended ? 'ended' : 'growing'];
  const what = basis === 'counter' ? 'its live tensors' : 'its memory';
  const growth = evidence.intervalAssumed
    ? `${formatBytes(grownBytes)} in ${steps} steps (the log has no clock, so the rate is unknown)`
    : `${formatBytes(grownBytes)} in ${formatDuration(evidence.latestMs - startMs)} (${formatByteRate(evidence.bytesPerSecond)})`;
  const outside = evidence.inLiveBytes === false ? ' while its live tensors stayed level' : '';
  let outlook = '';
  if (full) outlook = stranger ? ', and the card is full' : ', and filled the card';
  else if (ended === 'freed') outlook = ', and was freed only as the work stopped';
  else if (ended) outlook = ', and that growth has since stopped';
  else if (secondsToOom !== null)
    outlook = `, which would fill the card in about ${formatForecast(secondsToOom)}`;
  return `${who} ${verdict}: ${what} grew by ${growth}${outside}${outlook}.`;
}

const STRANGER_ADVICE = [
  "That leak is not your job's. Tell the owner of the process, or restart it if it is yours.",
  'Until then, keep your job off that card with CUDA_VISIBLE_DEVICES.',
];

function advise({ holder, evidence, confidence, severity }: LeakFacts): string[] {
  if (evidence.inLiveBytes === false) {
    return [
      'The growth is not in live tensors. Look at what allocates by itself: a native extension, a graphics or video library, or streams, handles and sessions made inside the loop.',
      "Report the pool's size as the reservedBytes counter too, to rule out its cache.",
    ];
  }
  return sentences(
    severity === 'info' &&
      'The job has worked on without growing, as it would once a buffer or cache is full. Measure for longer to be sure.',
    'Look for something that is kept on every step or request. A smaller batch only puts off the crash.',
    ...adviseHolder('fix-leak', holder),
    confidence === 'suspected' && 'Loading and warm-up can look the same, so measure for longer to be sure.',
    evidence.basis === 'device' &&
      !holder?.process &&
      "Only the card's total is known here. Per-process memory or a liveBytes counter would show whose it is.",
  );
}

function piledUp({ holder, evidence, startMs, pids, severity }: LeakFacts): Words {
  const { steps, grownBytes, latestMs, intervalAssumed, ended } = evidence;
  const name = holder?.card.holders.find(({ process }) => process?.pid === pids[0])?.process?.name ?? null;
  const during = intervalAssumed ? '' : ` in ${formatDuration(latestMs - startMs)}`;
  return {
    summary: `Processes of ${nameProgram(name)} pile up on ${holder ? nameHolder(holder) : 'the card'}: ${steps} of them${during}, which hold ${formatBytes(grownBytes)} (${pidNames(pids)})${ended ? ', and that growth has since stopped' : ''}.`,
    advice: sentences(
      severity === 'info' && 'A pool of workers that has reached its size looks the same.',
      'Each keeps its own CUDA context until it exits. Have the parent stop each worker or helper when its work is done, on errors too, or reuse one.',
      `End those that are left over: ${pidNames(pids, Infinity)}.`,
    ),
  };
}

export function finding(facts: LeakFacts): Words {
  if (facts.evidence.allocator !== null) return inAllocator.finding(facts, facts.evidence.allocator);
  const { summary, advice } =
    facts.evidence.basis === 'process-count'
      ? piledUp(facts)
      : { summary: summarise(facts), advice: advise(facts) };
  return { summary, advice: facts.stranger ? [...STRANGER_ADVICE, ...advice] : advice };
}

const SEE_INSIDE = 'see inside the job with `gpuscope run`, monitor.track or a liveBytes counter';

export const JOB_NEVER_ON_GPU =
  'The job was never seen on a GPU. If its memory grows, that is host memory: watch its resident set size.';

/** Why the memory of some holders is neither a leak nor cleared of one. An unknown holder is the job. */
export function undecided(
  kind: 'growing' | 'counted' | 'pool' | 'swinging' | 'cache',
  holders: (PlacedHolder | undefined)[],
  grownBytes: number,
  freed: boolean,
): { message: string; advice: string[] } {
  const names = new Set(holders.map((holder) => (holder ? nameHolder(holder) : 'the job')));
  const cards = holders.flatMap((holder) => (holder && !holder.process ? holder.card.index : []));
  const memory = `The memory of ${cards.length === holders.length ? cardList(cards) : joinList([...names], MOST_NAMED)}`;
  const growing = `${memory} was still growing, by up to ${formatBytes(grownBytes)} ${freed ? 'before it was freed' : 'so far'}`;
  const message = {
    growing: `${growing}, but not steadily or long enough to tell a leak from warm-up or a cache. Measure for longer, or ${SEE_INSIDE}.`,
    counted: `${growing}, and its counters do not show that to be a cache. Measure for longer, and report the pool's size as the reservedBytes counter.`,
    pool: `${memory} took most of the card, and a leak inside a pool cannot be seen from outside. It may also be growth that only the card's size stopped. Have the pool take only what it needs, or ${SEE_INSIDE}.`,
    swinging: `${memory} swings by up to ${formatBytes(grownBytes)} and does not keep coming back to one level, which could hide a leak. Sample more often, or ${SEE_INSIDE}.`,
    cache: `${memory} was level too briefly to rule out a leak that is still filling its framework's cache. Measure for longer, or ${SEE_INSIDE}.`,
  }[kind];
  const processes = holders.flatMap((holder) => (holder?.process ? holder : (holder?.card.holders ?? [])));
  const remedy = kind === 'pool' ? 'limit-pool' : 'count-live-bytes';
  return { message, advice: kind === 'counted' ? [] : adviseHolders(remedy, processes) };
}

export function maybePilingUp(index: number, name: string | null, pids: number[]): string {
  return `Processes of ${nameProgram(name)} kept joining ${cardName(index)} and staying (${pidNames(pids)}), as workers that start do, or ones that are never stopped. Measure for longer.`;
}

export const JOB_BRIEFLY_ON_GPU =
  "The job's memory was read only once or twice, which cannot show a leak. Measure for longer, or sample more often.";

export function reloaded(index: number): string {
  return `Models on ${cardName(index)} are loaded and unloaded over and over, so none stays long enough to be cleared of a leak. Keep one loaded, and measure again.`;
}

export function unlistedGrowth(index: number, bytes: number): string {
  return `${cardName(index)} grew steadily by ${formatBytes(bytes)} that no listed process accounts for. That may be managed memory, or a process that is hidden from here: list the processes from the host.`;
}

export function unmeasured(devices: number[]): string {
  return `Memory was not read on ${cardList(devices)}, so no leak could be seen. Record memory.used.`;
}
