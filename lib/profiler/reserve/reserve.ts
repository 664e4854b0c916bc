import type { Connection } from '../../live/connection.js';
import { aSignal, checkOptions, integerBetween, numberBetween, type Rules } from '../../model/options.js';
import { type Lease, LeaseQueue } from './lease-queue.js';

export interface ReserveOptions {
  /** The most that the work will take on each card. */
  bytes: number;
  /** How many cards it needs at once. Default 1. */
  count?: number;
  /** Leaves the queue, rejecting with the signal's reason. It does not release a lease that was granted. */
  signal?: AbortSignal;
}

const RULES: Rules<ReserveOptions> = { bytes: numberBetween(0), count: integerBetween(1), signal: aSignal };

/** One for each NVML library, which all the monitors on it share. */
const queues = new Map<string, LeaseQueue>();

export async function reserve(connection: Connection, options: ReserveOptions): Promise<Lease> {
  checkOptions('reserve', options, RULES, ['bytes']);
  connection.assertOpen();
  const { bytes, count = 1, signal } = options;
  signal?.throwIfAborted();
  const { path } = connection.opening;
  const queue = queues.get(path) ?? new LeaseQueue();
  queues.set(path, queue);
  return queue.join({ connection, bytes, count, signal });
}
