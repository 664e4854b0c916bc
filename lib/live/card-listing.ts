import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isInstance } from '../model/mig.js';
import type { RawCard, RawOpening } from './addon-types.js';
import { NOT_READ, SUCCESS } from './reasons.js';

/** What is known of each card without opening it, by index. */
export type CardListing = Pick<RawCard, 'name' | 'uuid'>[];

/** What tells devices apart, and decides CUDA's order. */
export type CardIdentity = Pick<
  RawCard,
  'index' | 'handleCode' | 'name' | 'uuid' | 'pciBusId' | 'instances' | 'gpuInstanceId' | 'computeInstanceId'
>;

/** Whether Windows runs the cards, for itself or for WSL. */
export function isWindowsDriver(): boolean {
  return process.platform === 'win32' || existsSync('/dev/dxg');
}

/** The kernel module's own list, which is in the order of the bus, as NVML's is. Empty unless it has NVML's cards. */
export function readListing({ simulated, path, state }: RawOpening): CardListing {
  const folder = simulated ? join(dirname(path), 'gpus') : '/proc/driver/nvidia/gpus';
  try {
    const listing = readdirSync(folder)
      .sort()
      .map((bus) => {
        const text = readFileSync(join(folder, bus, 'information'), 'utf8');
        return {
          name: /^Model:\s*(.*)/m.exec(text)?.[1] ?? '',
          uuid: /^GPU UUID:\s*([^?\s]*)$/m.exec(text)?.[1] ?? '',
        };
      });
    return listing.length === state.cards.length ? listing : [];
  } catch {
    return [];
  }
}

/** Every device, with the listing standing in for cards that were not opened. With no listing, those pass for the same model. */
export function identitiesOf(cards: RawCard[], listing: CardListing): CardIdentity[] {
  if (cards.every(({ handleCode }) => handleCode !== NOT_READ)) return cards;
  return cards.map((card) => {
    if (isInstance(card.index)) return card;
    // Models are compared, so all their names must come from one source.
    const { name = card.name, uuid = '' } = listing[card.index] ?? {};
    return card.handleCode === NOT_READ ? { ...card, name, uuid, handleCode: SUCCESS } : { ...card, name };
  });
}
