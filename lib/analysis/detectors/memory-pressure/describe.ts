import type { MemoryPressureEvidence } from '../../../model/memory-evidence.js';
import { formatBytes } from '../../../model/units.js';
import type { Holder } from '../../state/holder.js';
import type { FindingDraft } from '../detector.js';
import { adviseHolders } from '../../../wording/holders.js';

export type Cause = MemoryPressureEvidence['cause'];

const ENDINGS: Record<Cause, string> = {
  grew: 'it grew there step by step, so the next larger allocation may fail',
  spikes: 'it keeps spiking there, so a slightly larger input may fail',
  shared: 'several processes share it, so any of them may fail on its next allocation',
  'live-bytes': "the job's live tensors fill it, so the next larger allocation may fail",
  pool: 'it got there at once and stayed, which looks like a pool that took the card on purpose',
  brief: 'it got there quickly and has not been seen to stay, so the job may have needed more than there is',
  unknown: 'it was so from the first reading, so it may be a pool that took the card on purpose',
};

export function isAtRisk(cause: Cause): boolean {
  return cause !== 'pool' && cause !== 'brief' && cause !== 'unknown';
}

function advise(
  { cause, othersBytes, capacityBytes }: MemoryPressureEvidence,
  holders: readonly Holder[],
): string[] {
  if (cause === 'brief') {
    return ['If the job ran on, nothing needs fixing. If it failed, `gpuscope explain` reads its error.'];
  }
  if (!isAtRisk(cause)) {
    return [
      'A pool is no risk to its owner, but leaves no room for anything else on the card. A job that needs it all from its first step looks the same; a liveBytes counter tells them apart.',
      ...adviseHolders('limit-pool', holders),
    ];
  }
  if (cause === 'shared') {
    const crowded = othersBytes !== null && othersBytes >= capacityBytes / 10;
    return [
      ...(crowded
        ? [`${formatBytes(othersBytes)} of it is not the job's: free that before shrinking the job.`]
        : []),
      'Give each process a card of its own with CUDA_VISIBLE_DEVICES, or cap their pools.',
      ...adviseHolders('limit-pool', holders),
    ];
  }
  return [
    'Lower the batch size or the size of the largest input; do not raise either.',
    ...adviseHolders('use-less-memory', holders),
  ];
}

export function describePressure(
  device: number,
  holders: readonly Holder[],
  startMs: number,
  evidence: MemoryPressureEvidence,
): FindingDraft<MemoryPressureEvidence> {
  const { cause, peakBytes, capacityBytes, peakPercent, freeBytes } = evidence;
  return {
    severity: isAtRisk(cause) ? 'warning' : 'info',
    confidence: 'confirmed',
    devices: [device],
    pids: holders.flatMap(({ process }) => process?.pid ?? []),
    startMs,
    summary: `GPU ${device} reached ${Math.round(peakPercent)}% full (${formatBytes(peakBytes)} of ${formatBytes(capacityBytes)}, ${formatBytes(freeBytes)} free): ${ENDINGS[cause]}.`,
    evidence,
    advice: advise(evidence, holders),
  };
}
