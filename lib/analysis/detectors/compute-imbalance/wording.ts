import type { ComputeImbalanceEvidence } from '../../../model/compute-evidence.js';
import type { Maybe } from '../../../model/metrics.js';
import { cardList } from '../../../wording/cards.js';
import { type Framework, frameworkAdvice } from '../../../wording/frameworks.js';
import type { Doubt } from '../shared/card-doubts.js';
import { SPINNING_PERCENT } from './odd-one.js';

type Figures = ComputeImbalanceEvidence['cards'];

function figuresOf(cards: Figures, withClock: boolean): string {
  const mean = (valueOf: (card: Figures[number]) => Maybe): number =>
    Math.round(cards.reduce((sum, card) => sum + (valueOf(card) ?? NaN), 0) / cards.length);
  const [watts, clockMhz] = [mean((card) => card.powerWatts), mean((card) => card.smClockMhz)];
  const power = Number.isNaN(watts) ? '' : ` at ${watts} W`;
  return `${mean((card) => card.utilizationPercent)}% busy${power}${withClock ? `, ${clockMhz} MHz` : ''}`;
}

export function imbalanceSummary(
  { straggler, pattern, cards }: ComputeImbalanceEvidence,
  isOneJob: boolean,
): string {
  const peers = cards.filter(({ index }) => index !== straggler);
  const own = figuresOf(
    cards.filter(({ index }) => index === straggler),
    pattern === 'slowed',
  );
  const others = `${cardList(peers.map(({ index }) => index))} (${figuresOf(peers, pattern === 'slowed')})`;
  const card = `GPU ${straggler} (${own})`;
  const claim = {
    overloaded: `${card} has more work than ${others}, so the job runs at its pace`,
    late: `${card} is short of work and holds up ${others}: full utilisation at low power is waiting, not work`,
    slowed: `${card} runs at a lower clock than ${others}, so the job runs at its pace`,
    underused: `${card} gets much less work than ${others}`,
  }[pattern];
  return `${claim}${isOneJob || pattern === 'late' ? '' : ', unless these are separate jobs'}.`;
}

export function imbalanceAdvice(
  { straggler, pattern, cards }: ComputeImbalanceEvidence,
  frameworks: Framework[],
): string[] {
  const swap = `To tell the card from its share of the work, reorder CUDA_VISIBLE_DEVICES: see whether the trouble stays with GPU ${straggler} or moves with the rank.`;
  if (pattern === 'slowed') {
    return [
      `See what holds its clock down, with nvidia-smi -i ${straggler} -q -d PERFORMANCE,CLOCK,POWER.`,
      swap,
    ];
  }
  if (pattern === 'overloaded') {
    const spin = cards.every(({ utilizationPercent }) => utilizationPercent >= SPINNING_PERCENT);
    return [
      'Even out the work: batch inputs by length, split the layers evenly, and move work that only one rank does, such as the loss or evaluation.',
      ...(spin ? ['Go by power, not utilisation: a rank that waits inside NCCL reads 100% too.'] : []),
      ...frameworkAdvice('spread-model', frameworks),
      swap,
    ];
  }
  return [
    `Look at the host side of the rank on GPU ${straggler}: its loader and its shard of the data, its CPU affinity, and logging or saving that only it does.`,
    ...frameworkAdvice('feed-faster', frameworks),
    swap,
  ];
}

export const DOUBTS = {
  unmeasured: (cards) =>
    `There is no utilisation for ${cards}, so a straggler cannot be seen. Record utilization.gpu and power.draw.`,
  strangers: (cards) =>
    `The load on ${cards} is uneven, but it may be that of separate jobs. If it is one job's, run it under gpuscope run, or record the processes and power.draw from before it starts.`,
  spinning: (cards) =>
    `Utilisation on ${cards} is full, which it also is while ranks wait for a straggler. Record power.draw: a waiting rank draws far less.`,
} satisfies Record<string, Doubt>;
