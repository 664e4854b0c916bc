import * as words from '../../../wording/power-limit.js';
import { frameDetector } from '../frame-detector.js';
import { powerCause, thermalCause } from '../shared/clock-limits/causes.js';
import { LIMIT_METRICS, type LimitKind, LimitRun } from '../shared/clock-limits/limit-run.js';
import { CHOSEN } from '../shared/clock-limits/load-window.js';
import { needing } from '../shared/needs.js';

/** Power falls faster than the clock, so a card that is held down draws less than this share of what it did. */
const WEAK_POWER_SHARE = 0.7;

const POWER: LimitKind<'power-limit'> = {
  code: 'power-limit',
  causes: ['cap', 'held-down', 'hardware-slowdown', 'brake'],
  causeOf: powerCause,
  lacks: needing('clock reasons or the power limit'),
  unmeasured: words.UNDECIDED.unmeasured,
  stillShows: ({ brakeMs }) => brakeMs > 0,
  flaggedMs(cause, { brakeMs, slowdownMs, capMs }) {
    if (cause === 'brake') return brakeMs;
    return cause === 'hardware-slowdown' ? slowdownMs : capMs;
  },
  severityOf({ cause, clockLossPercent, limitedPercent }, { severeClockLossPercent }) {
    if (cause === 'cap') return 'info';
    const lostPercent = ((clockLossPercent ?? 0) * limitedPercent) / 100;
    return cause !== 'held-down' && lostPercent >= severeClockLossPercent ? 'critical' : 'warning';
  },
  word: words.finding,
  questionOn(clock) {
    const { window, thresholds, seenLossPercent, lossPercent, togetherPowerShare } = clock;
    const isKnown = window.reasonsMs > 0;
    if (!isKnown && window.clockMhz.weight === 0 && togetherPowerShare < WEAK_POWER_SHARE)
      return words.UNDECIDED.weakTogether;
    if (!isKnown && (window.watts.weight === 0 || window.limitWatts.weight === 0))
      return words.UNDECIDED.unmeasured;
    const fell = !isKnown && seenLossPercent >= 2 * thresholds.clockLossPercent;
    const atFullLoad = !Number.isNaN(seenLossPercent);
    if (!fell && !(atFullLoad && lossPercent >= thresholds.severeClockLossPercent)) return undefined;
    if (window.reasons & CHOSEN || thermalCause(clock)) return undefined;
    return words.UNDECIDED[fell ? 'unexplained' : 'slow'];
  },
};

/** A card at its power cap, under a brake, or short of supply. */
export const powerLimit = frameDetector({
  code: POWER.code,
  metrics: LIMIT_METRICS,
  scope: 'card',
  start: (context) => new LimitRun(POWER, context),
});
