import type { DeviceSnapshot } from '../../model/device.js';
import { CLOCK_REASONS } from '../../model/metrics.js';
import type { Card } from './card.js';
import { LEAST_CONTEXT_BYTES } from './holder.js';

/** The reading averages over up to a second, so it may outlast the work by that. */
export const STUCK_AFTER_MS = 2000;
/** A card at work draws more of its limit than this. */
const WORKING_POWER_SHARE = 0.5;
/** Reasons that even a card at rest gives. */
const RESTING_REASONS: number[] = [
  0,
  CLOCK_REASONS.idle,
  CLOCK_REASONS['application-clocks'],
  CLOCK_REASONS.idle | CLOCK_REASONS['application-clocks'],
];

/** No process, no room for a hidden one's context, and no sign of work but the utilisation itself. */
function isVacant(
  processes: readonly unknown[] | null,
  usedBytes: number,
  powerShare: number,
  reasons: number,
): boolean {
  return (
    processes?.length === 0 &&
    usedBytes < LEAST_CONTEXT_BYTES &&
    !(powerShare > WORKING_POWER_SHARE) &&
    RESTING_REASONS.includes(reasons || 0)
  );
}

/** Whether a card reads as fully busy while nothing can be running on it. */
export function seemsStuck(card: DeviceSnapshot): boolean {
  const powerShare = (card.powerWatts ?? NaN) / (card.powerLimitWatts ?? NaN);
  return (
    card.utilizationPercent === 100 &&
    isVacant(card.processes, card.memoryUsedBytes ?? NaN, powerShare, card.clockReasons ?? 0)
  );
}

/** Some drivers leave utilisation at 100% after the last process has gone. */
export class StuckUtilization {
  /** For how long in all it has been stuck. */
  totalMs = 0;
  #sinceMs = NaN;
  #hasRead = false;
  #isStuck = false;

  /** Takes in a frame that has a reading, and says whether that is stuck. */
  advance(card: Card, timeMs: number, spanMs: number): boolean {
    const isFirst = !this.#hasRead;
    this.#hasRead = true;
    const powerShare = card.powerWatts.mean / card.powerLimitWatts.last;
    if (
      card.utilizationPercent.min < 100 ||
      !isVacant(card.processes, card.memoryUsedBytes.max, powerShare, card.clockReasons.last)
    ) {
      this.#sinceMs = NaN;
      return (this.#isStuck = false);
    }
    if (Number.isNaN(this.#sinceMs)) this.#sinceMs = timeMs;
    if (this.#isStuck) this.totalMs += spanMs;
    else if (isFirst || timeMs - this.#sinceMs >= STUCK_AFTER_MS) {
      this.totalMs += timeMs - this.#sinceMs + spanMs;
      this.#isStuck = true;
    }
    return this.#isStuck;
  }
}
