import type { PowerLimitEvidence } from '../../../model/compute-evidence.js';
import { frameDetector } from '../frame-detector.js';
import type { Doubt } from '../shared/card-doubts.js';
import { cardsAre } from '../../../wording/cards.js';
import { powerCause, thermalCause } from '../shared/clock-limits/causes.js';
import { LIMIT_METRICS, LimitRun, type LimitKind } from '../shared/clock-limits/limit-run.js';
import { CHOSEN } from '../shared/clock-limits/load-window.js';
import { clockClause, shareClause, togetherClause } from '../shared/clock-limits/wording.js';
import { needing } from '../shared/needs.js';

const unmeasured: Doubt = (cards) =>
  `Neither the driver's clock reasons nor power with its limit were recorded for ${cards}, so a power limit cannot be seen. Record clocks_event_reasons.active, clocks.sm, power.draw and power.limit.`;
const unexplained: Doubt = (cards) =>
  `The clock of ${cards} fell under load, and without the driver's reasons the cause is unknown. Record clocks_event_reasons.active, power.draw and power.limit.`;
const slow: Doubt = (cards) =>
  `The clock of ${cards} is far below its maximum under full load, and nothing recorded says why. See nvidia-smi -q -d PERFORMANCE,CLOCK for a brake or a locked clock, and run one card at a time to test for a shared supply.`;
const weakTogether: Doubt = (cards) =>
  `The power drawn by ${cards} fell when more cards were loaded, which may be other work or a shared supply. Record clocks.sm and clocks_event_reasons.active, with one card loaded and then all.`;

/** Power falls faster than the clock, so a card that is held down draws less than this share of what it did. */
const WEAK_POWER_SHARE = 0.7;

function state(evidence: PowerLimitEvidence): string {
  const { cause, powerWatts, powerLimitWatts, reasons } = evidence;
  const share = shareClause(evidence);
  const limit = powerLimitWatts === null ? '' : ` of ${Math.round(powerLimitWatts)} W`;
  const draw = powerWatts === null ? '' : `, drawing ${Math.round(powerWatts)} W`;
  switch (cause) {
    case 'cap':
      return `${reasons.length > 0 ? '' : 'probably '}at the power limit${share}, as is normal for a busy card${draw}${draw && limit}`;
    case 'held-down':
      return `slowed${share}${draw}${draw && limit}`;
    case 'hardware-slowdown':
      return `held back by a hardware slowdown${share}`;
    case 'brake':
      return `held back by an external power brake${share}`;
  }
}

/** With neither the temperature nor the driver's reasons, heat cannot be ruled out. */
function suspect({ temperatureCelsius, reasons }: PowerLimitEvidence): string {
  return temperatureCelsius === null && reasons.length === 0 ? 'power supply or cooling' : 'power supply';
}

function advise(devices: number[], { cause, onlyTogether }: PowerLimitEvidence): string[] {
  if (cause === 'cap') {
    return [
      'Nothing is wrong: the card trades clock for power, as designed.',
      'nvidia-smi -q -d POWER shows whether the limit is below its default or maximum; root can raise it with nvidia-smi -pl, if the supply and cooling allow.',
    ];
  }
  const capBoth =
    'lower the power limit of each by a third (nvidia-smi -pl, as root) and run them together again: if the slowdown goes, the supply is short';
  if (onlyTogether) {
    return [
      `To confirm, ${capBoth}. Or feed one card from a second supply.`,
      "Give each card its own cables, and check the supply's rating against the sum of the cards' limits and the CPU's.",
    ];
  }
  return [
    cause === 'held-down'
      ? "Something other than the card's own limit holds it down: check the machine's power profile, and on a laptop the mains adapter."
      : "The signal comes from outside the chip. Check the chassis: its management controller's log and power policy, whether it knows this card, then the supplies and cables.",
    devices.length > 1
      ? `To test for a shared supply, run the same job on one card at a time. If each is fast alone, ${capBoth}.`
      : 'To narrow it down, run the same job with the other cards idle, or with this card in another machine.',
  ];
}

const POWER: LimitKind<'power-limit'> = {
  code: 'power-limit',
  causes: ['cap', 'held-down', 'hardware-slowdown', 'brake'],
  causeOf: powerCause,
  lacks: needing('clock reasons or the power limit'),
  unmeasured,
  lingers: ({ brakeMs }) => brakeMs > 0,
  flaggedMs(cause, { brakeMs, slowdownMs, capMs }) {
    if (cause === 'brake') return brakeMs;
    return cause === 'hardware-slowdown' ? slowdownMs : capMs;
  },
  severityOf({ cause, clockLossPercent, limitedPercent }, { severeClockLossPercent }) {
    if (cause === 'cap') return 'info';
    const lostPercent = ((clockLossPercent ?? 0) * limitedPercent) / 100;
    return cause !== 'held-down' && lostPercent >= severeClockLossPercent ? 'critical' : 'warning';
  },
  word: (devices, evidence) => ({
    summary: `${cardsAre(devices)} ${state(evidence)}${clockClause(evidence)}${togetherClause(evidence, suspect(evidence))}`,
    advice: advise(devices, evidence),
  }),
  doubtOf(observed, thresholds) {
    const { window, seenLossPercent, lossPercent, togetherPowerShare } = observed;
    const isKnown = window.reasonsMs > 0;
    if (!isKnown && window.clockMhz.weight === 0 && togetherPowerShare < WEAK_POWER_SHARE)
      return weakTogether;
    if (!isKnown && (window.watts.weight === 0 || window.limitWatts.weight === 0)) return unmeasured;
    const fell = !isKnown && seenLossPercent >= 2 * thresholds.clockLossPercent;
    const atFullLoad = !Number.isNaN(seenLossPercent);
    if (!fell && !(atFullLoad && lossPercent >= thresholds.severeClockLossPercent)) return undefined;
    if (window.reasons & CHOSEN || thermalCause(observed, thresholds)) return undefined;
    return fell ? unexplained : slow;
  },
};

/** A card at its power cap, under a brake, or short of supply. */
export const powerLimit = frameDetector({
  code: POWER.code,
  metrics: LIMIT_METRICS,
  start: (context) => new LimitRun(POWER, context),
});
