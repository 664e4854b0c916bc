import type { Connection } from '../live/connection.js';
import { LiveStream } from '../live/live-stream.js';
import { SnapshotFeed } from '../live/snapshot-feed.js';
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
import { assertPossible, grantableIn, ROOM_METRICS } from './reserve/room.js';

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
  const feed = new SnapshotFeed(connection, { intervalMs, metrics: ROOM_METRICS });
  for await (const snapshot of new LiveStream(connection, feed, { signal })) {
    const devices = grantableIn(snapshot);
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
