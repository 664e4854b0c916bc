import { setTimeout as sleep } from 'node:timers/promises';
import type { Job } from '../../analysis/state/job.js';
import type { Connection } from '../../live/connection.js';
import { freshSnapshot } from '../../live/snapshot-feed.js';
import type { JobEnd } from '../../model/batch.js';
import type { ProcessSample } from '../../model/device.js';

/** Workers that are told to stop as their launcher exits need a moment to let go. */
const GRACE_MS = 1000;
const LOOK_EVERY_MS = 100;

/** Those of the job's processes that stay on a card, apart from the ones that the caller named, and their children. */
export async function findOrphans(connection: Connection, job: Job): Promise<JobEnd['orphans']> {
  const isOrphan = ({ pid, parentPid, memoryBytes }: ProcessSample) =>
    job.has(pid) && !job.roots.includes(pid) && !job.roots.includes(parentPid ?? 0) && memoryBytes !== 0;
  if (job.devices.size === 0) return [];
  const deadlineMs = connection.nowMs() + GRACE_MS;
  while (true) {
    const { devices, timeMs } = await freshSnapshot(connection);
    const orphans = devices.flatMap(({ index, processes }) =>
      (processes ?? []).filter(isOrphan).map((listed) => ({ device: index, ...listed })),
    );
    if (orphans.length === 0 || timeMs >= deadlineMs) return orphans;
    await sleep(LOOK_EVERY_MS);
  }
}
