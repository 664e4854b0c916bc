import type { MeasuredMemory } from '../../../model/memory-evidence.js';
import { toMaybe } from '../../../model/metrics.js';
import { sumOfKnown } from '../../../model/totals.js';
import type { Allocator } from '../../state/allocators.js';
import type { Holder } from '../../state/holder.js';
import type { RunState } from '../../state/run-state.js';

/** An agent reports at least once a second. After this long, it no longer speaks for its process. */
export const SILENT_MS = 10_000;

/** What a holder's allocators say of its memory together; null where no agent has sized any of it. */
export function measuredMemory({ allocators, timeMs }: RunState, holder: Holder): MeasuredMemory | null {
  if (allocators.size === 0) return null;
  const sized = allocators
    .of(holder)
    .filter(({ usage }) => usage && usage.liveBytes !== null && timeMs - usage.timeMs < SILENT_MS);
  if (sized.length === 0) return null;
  const sum = (of: (allocator: Allocator) => number | null | undefined) => sumOfKnown(sized.map(of));
  return {
    liveBytes: sum(({ usage }) => usage?.liveBytes) ?? 0,
    peakLiveBytes: sum(({ peakLiveBytes }) => peakLiveBytes) ?? 0,
    cachedBytes: sum(({ usage, poolBytes }) =>
      usage?.reservedBytes === null ? null : poolBytes - Number(usage?.liveBytes),
    ),
    peakReservedBytes: sum(({ peakReservedBytes }) => toMaybe(peakReservedBytes)),
    parameterBytes: sum(({ usage }) => usage?.parameterBytes),
    retries: sum((allocator) => allocator.change('retries')),
  };
}
