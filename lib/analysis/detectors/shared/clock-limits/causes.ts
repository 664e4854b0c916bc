import type { PowerLimitEvidence, ThermalLimitEvidence } from '../../../../model/compute-evidence.js';
import type { Thresholds } from '../../thresholds.js';
import { type CardClock, FULL_LOAD_PERCENT } from './card-clock.js';
import { CHOSEN, HARDWARE_THERMAL, type LoadWindow } from './load-window.js';

/** The share of a window for which a brake or heat must be flagged: more than one stray reading. */
const FAULT_SHARE = 0.2;
/** Brief capping is normal under load, and a slowdown is also flagged while clocks change. */
const LASTING_SHARE = 0.5;
/** A card under this share of its limit is not being held there by that limit. */
const SHORT_OF_LIMIT = 0.7;
/** The same work draws the same power to within this share. */
const POWER_NOISE = 0.08;
/** From this utilisation, pauses cannot be what keeps the mean power down. */
const UNBROKEN_PERCENT = 90;

/** No working limit holds a busy card under a quarter of its clock, and nobody chooses much less. */
const STUCK_LOSS_PERCENT = 75;
const STUCK_CHOSEN_LOSS_PERCENT = 85;
/** Cards rest at about this clock or less, and none works there. */
const RESTING_MHZ = 300;

/** Whether a busy card is stuck at its resting clock. `lossPercent` is NaN where no better clock is known. */
export function isStuckClock(clockMhz: number, lossPercent: number, reasons: number): boolean {
  if (Number.isNaN(lossPercent)) return clockMhz > 0 && clockMhz <= RESTING_MHZ;
  return lossPercent >= (reasons & CHOSEN ? STUCK_CHOSEN_LOSS_PERCENT : STUCK_LOSS_PERCENT);
}

function isFlagged(flaggedMs: number, { reasonsMs, spanMs, readings }: LoadWindow): boolean {
  return flaggedMs >= FAULT_SHARE * reasonsMs && flaggedMs > (1.5 * spanMs) / readings;
}

function isAtLimit({ watts, limitWatts }: LoadWindow, thresholds: Thresholds): boolean {
  return 100 * watts.value >= thresholds.atPowerLimitPercent * limitWatts.value && limitWatts.value > 0;
}

/** How heat held a card's clock down in its latest window, if it did. */
export function thermalCause(clock: CardClock): ThermalLimitEvidence['cause'] | undefined {
  const { window, thresholds, seenLossPercent, lossPercent } = clock;
  const isHot = window.celsius.value >= thresholds.hotCelsius;
  if (window.reasonsMs === 0) {
    const isSlow = seenLossPercent >= thresholds.clockLossPercent;
    return isHot && isSlow && !isAtLimit(window, thresholds) ? 'hot' : undefined;
  }
  if (isFlagged(window.thermalMs, window)) {
    return window.reasons & HARDWARE_THERMAL ? 'hardware-thermal' : 'software-thermal';
  }
  // Older drivers flag a slowdown without saying why.
  const isSlowed = window.slowdownMs >= LASTING_SHARE * window.reasonsMs;
  return isHot && isSlowed && !(lossPercent < thresholds.clockLossPercent) ? 'hardware-thermal' : undefined;
}

/** How power held a card's clock down in its latest window, if it did. */
export function powerCause(clock: CardClock): PowerLimitEvidence['cause'] | undefined {
  const { window, thresholds, lossPercent, togetherLossPercent, togetherPowerShare } = clock;
  const isKnown = window.reasonsMs > 0;
  if (isKnown && isFlagged(window.brakeMs, window)) return 'brake';
  if (thermalCause(clock)) return undefined;
  const isSlowed = isKnown && window.slowdownMs >= LASTING_SHARE * window.reasonsMs;
  if (isSlowed && !(lossPercent < thresholds.clockLossPercent)) return 'hardware-slowdown';

  const isCapped = isKnown ? window.capMs >= LASTING_SHARE * window.reasonsMs : isAtLimit(window, thresholds);
  const isShortOfLimit = window.watts.value < SHORT_OF_LIMIT * window.limitWatts.value;
  const isSlowTogether =
    togetherLossPercent >= thresholds.clockLossPercent && (window.reasons & CHOSEN) === 0;
  // Heavier work lowers the clock too, but it draws more power, or runs into the card's own limit.
  const isStarvedOfPower =
    isCapped && !isShortOfLimit
      ? togetherPowerShare < 1 - POWER_NOISE
      : !(togetherPowerShare > 1 + POWER_NOISE);
  if (isSlowTogether && isStarvedOfPower) return 'held-down';
  const severePercent =
    window.utilization.value >= UNBROKEN_PERCENT ? 2.5 * thresholds.clockLossPercent : Infinity;
  const isSevere = lossPercent >= Math.min(severePercent, thresholds.severeClockLossPercent);
  if (isCapped && isShortOfLimit && isSevere) return 'held-down';
  const isBusy = isCapped
    ? !(window.utilization.value < FULL_LOAD_PERCENT)
    : window.utilization.value >= FULL_LOAD_PERCENT;
  if (isBusy && isStuckClock(window.clockMhz.value, lossPercent, window.reasons)) return 'held-down';
  return isCapped ? 'cap' : undefined;
}
