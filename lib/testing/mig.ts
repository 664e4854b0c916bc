import { GIB } from '../model/units.js';
import type { Calls } from './calls.js';
import type { CardScenario, InstanceScenario } from './scenario.js';
import { DEFAULT_TOTAL_BYTES, MIG_SLOTS } from './scenario-rules.js';

/** What only a whole card answers. */
const CARD_ONLY_CALLS: Calls = [
  'utilization',
  'process-utilization',
  'power',
  'power-limit',
  'energy',
  'temperature',
  'clocks',
  'clock-reasons',
  'link',
  'ecc',
  'events',
];

/** To the library, an instance is one more card, which has a parent and no sensors. */
export function instanceAsCard(
  card: CardScenario,
  cardIndex: number,
  slot: number,
  instance: InstanceScenario,
): CardScenario {
  const { memoryTotalBytes = Math.floor((card.memoryTotalBytes ?? DEFAULT_TOTAL_BYTES) / MIG_SLOTS) } =
    instance;
  const model = typeof card.name === 'string' ? card.name : 'Simulated GPU';
  return {
    ...instance,
    name: `${model} MIG 1g.${Math.ceil(memoryTotalBytes / GIB)}gb`,
    uuid:
      instance.uuid ??
      `MIG-${(0x52000000 + 0x100 * cardIndex + slot).toString(16)}-0000-5000-8000-000000000000`,
    memoryTotalBytes,
    memoryReservedBytes: 0,
    unsupported: CARD_ONLY_CALLS,
  };
}
