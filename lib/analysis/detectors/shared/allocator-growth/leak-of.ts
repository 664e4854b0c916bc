import type { LeakEvidence } from '../../../../model/memory-evidence.js';
import { toMaybe } from '../../../../model/metrics.js';
import type { Rise } from '../../../series/rise.js';
import type { Thresholds } from '../../thresholds.js';
import type { Leak } from '../memory-series.js';
import type { AllocatorWatch, Subject } from './allocator-watch.js';
import type { Reading } from './work-series.js';

/** What more can be allocated before the card is full: its free memory and the cache, less what a step needs on top. */
function headroomBytes(
  { freeBytes, usage }: AllocatorWatch,
  { outside }: Subject,
  { from, to }: Rise<Reading>,
) {
  if (outside || !usage || usage.liveBytes === null) return freeBytes;
  const cachedBytes = Math.max(0, (usage.reservedBytes ?? 0) - usage.liveBytes);
  // A peak that has not moved with the leak says nothing of the present steps.
  const stepBytes = to.peakBytes > from.peakBytes ? to.peakBytes - usage.liveBytes : 0;
  return Math.max(0, freeBytes + cachedBytes - Math.max(0, stepBytes));
}

function evidenceOf(watch: AllocatorWatch, subject: Subject, rise: Rise<Reading>): LeakEvidence {
  const { from, to, rate } = rise;
  const { outside, tag } = subject;
  const byCount = watch.countsOnly;
  const grown = Math.min(to.size - from.size, rate * (to.position - from.position));
  const grownBytes = byCount ? Math.max(0, to.bytes - from.bytes) || 0 : grown;
  const bytesPerSecond = (1000 * grownBytes) / (to.timeMs - from.timeMs) || 0;
  const steps = to.steps - from.steps || 0;
  // Calls of a model between two optimiser steps are not counted, and so give no rate.
  const isCounted = subject.by !== 'time' && steps >= (to.position - from.position) / 2;
  const poolBytes = outside ? watch.allocator.poolBytes : 0;
  return {
    bytesPerSecond,
    secondsToOom: bytesPerSecond > 0 ? toMaybe(headroomBytes(watch, subject, rise) / bytesPerSecond) : null,
    onsetBytes: (from.bytes || 0) + poolBytes,
    latestMs: to.timeMs,
    basis: outside ? 'process' : 'counter',
    grownBytes: Math.round(grownBytes),
    steps: isCounted ? steps : 0,
    inLiveBytes: !outside,
    intervalAssumed: false,
    allocator: watch.allocator.name,
    tag,
    bytesPerStep: isCounted && grownBytes > 0 ? grownBytes / steps : null,
    grownCount: byCount ? Math.round(grown) : null,
    sites: outside ? [] : watch.sites.between(from.timeMs, to.timeMs, tag),
  };
}

/** What a rise would be as a leak. From `before`, its severity and confidence only ever rise. */
export function leakOf(
  watch: AllocatorWatch,
  subject: Subject,
  rise: Rise<Reading>,
  { before, ranOut, thresholds }: { before: Leak | undefined; ranOut: boolean; thresholds: Thresholds },
): Leak {
  const { holder, allocator, usage } = watch;
  const evidence = evidenceOf(watch, subject, rise);
  const spareBytes = (1 - thresholds.pressurePercent / 100) * (holder?.card.capacityBytes ?? NaN);
  const wasRefused = ranOut || Number(usage?.failures) > rise.lastLow.failures;
  // A request can also fail for its own size, beside a leak that has left the card room.
  const leftBytes = headroomBytes(watch, subject, rise);
  const full = wasRefused && leftBytes < Math.max(spareBytes, evidence.grownBytes);
  const isMature = rise.to.timeMs - rise.from.timeMs >= thresholds.leakConfirmMs;
  const confirmed = full || isMature || before?.confidence === 'confirmed';
  const imminent = confirmed && (evidence.secondsToOom ?? Infinity) * 1000 < thresholds.leakCriticalMs;
  return {
    key: subject.key,
    severity: full || imminent ? 'critical' : (before?.severity ?? 'warning'),
    confidence: confirmed ? 'confirmed' : 'suspected',
    startMs: rise.from.timeMs,
    holder,
    devices: allocator.device === null ? [] : [allocator.device],
    pids: allocator.pid === null ? [] : [allocator.pid],
    evidence,
    full: full || before?.full === true,
    stranger: false,
  };
}
