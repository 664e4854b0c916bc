// A script in place of the Python agent, since a demo has no PyTorch to attach to. It only measures, like the real one.
import type { AllocationRecord, SiteUsage } from '../../model/allocations.js';
import { type Batch, withAllocations } from '../../model/batch.js';
import { MIB } from '../../model/units.js';

export const STEP_MS = 400;
const CONTEXT_BYTES = 400 * MIB;

/** What is live in a simulated process, by its PID, after so many steps. */
export type LiveSites = Record<number, (steps: number) => SiteUsage[]>;

const UNMEASURED = {
  ...{ liveCount: null, peakLiveBytes: null, peakReservedBytes: null, retries: null, failures: null },
  ...{ dataWaitMs: null, parameterBytes: null, gradientBytes: null, optimizerBytes: null, tags: [] },
};

/** Adds a reading of each process to the batches, after each step. Its pool is what the driver lists, less a context. */
export async function* withAgent(batches: AsyncIterable<Batch>, live: LiveSites): AsyncGenerator<Batch> {
  const seen = new Map<number, { startMs: number; steps: number }>();
  for await (const batch of batches) {
    const records: AllocationRecord[] = [];
    for (const { timeMs, device, list } of batch.processes) {
      for (const { pid, memoryBytes } of list ?? []) {
        const before = seen.get(pid) ?? { startMs: timeMs, steps: 0 };
        const steps = Math.round((timeMs - before.startMs) / STEP_MS);
        seen.set(pid, { ...before, steps });
        const sites = live[pid]?.(steps);
        if (!sites || steps === before.steps) continue;
        const liveBytes = sites.reduce((sum, site) => sum + site.liveBytes, 0);
        const reading = { timeMs, pid, device, allocator: 'pytorch', liveBytes, steps };
        const reservedBytes = Number(memoryBytes) - CONTEXT_BYTES;
        records.push(
          { kind: 'usage', ...reading, ...UNMEASURED, reservedBytes, atBoundary: true },
          { kind: 'sites', ...reading, moment: 'sample', sampledOneIn: 1, sites },
        );
      }
    }
    yield withAllocations(batch, records);
  }
}
