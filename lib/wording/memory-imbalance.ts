import type { MemoryImbalanceEvidence } from '../model/memory-evidence.js';
import { formatBytes } from '../model/units.js';
import { cardName } from './cards.js';
import { adviseHolders, frameworksOf, type NamedHolder } from './holders.js';
import { sentences, type Words } from './phrasing.js';

type JobHolders = readonly (NamedHolder & { bytes: number })[];
type CardMemory = MemoryImbalanceEvidence['cards'][number];

function heaviestAndLightest({ cards }: MemoryImbalanceEvidence): [CardMemory, CardMemory] {
  return [
    cards.reduce((a, b) => (b.memoryBytes > a.memoryBytes ? b : a)),
    cards.reduce((a, b) => (b.memoryBytes <= a.memoryBytes ? b : a)),
  ];
}

function share({ memoryBytes, capacityBytes }: CardMemory): string {
  return (
    formatBytes(memoryBytes) + (capacityBytes ? ` (${Math.round((100 * memoryBytes) / capacityBytes)}%)` : '')
  );
}

function summarise(evidence: MemoryImbalanceEvidence, certain: boolean): string {
  const { cause, cards, heaviestDevice, strayPids, excessBytes } = evidence;
  if (cause === 'stray-contexts') {
    const who =
      strayPids.length === 1
        ? "1 of the job's other processes holds a"
        : `${strayPids.length} of the job's other processes each hold a`;
    return `${who} stray context on ${cardName(heaviestDevice)}, adding ${formatBytes(excessBytes)} to a card that is not ${strayPids.length === 1 ? 'its' : 'theirs'}.`;
  }
  const [heaviest, lightest] = heaviestAndLightest(evidence);
  const others =
    cause === 'gathered-on-first' && cards.length > 2
      ? `the other ${cards.length - 1} cards hold about`
      : `${cardName(lightest.device)} holds`;
  const reason =
    cause === 'gathered-on-first'
      ? 'as when outputs, gradients and optimiser state are gathered on the first card'
      : 'as when a model is split unevenly';
  return `${cardName(heaviestDevice)} holds ${share(heaviest)} while ${others} ${share(lightest)}${certain ? '' : ' for what looks like one job'}, ${reason}.`;
}

function advise(
  { cause, heaviestDevice }: MemoryImbalanceEvidence,
  holders: JobHolders,
  certain: boolean,
): string[] {
  if (cause === 'stray-contexts') {
    return [
      "These are the job's own ranks or workers, not neighbours. Have each choose its card before it touches CUDA, and load checkpoints onto that card or the CPU.",
      ...adviseHolders('device-per-rank', holders),
    ];
  }
  const cure =
    cause === 'gathered-on-first' && frameworksOf(holders.map(({ process }) => process)).includes('pytorch')
      ? sentences(
          'Run one process for each card (DistributedDataParallel in place of DataParallel), so that nothing is gathered.',
          `Until then, compute the loss inside the model's forward pass, or give ${cardName(heaviestDevice)} a smaller share of the batch: splitBatch works out gpu0_bsz for BalancedDataParallel.`,
          'If the model itself is split over these cards, move layers off the first.',
          !holders.some(({ bytes }) => bytes > 0) &&
            'If each card has its own process already, the others may have opened contexts on the first: have each choose its card before it touches CUDA.',
        )
      : [
          `Move layers or work off ${cardName(heaviestDevice)}: it limits the batch size while the others have room.`,
        ];
  return sentences(
    ...cure,
    ...adviseHolders('spread-model', holders),
    !certain &&
      'If these cards run separate jobs, ignore this; naming the job with the pids option settles it.',
  );
}

/** `certain` says that the cards are known to be one job's. */
export function finding(evidence: MemoryImbalanceEvidence, holders: JobHolders, certain: boolean): Words {
  return { summary: summarise(evidence, certain), advice: advise(evidence, holders, certain) };
}

export function fromLeak(evidence: MemoryImbalanceEvidence): Words {
  const [heaviest, lightest] = heaviestAndLightest(evidence);
  const card = cardName(heaviest.device);
  return {
    summary: `${card} holds ${share(heaviest)} while ${cardName(lightest.device)} holds ${share(lightest)}, because memory on ${card} keeps growing.`,
    advice: [
      `Fix the leak on ${card} first. Look at what only its rank does, such as logging, evaluating or saving.`,
    ],
  };
}

export function maybeSeparateJobs(evidence: MemoryImbalanceEvidence): string {
  const [heaviest, lightest] = heaviestAndLightest(evidence);
  return `${cardName(heaviest.device)} holds ${formatBytes(heaviest.memoryBytes)} and ${cardName(lightest.device)} ${formatBytes(lightest.memoryBytes)}, but nothing shows that they run one job. Record from before it starts, or with its processes, or name it with the pids option.`;
}
