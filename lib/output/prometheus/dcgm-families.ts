import { hostname } from 'node:os';
import type { Maybe } from '../../model/metrics.js';
import { MIB } from '../../model/units.js';
import type { CardMetrics } from '../metrics/card-metrics.js';
import { CARD_LABELS, cardLabels, type Family, times } from './family.js';

const LABEL_NAMES = [
  ...CARD_LABELS,
  'pci_bus_id',
  'device',
  'modelName',
  'hostname',
  'DCGM_FI_DRIVER_VERSION',
];

function field(
  name: string,
  help: string,
  read: (card: CardMetrics) => Maybe,
  type: Family['type'] = 'gauge',
): Family {
  return {
    name: `DCGM_FI_DEV_${name}`,
    help,
    type,
    labelNames: LABEL_NAMES,
    read: ({ cards }) =>
      cards.map((card) => [
        {
          ...cardLabels(card),
          pci_bus_id: card.info.pciBusId,
          device: `nvidia${card.info.index}`,
          modelName: card.info.name,
          hostname: hostname(),
          DCGM_FI_DRIVER_VERSION: card.info.driverVersion,
        },
        read(card),
      ]),
  };
}

function wholeMib(bytes: Maybe): Maybe {
  return bytes === null ? null : Math.floor(bytes / MIB);
}

// A driver that counts its reservation as used leaves nothing over, and then the reservation is unknown.
function reservedBytes(card: CardMetrics): Maybe {
  const [total, used, free] = [
    card.info.memoryTotalBytes,
    card.latest('memoryUsedBytes'),
    card.latest('memoryFreeBytes'),
  ];
  return total !== null && used !== null && free !== null && total > used + free ? total - used - free : null;
}

function energyMillijoules(card: CardMetrics): Maybe {
  const millijoules = times(card.latest('energyJoules'), 1000);
  return millijoules && Math.round(millijoules);
}

/** Those of dcgm-exporter's default metrics that gpuscope reads, with its names, units, types and labels. */
export const DCGM_FAMILIES: readonly Family[] = [
  field('SM_CLOCK', 'The SM clock, in MHz.', (card) => card.latest('smClockMhz')),
  field('MEM_CLOCK', 'The memory clock, in MHz.', (card) => card.latest('memoryClockMhz')),
  field('GPU_TEMP', "The die's temperature, in degrees Celsius.", (card) =>
    card.latest('temperatureCelsius'),
  ),
  field('POWER_USAGE', 'Power draw, in watts.', (card) => card.latest('powerWatts')),
  field(
    'TOTAL_ENERGY_CONSUMPTION',
    'Energy used since the driver loaded, in mJ.',
    energyMillijoules,
    'counter',
  ),
  field('GPU_UTIL', 'Time in which a kernel ran, in percent.', (card) => card.latest('utilizationPercent')),
  field('MEM_COPY_UTIL', 'Time in which memory was read or written, in percent.', (card) =>
    card.latest('memoryBusyPercent'),
  ),
  field('XID_ERRORS', 'The number of the latest Xid error.', (card) => card.lastXid),
  field('FB_FREE', 'Memory that can still be allocated, in MiB.', (card) =>
    wholeMib(card.latest('memoryFreeBytes')),
  ),
  field('FB_USED', 'Memory in use, in MiB.', (card) => wholeMib(card.latest('memoryUsedBytes'))),
  field('FB_RESERVED', 'Memory that the driver keeps, in MiB.', (card) => wholeMib(reservedBytes(card))),
];
