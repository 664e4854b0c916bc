import type { DeviceSnapshot, Snapshot } from '../../model/device.js';
import { GpuscopeError } from '../../model/errors.js';
import type { Measurement } from '../../model/metrics.js';
import { formatBytes } from '../../model/units.js';
import { cardName } from '../../wording/cards.js';

/** All that it takes to judge a card's room. It needs no process list. */
export const ROOM_METRICS: readonly Measurement[] = ['memoryUsedBytes', 'memoryFreeBytes'];

/** A job can have only the instances of a divided card, and not the card. */
export function grantableIn({ devices }: Snapshot): DeviceSnapshot[] {
  return devices.filter(({ migInstances }) => !migInstances);
}

/** What would be free on the card if it were empty, which leaves out the driver's own share. */
export function mostFreeBytes({ status, uuid, ...card }: DeviceSnapshot): number {
  // These may answer again, and until they do, their size may be unknown.
  if (status === 'stalled' || status === 'error') return card.memoryTotalBytes ?? Infinity;
  if (status !== 'ok' || uuid === null) return -Infinity;
  if (card.memoryFreeBytes === null || card.unifiedMemory === 'system')
    return card.memoryTotalBytes ?? -Infinity;
  return card.memoryFreeBytes + (card.memoryUsedBytes ?? 0);
}

/** Throws unless enough of the cards would have the room if they were empty. */
export function assertPossible(devices: DeviceSnapshot[], freeBytes: number, count: number): void {
  if (devices.filter((card) => mostFreeBytes(card) >= freeBytes).length >= count) return;
  const offers = devices.map((card) => {
    const bytes = mostFreeBytes(card);
    const reason = card.unavailable.memoryFreeBytes ?? 'its UUID is unknown';
    return `${cardName(card.index)} ${Number.isFinite(bytes) ? `offers at most ${formatBytes(bytes)}` : `cannot be used (${reason})`}`;
  });
  throw new GpuscopeError(
    'BAD_OPTION',
    `${count === 1 ? 'No card can ever' : `There can never be ${count} cards that`} have ${formatBytes(freeBytes)} free: ${offers.join('; ') || 'there are none'}. Ask for less memory or fewer cards.`,
  );
}
