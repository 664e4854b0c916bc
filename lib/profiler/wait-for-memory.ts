import type { Connection } from '../live/connection.js';
import { LiveStream } from '../live/live-stream.js';
import { SnapshotFeed } from '../live/snapshot-feed.js';
import type { DeviceSnapshot } from '../model/device.js';
import { GpuscopeError } from '../model/errors.js';
import {
  aSignal,
  checkOptions,
  checkValue,
  integerBetween,
  numberBetween,
  type Rules,
} from '../model/options.js';
import { SAMPLING_RULES } from '../model/sampling.js';
import { formatBytes } from '../model/units.js';

export interface WaitForMemoryOptions {
  /** How much must be free on each card. */
  freeBytes: number;
  /** How many cards must have that much at once. Default 1. */
  count?: number;
  /** Time between looks. Default 100. */
  intervalMs?: number;
  /** Gives up, rejecting with the signal's reason. */
  signal?: AbortSignal;
}

const RULES: Rules<WaitForMemoryOptions> = {
  freeBytes: numberBetween(0),
  count: integerBetween(1),
  intervalMs: SAMPLING_RULES.intervalMs,
  signal: aSignal,
};

/** What would be free on the card if it were empty, which leaves out the driver's own share. */
function mostFreeBytes({ status, uuid, ...card }: DeviceSnapshot): number {
  // These may answer again, and until they do, their size may be unknown.
  if (status === 'stalled' || status === 'error') return card.memoryTotalBytes ?? Infinity;
  if (status !== 'ok' || uuid === null) return -Infinity;
  if (card.memoryFreeBytes === null || card.unifiedMemory === 'system')
    return card.memoryTotalBytes ?? -Infinity;
  return card.memoryFreeBytes + (card.memoryUsedBytes ?? 0);
}

function assertPossible(devices: DeviceSnapshot[], freeBytes: number, count: number): void {
  if (devices.filter((card) => mostFreeBytes(card) >= freeBytes).length >= count) return;
  const offers = devices.map((card) => {
    const bytes = mostFreeBytes(card);
    const reason = card.unavailable.memoryFreeBytes ?? 'its UUID is unknown';
    return `GPU ${card.index} ${Number.isFinite(bytes) ? `offers at most ${formatBytes(bytes)}` : `cannot be used (${reason})`}`;
  });
  throw new GpuscopeError(
    'BAD_OPTION',
    `${count === 1 ? 'No card can ever' : `There can never be ${count} cards that`} have ${formatBytes(freeBytes)} free: ${offers.join('; ') || 'there are none'}. Ask for less memory or fewer cards.`,
  );
}

/** The UUIDs of the `count` cards with the most room, once that many have enough. */
export async function waitForMemory(
  connection: Connection,
  options: WaitForMemoryOptions,
): Promise<string[]> {
  checkOptions('waitForMemory', options, RULES);
  checkValue('Option freeBytes of waitForMemory', options.freeBytes, RULES.freeBytes);
  const { freeBytes, count = 1, intervalMs, signal } = options;
  connection.assertOpen();
  // The work goes to the CPU, where there is nothing to wait for.
  if (connection.handle.noDriver) return [];
  const feed = new SnapshotFeed(connection, { intervalMs, metrics: ['memoryUsedBytes', 'memoryFreeBytes'] });
  for await (const snapshot of new LiveStream(connection, feed, { signal })) {
    // A job can have only one instance of a divided card.
    const devices = snapshot.devices.filter(({ migInstances }) => !migInstances);
    const roomy = devices
      .filter(({ memoryFreeBytes }) => memoryFreeBytes !== null && memoryFreeBytes >= freeBytes)
      .sort((a, b) => (b.memoryFreeBytes ?? 0) - (a.memoryFreeBytes ?? 0))
      .flatMap(({ uuid }) => uuid ?? []);
    if (roomy.length >= count) return roomy.slice(0, count);
    assertPossible(devices, freeBytes, count);
  }
  signal?.throwIfAborted();
  throw new GpuscopeError(
    'CLOSED',
    'The monitor was closed before any card had room. Close it after the wait.',
  );
}
