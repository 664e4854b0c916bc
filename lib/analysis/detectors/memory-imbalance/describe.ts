import type { MemoryImbalanceEvidence } from '../../../model/memory-evidence.js';
import { toMaybe } from '../../../model/metrics.js';
import { formatBytes } from '../../../model/units.js';
import type { Holder } from '../../state/holder.js';
import type { FindingDraft } from '../detector.js';
import { adviseHolders } from '../../../wording/holders.js';
import type { Load, Skew } from './skew.js';

function share({ bytes, capacityBytes }: Load): string {
  return `${formatBytes(bytes)}${capacityBytes > 0 ? ` (${Math.round((100 * bytes) / capacityBytes)}%)` : ''}`;
}

function summarise({ cause, heaviest, lightest, strays, excessBytes, certain, loads }: Skew): string {
  if (cause === 'stray-contexts') {
    const who =
      strays.length === 1
        ? "1 of the job's other processes holds a"
        : `${strays.length} of the job's other processes each hold a`;
    return `${who} stray context on GPU ${heaviest.device}, adding ${formatBytes(excessBytes)} to a card that is not ${strays.length === 1 ? 'its' : 'theirs'}.`;
  }
  const others =
    cause === 'gathered-on-first' && loads.length > 2
      ? `the other ${loads.length - 1} cards hold about`
      : `GPU ${lightest.device} holds`;
  const reason =
    cause === 'gathered-on-first'
      ? 'as when outputs, gradients and optimiser state are gathered on the first card'
      : 'as when a model is split unevenly';
  return `GPU ${heaviest.device} holds ${share(heaviest)} while ${others} ${share(lightest)}${certain ? '' : ' for what looks like one job'}, ${reason}.`;
}

function advise({ cause, heaviest, certain }: Skew, holders: Holder[]): string[] {
  if (cause === 'stray-contexts') {
    return [
      "These are the job's own ranks or workers, not neighbours. Have each choose its card before it touches CUDA, and load checkpoints onto that card or the CPU.",
      ...adviseHolders('device-per-rank', holders),
    ];
  }
  const cure =
    cause === 'gathered-on-first'
      ? [
          'Run one process for each card (DistributedDataParallel in place of DataParallel), so that nothing is gathered.',
          `Until then, compute the loss inside the model's forward pass, or give GPU ${heaviest.device} a smaller share of the batch: splitBatch works out gpu0_bsz for BalancedDataParallel.`,
          'If the model itself is split over these cards, move layers off the first.',
          ...(holders.some(({ bytes }) => bytes > 0)
            ? []
            : [
                'If each card has its own process already, the others may have opened contexts on the first: have each choose its card before it touches CUDA.',
              ]),
        ]
      : [
          `Move layers or work off GPU ${heaviest.device}: it limits the batch size while the others have room.`,
        ];
  const caveat =
    'If these cards run separate jobs, ignore this; naming the job with the pids option settles it.';
  return [...cure, ...adviseHolders('spread-model', holders), ...(certain ? [] : [caveat])];
}

export function describeSkew(
  skew: Skew,
  startMs: number,
  confirmed: boolean,
): FindingDraft<MemoryImbalanceEvidence> {
  const { cause, loads, heaviest, strays, excessBytes } = skew;
  const holders = loads.flatMap(({ seat }) => seat.holders);
  const pidsOf = (some: Holder[]): number[] => [
    ...new Set(some.flatMap(({ process }) => process?.pid ?? [])),
  ];
  return {
    severity: 'warning',
    confidence: confirmed ? 'confirmed' : 'suspected',
    devices: [heaviest, ...loads.filter((load) => load !== heaviest)].map(({ device }) => device),
    pids: pidsOf(holders),
    startMs,
    summary: summarise(skew),
    evidence: {
      cause,
      heaviestDevice: heaviest.device,
      cards: loads.map(({ device, bytes, capacityBytes }) => ({
        device,
        memoryBytes: bytes,
        capacityBytes: toMaybe(capacityBytes),
      })),
      excessBytes,
      strayPids: pidsOf(strays),
      basis: holders.length > 0 ? 'process' : 'device',
    },
    advice: advise(skew, holders),
  };
}
