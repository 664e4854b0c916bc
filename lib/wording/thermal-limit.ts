import type { ThermalLimitEvidence } from '../model/compute-evidence.js';
import { cardsAre, type OpenQuestion } from './cards.js';
import { clockClause, shareClause, togetherClause } from './clock-limits.js';
import { sentences, type Words } from './phrasing.js';

/** A core this cool is not what overheats. */
const COOL_CELSIUS = 75;

const STATES = {
  hot: 'probably slowed by heat',
  'software-thermal': 'slowed by heat',
  'hardware-thermal': 'overheating, and slowed by the hardware',
};

function advise(devices: number[], { onlyTogether, temperatureCelsius }: ThermalLimitEvidence): string[] {
  return sentences(
    onlyTogether &&
      'To confirm, run the cards together with the case open and the fans at full speed, or a slot further apart: if the slowdown goes, they share too little air.',
    'Check the fans, dust and the air that reaches the card. A passively cooled card needs a server to blow through it.',
    'Until then, a lower power limit (nvidia-smi -pl, as root) gives a steadier clock than throttling does.',
    !onlyTogether &&
      devices.length > 1 &&
      'To test for shared cooling, run the same job on one card at a time, and compare temperatures and clocks.',
    (temperatureCelsius ?? NaN) < COOL_CELSIUS &&
      "The core is not hot, so suspect the memory or a laptop's own target: see nvidia-smi -q -d TEMPERATURE.",
  );
}

export function finding(evidence: ThermalLimitEvidence, devices: number[]): Words {
  const { cause, temperatureCelsius } = evidence;
  const heat = temperatureCelsius === null ? '' : ` at ${Math.round(temperatureCelsius)} °C`;
  return {
    summary: `${cardsAre(devices)} ${STATES[cause]}${heat}${shareClause(evidence)}${clockClause(evidence)}${togetherClause(evidence, 'cooling')}`,
    advice: advise(devices, evidence),
  };
}

export const UNDECIDED = {
  unmeasured: (cards) =>
    `No clock reasons or temperature were recorded for ${cards}. Without them overheating cannot be seen. Record clocks_event_reasons.active, clocks.sm and temperature.gpu.`,
  hot: (cards) =>
    `The temperature of ${cards} was high enough to cost speed, but without the driver's reasons that cannot be told. Record clocks_event_reasons.active and clocks.sm from a cold start.`,
} satisfies Record<string, OpenQuestion>;
