import { GpuscopeError } from '../model/errors.js';
import { isInstance } from '../model/mig.js';
import type { CardIdentity } from './card-listing.js';
import { type CudaEnvironment, cudaOrder, findByUuid } from './cuda-order.js';

/**
 * Indices or UUIDs (a unique prefix will do), or the devices that `CUDA_VISIBLE_DEVICES` shows.
 * A card brings its MIG instances with it.
 */
export type DeviceSelection = readonly (number | string)[] | 'visible';

function visibleCards(cards: CardIdentity[], environment: CudaEnvironment): number[] {
  const all = cards.map(({ index }) => index);
  if (environment.CUDA_VISIBLE_DEVICES === undefined) return all;
  // A card with several instances is a known card, though which of them CUDA takes is not known.
  const order = cudaOrder(
    cards.map((card) =>
      environment.CUDA_VISIBLE_DEVICES?.includes('MIG-') ? card : { ...card, instances: [] },
    ),
    environment,
  );
  if (order.every((index) => index !== null)) return order;
  if (order.length === all.filter((index) => !isInstance(index)).length) return all;
  throw new GpuscopeError(
    'BAD_OPTION',
    "devices: 'visible' cannot tell which cards CUDA_VISIBLE_DEVICES names on this machine. " +
      'Set CUDA_DEVICE_ORDER=PCI_BUS_ID, put GPU UUIDs in CUDA_VISIBLE_DEVICES, or list the cards in devices.',
  );
}

function findCard(cards: CardIdentity[], wanted: number | string): number {
  const found = typeof wanted === 'number' ? wanted : findByUuid(cards, wanted);
  if (found !== undefined && cards.some(({ index }) => index === found)) return found;
  const known = cards.map(({ index, uuid }) => `${index} (${uuid || 'UUID unknown'})`);
  throw new GpuscopeError(
    'BAD_OPTION',
    `devices names ${JSON.stringify(wanted)}, which is not exactly one card here. The cards are: ${known.join(', ') || 'none'}.`,
  );
}

/** The chosen devices' indices, in order and each once. */
export function selectCards(
  cards: CardIdentity[],
  selection: DeviceSelection | undefined,
  environment: CudaEnvironment,
): number[] {
  const chosen =
    selection === 'visible'
      ? visibleCards(cards, environment)
      : (selection?.map((wanted) => findCard(cards, wanted)) ?? cards.map(({ index }) => index));
  const instances = chosen.flatMap((index) => cards[index]?.instances ?? []);
  return [...new Set([...chosen, ...instances])].sort((a, b) => a - b);
}
