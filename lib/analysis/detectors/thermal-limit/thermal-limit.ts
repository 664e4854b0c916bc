import * as words from '../../../wording/thermal-limit.js';
import { frameDetector } from '../frame-detector.js';
import { thermalCause } from '../shared/clock-limits/causes.js';
import { LIMIT_METRICS, type LimitKind, LimitRun } from '../shared/clock-limits/limit-run.js';
import { needing } from '../shared/needs.js';

/** The driver can flag heat while it trims the clock by only a step or two. */
const SLIGHT_LOSS_PERCENT = 5;

const THERMAL: LimitKind<'thermal-limit'> = {
  code: 'thermal-limit',
  causes: ['hot', 'software-thermal', 'hardware-thermal'],
  causeOf: thermalCause,
  lacks: needing('clock reasons or the temperature'),
  unmeasured: words.UNDECIDED.unmeasured,
  stillShows: ({ thermalMs }) => thermalMs > 0,
  flaggedMs: (_cause, { thermalMs, slowdownMs }) => thermalMs + slowdownMs,
  severityOf({ cause, clockLossPercent, limitedPercent, temperatureCelsius }, thresholds) {
    const lostPercent = ((clockLossPercent ?? NaN) * limitedPercent) / 100;
    if (cause === 'hardware-thermal' || lostPercent >= thresholds.severeClockLossPercent) return 'critical';
    const isSlight = lostPercent < SLIGHT_LOSS_PERCENT && (temperatureCelsius ?? NaN) < thresholds.hotCelsius;
    return isSlight ? 'info' : 'warning';
  },
  word: words.finding,
  questionOn({ window, thresholds }) {
    if (window.reasonsMs > 0) return undefined;
    if (window.celsius.weight === 0) return words.UNDECIDED.unmeasured;
    return window.celsius.value >= thresholds.hotCelsius ? words.UNDECIDED.hot : undefined;
  },
};

/** A card whose clock is held down by heat. */
export const thermalLimit = frameDetector({
  code: THERMAL.code,
  metrics: LIMIT_METRICS,
  scope: 'card',
  start: (context) => new LimitRun(THERMAL, context),
});
