import type { Connection } from '../../live/connection.js';
import { SnapshotFeed } from '../../live/snapshot-feed.js';

/** Short enough for a spike that one kernel's workspace makes, at a few percent of the driver's time on 8 cards. */
const PEAK_INTERVAL_MS = 5;
/** A job that lasts longer than this repeats itself, so ordinary ticks meet its peak sooner or later. */
const SHORT_JOB_MS = 10_000;

const shared = new WeakMap<Connection, { feed: SnapshotFeed; users: number }>();

/**
 * Reads device memory fast, which sharpens the peaks of every stream on the connection: for a job's first seconds,
 * or `throughout`. Returns the function that stops it.
 */
export function samplePeaks(connection: Connection, throughout = false): () => void {
  const sampling = shared.get(connection) ?? {
    feed: new SnapshotFeed(connection, { intervalMs: PEAK_INTERVAL_MS, metrics: ['memoryUsedBytes'] }),
    users: 0,
  };
  shared.set(connection, sampling);
  sampling.users++;
  let stopped = false;
  const stop = () => {
    if (stopped) return;
    stopped = true;
    clearTimeout(timer);
    if (--sampling.users > 0) return;
    shared.delete(connection);
    if (!connection.closed) sampling.feed.end();
  };
  const timer = throughout ? undefined : setTimeout(stop, SHORT_JOB_MS).unref();
  return stop;
}
