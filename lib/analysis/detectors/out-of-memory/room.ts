import type { OomExplanation } from '../../../model/oom.js';
import { otherCardAdvice } from '../../../wording/out-of-memory-advice.js';
import type { FailedCard, JobPids } from './failed-card.js';
import type { CardHistory } from './history.js';

/** A card with this share of the failed one's size free is worth naming, even if the job needs more. */
const SPARE_SHARE = 0.85;

/** Advice that names the emptiest card which the job does not use, if it has room enough to matter. */
export function roomElsewhere(
  oom: OomExplanation,
  failed: FailedCard,
  history: CardHistory,
  job: JobPids,
): string[] {
  const { capacityBytes, usedBytes, othersBytes } = failed;
  const ownBytes = oom.reservedBytes ?? usedBytes - (othersBytes ?? 0);
  // How much the job needs is unknown, but it is at least all that it had on the failed card.
  const neededBytes = Math.max(
    ownBytes + (oom.requestedBytes ?? 0),
    capacityBytes - (othersBytes ?? 0),
    capacityBytes / 2,
  );
  const [best] = history.cards
    .filter((record) => record !== failed.record && record.card.status === 'ok')
    .filter(({ moments }) => !moments.some(({ holders }) => holders?.some(({ pid }) => job.has(pid))))
    .map(({ card: { info }, freeBytes, usedBytes }) => ({
      info,
      freeBytes: freeBytes ?? (info.memoryTotalBytes ?? NaN) - (usedBytes ?? NaN),
    }))
    .filter(({ freeBytes }) => freeBytes >= Math.min(neededBytes, capacityBytes * SPARE_SHARE))
    .sort((a, b) => b.freeBytes - a.freeBytes);
  return best ? otherCardAdvice(oom, best.info, best.freeBytes, best.freeBytes > neededBytes) : [];
}
