import type { ComputeImbalanceEvidence } from '../model/compute-evidence.js';
import type { Maybe } from '../model/metrics.js';
import { cardList, cardName, type OpenQuestion } from './cards.js';
import { frameworkAdvice, likelyFrameworks } from './frameworks.js';
import type { Words } from './phrasing.js';

interface StragglerFacts {
  isOneJob: boolean;
  /** Every card reads as fully busy, as ranks that wait do. */
  allSpinning: boolean;
  processName: string | null;
}

type CardFigures = ComputeImbalanceEvidence['cards'];

function figuresOf(cards: CardFigures, withClock: boolean): string {
  const mean = (valueOf: (card: CardFigures[number]) => Maybe): number =>
    Math.round(cards.reduce((sum, card) => sum + (valueOf(card) ?? NaN), 0) / cards.length);
  const [watts, clockMhz] = [mean((card) => card.powerWatts), mean((card) => card.smClockMhz)];
  const power = Number.isNaN(watts) ? '' : ` at ${watts} W`;
  return `${mean((card) => card.utilizationPercent)}% busy${power}${withClock ? `, ${clockMhz} MHz` : ''}`;
}

function summarise(
  { straggler, pattern, cards }: ComputeImbalanceEvidence,
  { isOneJob }: StragglerFacts,
): string {
  const peers = cards.filter(({ index }) => index !== straggler);
  const own = figuresOf(
    cards.filter(({ index }) => index === straggler),
    pattern === 'slowed',
  );
  const others = `${cardList(peers.map(({ index }) => index))} (${figuresOf(peers, pattern === 'slowed')})`;
  const card = `${cardName(straggler)} (${own})`;
  const claim = {
    overloaded: `${card} has more work than ${others}, so the job runs at its pace`,
    late: `${card} is short of work and holds up ${others}: full utilisation at low power is waiting, not work`,
    slowed: `${card} runs at a lower clock than ${others}, so the job runs at its pace`,
    underused: `${card} gets much less work than ${others}`,
  }[pattern];
  return `${claim}${isOneJob || pattern === 'late' ? '' : ', unless these are separate jobs'}.`;
}

function advise(
  { straggler, pattern }: ComputeImbalanceEvidence,
  { processName, allSpinning }: StragglerFacts,
): string[] {
  const frameworks = likelyFrameworks([processName]);
  const swap = `To tell the card from its share of the work, reorder CUDA_VISIBLE_DEVICES: see whether the trouble stays with ${cardName(straggler)} or moves with the rank.`;
  if (pattern === 'slowed') {
    return [
      `See what holds its clock down, with nvidia-smi -i ${straggler} -q -d PERFORMANCE,CLOCK,POWER.`,
      swap,
    ];
  }
  if (pattern === 'overloaded') {
    return [
      'Even out the work: batch inputs by length, split the layers evenly, and move work that only one rank does, such as the loss or evaluation.',
      ...(allSpinning ? ['Go by power, not utilisation: a rank that waits inside NCCL reads 100% too.'] : []),
      ...frameworkAdvice('spread-model', frameworks),
      swap,
    ];
  }
  return [
    `Look at the host side of the rank on ${cardName(straggler)}: its loader and its shard of the data, its CPU affinity, and logging or saving that only it does.`,
    ...frameworkAdvice('feed-faster', frameworks),
    swap,
  ];
}

export function finding(evidence: ComputeImbalanceEvidence, facts: StragglerFacts): Words {
  return { summary: summarise(evidence, facts), advice: advise(evidence, facts) };
}

export const UNDECIDED = {
  unmeasured: (cards) =>
    `There is no utilisation for ${cards}, so a straggler cannot be seen. Record utilization.gpu and power.draw.`,
  separateJobs: (cards) =>
    `The load on ${cards} is uneven, but it may be that of separate jobs. If it is one job's, run it under gpuscope run, or record the processes and power.draw from before it starts.`,
  spinning: (cards) =>
    `Utilisation on ${cards} is full, which it also is while ranks wait for a straggler. Record power.draw: a waiting rank draws far less.`,
} satisfies Record<string, OpenQuestion>;
