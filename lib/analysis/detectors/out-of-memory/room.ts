import type { OomExplanation } from '../../../model/oom.js';
import { formatBytes } from '../../../model/units.js';
import { settingsFor } from './advice.js';
import type { CardHistory } from './history.js';
import type { Members, Scene } from './scene.js';

/** A card with this share of the failed one's size free is worth naming, even if the job needs more. */
const SPARE_SHARE = 0.85;

/** Advice that names the emptiest card which the job does not use, if it has room enough to matter. */
export function roomElsewhere(
  oom: OomExplanation,
  scene: Scene,
  history: CardHistory,
  members: Members,
): string[] {
  const { capacityBytes, usedBytes, othersBytes } = scene;
  const ownBytes = oom.reservedBytes ?? usedBytes - (othersBytes ?? 0);
  // The job wanted more than it got, by an amount that only it knows: ask for at least what was left to it.
  const neededBytes = Math.max(
    ownBytes + (oom.requestedBytes ?? 0),
    capacityBytes - (othersBytes ?? 0),
    capacityBytes / 2,
  );
  const [best] = history.cards
    .filter((record) => record !== scene.card && record.card.status === 'ok')
    .filter(({ moments }) => !moments.some(({ holders }) => holders?.some(({ pid }) => members.has(pid))))
    .map(({ info, freeBytes, usedBytes }) => ({
      info,
      freeBytes: freeBytes ?? (info.memoryTotalBytes ?? NaN) - (usedBytes ?? NaN),
    }))
    .filter(({ freeBytes }) => freeBytes >= Math.min(neededBytes, capacityBytes * SPARE_SHARE))
    .sort((a, b) => b.freeBytes - a.freeBytes);
  if (!best) return [];
  const room = `GPU ${best.info.index} has ${formatBytes(best.freeBytes)} free`;
  if (best.freeBytes > neededBytes) {
    const choice = best.info.uuid ?? `${best.info.index} CUDA_DEVICE_ORDER=PCI_BUS_ID`;
    return [`${room}: run there with CUDA_VISIBLE_DEVICES=${choice}.`];
  }
  return [
    `${room}: too little for the whole job, but it could take a part.`,
    ...settingsFor(oom, 'spread-model'),
  ];
}
