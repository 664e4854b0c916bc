import type { ThermalLimitEvidence } from '../../../model/compute-evidence.js';
import { frameDetector } from '../frame-detector.js';
import type { Doubt } from '../shared/card-doubts.js';
import { cardsAre } from '../../../wording/cards.js';
import { thermalCause } from '../shared/clock-limits/causes.js';
import { LIMIT_METRICS, LimitRun, type LimitKind } from '../shared/clock-limits/limit-run.js';
import { clockClause, shareClause, togetherClause } from '../shared/clock-limits/wording.js';
import { needing } from '../shared/needs.js';

/** The driver can flag heat while it trims the clock by only a step or two. */
const TRIFLING_LOSS_PERCENT = 5;
/** A core this cool is not what overheats. */
const COOL_CELSIUS = 75;

const unmeasured: Doubt = (cards) =>
  `Neither the driver's clock reasons nor the temperature were recorded for ${cards}, so overheating cannot be seen. Record clocks_event_reasons.active, clocks.sm and temperature.gpu.`;
const hot: Doubt = (cards) =>
  `The temperature of ${cards} was high enough to cost speed, but without the driver's reasons that cannot be told. Record clocks_event_reasons.active and clocks.sm from a cold start.`;

const STATES = {
  hot: 'probably slowed by heat',
  'software-thermal': 'slowed by heat',
  'hardware-thermal': 'overheating, and slowed by the hardware',
};

function advise(devices: number[], { onlyTogether, temperatureCelsius }: ThermalLimitEvidence): string[] {
  const advice = [
    'Check the fans, dust and the air that reaches the card. A passively cooled card needs a server to blow through it.',
    'Until then, a lower power limit (nvidia-smi -pl, as root) gives a steadier clock than throttling does.',
  ];
  if (onlyTogether) {
    advice.unshift(
      'To confirm, run the cards together with the case open and the fans at full speed, or a slot further apart: if the slowdown goes, they share too little air.',
    );
  } else if (devices.length > 1) {
    advice.push(
      'To test for shared cooling, run the same job on one card at a time, and compare temperatures and clocks.',
    );
  }
  if (temperatureCelsius !== null && temperatureCelsius < COOL_CELSIUS) {
    advice.push(
      "The core is not hot, so suspect the memory or a laptop's own target: see nvidia-smi -q -d TEMPERATURE.",
    );
  }
  return advice;
}

const THERMAL: LimitKind<'thermal-limit'> = {
  code: 'thermal-limit',
  causes: ['hot', 'software-thermal', 'hardware-thermal'],
  causeOf: thermalCause,
  lacks: needing('clock reasons or the temperature'),
  unmeasured,
  lingers: ({ thermalMs }) => thermalMs > 0,
  flaggedMs: (_cause, { thermalMs, slowdownMs }) => thermalMs + slowdownMs,
  severityOf({ cause, clockLossPercent, limitedPercent, temperatureCelsius }, thresholds) {
    const lostPercent = ((clockLossPercent ?? NaN) * limitedPercent) / 100;
    if (cause === 'hardware-thermal' || lostPercent >= thresholds.severeClockLossPercent) return 'critical';
    const isTrifling =
      lostPercent < TRIFLING_LOSS_PERCENT && (temperatureCelsius ?? NaN) < thresholds.hotCelsius;
    return isTrifling ? 'info' : 'warning';
  },
  word(devices, evidence) {
    const { cause, temperatureCelsius } = evidence;
    const heat = temperatureCelsius === null ? '' : ` at ${Math.round(temperatureCelsius)} °C`;
    return {
      summary: `${cardsAre(devices)} ${STATES[cause]}${heat}${shareClause(evidence)}${clockClause(evidence)}${togetherClause(evidence, 'cooling')}`,
      advice: advise(devices, evidence),
    };
  },
  doubtOf({ window }, { hotCelsius }) {
    if (window.reasonsMs > 0) return undefined;
    if (window.celsius.weight === 0) return unmeasured;
    return window.celsius.value >= hotCelsius ? hot : undefined;
  },
};

/** A card whose clock is held down by heat. */
export const thermalLimit = frameDetector({
  code: THERMAL.code,
  metrics: LIMIT_METRICS,
  start: (context) => new LimitRun(THERMAL, context),
});
