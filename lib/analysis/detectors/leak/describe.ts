import type { LeakEvidence } from '../../../model/memory-evidence.js';
import { formatBytes, formatDuration } from '../../../model/units.js';
import type { Leak } from '../shared/memory-series.js';
import type { FindingDraft } from '../detector.js';
import { adviseHolders, nameHolder } from '../../../wording/holders.js';

/** `1.5 MiB/s`, or for a slow leak `20 MiB/h`. */
function formatRate(bytesPerSecond: number): string {
  if (bytesPerSecond >= 2 ** 20) return `${formatBytes(bytesPerSecond)}/s`;
  if (bytesPerSecond * 60 >= 2 ** 20) return `${formatBytes(bytesPerSecond * 60)}/min`;
  return `${formatBytes(bytesPerSecond * 3600)}/h`;
}

function summarise({ holder, evidence, startMs, full, stranger, confidence }: Leak): string {
  const { basis, grownBytes, steps, secondsToOom } = evidence;
  const who = `${holder ? nameHolder(holder) : 'The job'}${stranger ? ', which is not part of the job,' : ''}`;
  const verdict = confidence === 'confirmed' ? 'leaks' : 'may be leaking';
  const what = basis === 'counter' ? 'its live tensors' : 'its memory';
  const growth = evidence.intervalAssumed
    ? `${formatBytes(grownBytes)} in ${steps} steps (the log has no clock, so the rate is unknown)`
    : `${formatBytes(grownBytes)} in ${formatDuration(evidence.latestMs - startMs)} (${formatRate(evidence.bytesPerSecond)})`;
  const outside = evidence.inLiveBytes === false ? ' while its live tensors stayed level' : '';
  let outlook = '';
  if (full) outlook = ', and filled the card';
  else if (secondsToOom !== null)
    outlook = `, which would fill the card in ${formatDuration(secondsToOom * 1000)}`;
  return `${who} ${verdict}: ${what} grew by ${growth}${outside}${outlook}.`;
}

function advise({ holder, evidence, confidence }: Leak): string[] {
  const holders = holder?.process ? [holder] : (holder?.card.holders ?? []);
  if (evidence.inLiveBytes === false) {
    return [
      'The growth is not in live tensors. Look at what allocates by itself: a native extension, a graphics or video library, or streams, handles and sessions made inside the loop.',
      "Report the pool's size as the reservedBytes counter too, to rule out its cache.",
    ];
  }
  return [
    'Look for something that is kept on every step or request. A smaller batch only puts off the crash.',
    ...(confidence === 'suspected'
      ? ['Loading and warm-up can look the same; this is withdrawn if it levels off.']
      : []),
    ...(evidence.basis === 'device' && !holder?.process
      ? [
          "Only the card's total is known here. Per-process memory or a liveBytes counter would show whose it is.",
        ]
      : []),
    ...adviseHolders('fix-leak', holders),
  ];
}

export function describeLeak(facts: Leak): FindingDraft<LeakEvidence> {
  const { severity, confidence, startMs, devices, pids, evidence } = facts;
  return {
    severity,
    confidence,
    startMs,
    devices,
    pids,
    evidence,
    summary: summarise(facts),
    advice: advise(facts),
  };
}
