import type { PowerLimitEvidence } from '../model/compute-evidence.js';
import { cardsAre, type OpenQuestion } from './cards.js';
import { clockClause, shareClause, togetherClause } from './clock-limits.js';
import type { Words } from './phrasing.js';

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
      ? "Something other than the card's own limit holds it down: check the machine's power profile, and on a laptop the mains adapter. If the clock never moves, undo any lock (nvidia-smi -rgc, as root), then power the machine off and on."
      : "The signal comes from outside the chip. Check the chassis: its management controller's log and power policy, whether it knows this card, then the supplies and cables.",
    devices.length > 1
      ? `To test for a shared supply, run the same job on one card at a time. If each is fast alone, ${capBoth}.`
      : 'To narrow it down, run the same job with the other cards idle, or with this card in another machine.',
  ];
}

export function finding(evidence: PowerLimitEvidence, devices: number[]): Words {
  return {
    summary: `${cardsAre(devices)} ${state(evidence)}${clockClause(evidence)}${togetherClause(evidence, suspect(evidence))}`,
    advice: advise(devices, evidence),
  };
}

export const UNDECIDED = {
  unmeasured: (cards) =>
    `No clock reasons or power limit were recorded for ${cards}. Without them a power limit cannot be seen. Record clocks_event_reasons.active, clocks.sm, power.draw and power.limit.`,
  unexplained: (cards) =>
    `The clock of ${cards} fell under load, and without the driver's reasons the cause is unknown. Record clocks_event_reasons.active, power.draw and power.limit.`,
  slow: (cards) =>
    `The clock of ${cards} is far below its maximum under full load, and nothing recorded says why. See nvidia-smi -q -d PERFORMANCE,CLOCK for a brake or a locked clock, and run one card at a time to test for a shared supply.`,
  weakTogether: (cards) =>
    `The power drawn by ${cards} fell when more cards were loaded, which may be other work or a shared supply. Record clocks.sm and clocks_event_reasons.active, with one card loaded and then all.`,
} satisfies Record<string, OpenQuestion>;
