import type { MeasuredMemory, MemoryPressureEvidence } from '../../../model/memory-evidence.js';
import { POOL_SHARE } from '../shared/memory-series.js';

type PressureCause = MemoryPressureEvidence['cause'];

/** Live tensors above this share of a card fill it, with their context. */
export const LIVE_FULL_SHARE = 0.85;

/** Why a card is full, by its allocators' own figures. `shape` is what the driver's curve alone suggests. */
export function measuredCause(
  measured: MeasuredMemory,
  capacityBytes: number,
  shape: PressureCause,
): PressureCause {
  const { liveBytes, peakLiveBytes, peakReservedBytes, retries } = measured;
  const [fullBytes, mostBytes] = [LIVE_FULL_SHARE * capacityBytes, POOL_SHARE * capacityBytes];
  // A model server takes its key-value cache as live tensors, all at once and on purpose.
  if (liveBytes >= fullBytes && (shape === 'pool' || shape === 'brief')) return shape;
  if (peakLiveBytes >= (retries ? mostBytes : fullBytes)) return 'live-bytes';
  if (peakLiveBytes >= mostBytes || !(Number(peakReservedBytes) >= mostBytes)) return shape;
  return retries ? 'churn' : 'cache';
}
