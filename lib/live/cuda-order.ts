import type { Maybe } from '../model/metrics.js';
import { boardIndex, isInstance } from '../model/mig.js';
import type { CardIdentity } from './card-listing.js';
import { BLOCKED, NO_PERMISSION } from './reasons.js';

export interface CudaEnvironment {
  CUDA_VISIBLE_DEVICES?: string | undefined;
  CUDA_DEVICE_ORDER?: string | undefined;
}

// CUDA puts the fastest card first, and does not say which that is. Among equals it follows the bus.
function enumerate(cards: CardIdentity[], order: string | undefined): Maybe[] {
  const usable = [...cards.entries()].filter(
    ([, { index, handleCode }]) => !isInstance(index) && ![NO_PERMISSION, BLOCKED].includes(handleCode),
  );
  if (usable.every(([, card]) => card.pciBusId !== '')) {
    usable.sort(([, a], [, b]) => (a.pciBusId.toUpperCase() < b.pciBusId.toUpperCase() ? -1 : 1));
  }
  const models = new Set(usable.map(([, card]) => card.name).filter((name) => name !== ''));
  if (order !== 'PCI_BUS_ID' && models.size > 1) return usable.map(() => null);
  // CUDA may or may not count a card that NVML cannot reach, so those after it are unsure too.
  const firstBroken = usable.findIndex(([, card]) => card.handleCode !== 0);
  return usable.map(([index], ordinal) => (firstBroken >= 0 && ordinal >= firstBroken ? null : index));
}

/** The device whose UUID starts with `prefix`, if there is exactly one. Also takes `MIG-GPU-<uuid>/<gi>/<ci>`. */
export function findByUuid(cards: CardIdentity[], prefix: string): number | undefined {
  const matches = cards.filter((card) => card.uuid.toLowerCase().startsWith(prefix.toLowerCase()));
  if (matches.length > 0) return matches.length === 1 ? matches[0]?.index : undefined;
  const [, uuid, gpuId, computeId] = /^MIG-(GPU-[^/]+)\/(\d+)\/(\d+)$/.exec(prefix) ?? [];
  const board = uuid === undefined ? undefined : findByUuid(cards, uuid);
  if (board === undefined || cards[board]?.instances.length === 0) return board;
  return cards.find(
    ({ index, gpuInstanceId, computeInstanceId }) =>
      boardIndex(index) === board &&
      gpuInstanceId === Number(gpuId) &&
      computeInstanceId === Number(computeId),
  )?.index;
}

/** Where any of these cards has instances, CUDA gives a process one instance and no whole card. */
function withInstances(cards: CardIdentity[], visible: Maybe[]): Maybe[] {
  const instances = visible.flatMap((index) => cards[index ?? -1]?.instances ?? []);
  if (instances.length === 0) return visible;
  return instances.length === 1 ? instances : visible.map(() => null);
}

// Undefined for an entry that CUDA would refuse.
function resolveEntry(entry: string, cards: CardIdentity[], enumerated: Maybe[]): Maybe | undefined {
  if (/^\+?\d/.test(entry)) return enumerated[parseInt(entry, 10)];
  if (entry.startsWith('GPU-')) return findByUuid(cards, entry);
  if (entry.startsWith('MIG-')) return findByUuid(cards, entry) ?? (cards.length === 1 ? 0 : null);
  return undefined;
}

/** NVML's index for each CUDA ordinal in turn; null where it cannot be known which card that is. */
export function cudaOrder(cards: CardIdentity[], environment: CudaEnvironment): Maybe[] {
  const enumerated = enumerate(cards, environment.CUDA_DEVICE_ORDER);
  const entries = environment.CUDA_VISIBLE_DEVICES?.split(',').map((entry) => entry.trim());
  if (!entries) return withInstances(cards, enumerated);
  const isUuid = (entry = '') => /^(GPU|MIG)-/.test(entry);
  const visible: Maybe[] = [];
  for (const [position, entry] of entries.entries()) {
    const index = resolveEntry(entry, cards, enumerated);
    if (index === undefined || isUuid(entry) !== isUuid(entries[0])) break;
    if (entries.indexOf(entry) < position || (index !== null && visible.includes(index))) return [];
    visible.push(index);
    if (entry.startsWith('MIG-')) break; // A process sees one MIG instance.
  }
  return withInstances(cards, visible);
}
