import { hostname } from 'node:os';
import type { Maybe } from '../../model/metrics.js';
import { boardIndex } from '../../model/mig.js';
import { MIB } from '../../model/units.js';
import type { CardMetrics } from '../metrics/card-metrics.js';
import { type Measure, perCard } from '../metrics/measure.js';
import type { Family } from './family.js';
import { xidName } from './xid-names.js';

const wholeMib = (bytes: number) => Math.floor(bytes / MIB);
const wholeMillijoules = (joules: number) => Math.round(joules * 1000);

// A driver that counts its reservation as used leaves nothing over, and then the reservation is unknown.
function reservedBytes(card: CardMetrics): Maybe {
  const knownBytes = (card.latest('memoryUsedBytes') ?? NaN) + (card.latest('memoryFreeBytes') ?? NaN);
  const restBytes = (card.info.memoryTotalBytes ?? NaN) - knownBytes;
  return restBytes > 0 ? restBytes : null;
}

const XID_ERRORS: Measure = {
  help: 'The number of the latest Xid error.',
  labelNames: ['err_code', 'err_msg'],
  read: ({ cards }) =>
    cards.flatMap((card) => {
      const value = card.lastXid;
      return value === null ? [] : { card, labels: { err_code: value, err_msg: xidName(value) }, value };
    }),
};

const FIELDS = {
  SM_CLOCK: perCard('The SM clock, in MHz.', 'smClockMhz'),
  MEM_CLOCK: perCard('The memory clock, in MHz.', 'memoryClockMhz'),
  GPU_TEMP: perCard("The die's temperature, in degrees Celsius.", 'temperatureCelsius'),
  POWER_USAGE: perCard('Power draw, in watts.', 'powerWatts'),
  TOTAL_ENERGY_CONSUMPTION: perCard(
    'Energy used since the driver loaded, in mJ.',
    'energyJoules',
    wholeMillijoules,
  ),
  GPU_UTIL: perCard('Time in which a kernel ran, in percent.', 'utilizationPercent'),
  MEM_COPY_UTIL: perCard('Time in which memory was read or written, in percent.', 'memoryBusyPercent'),
  XID_ERRORS,
  FB_FREE: perCard('Memory that can still be allocated, in MiB.', 'memoryFreeBytes', wholeMib),
  FB_USED: perCard('Memory in use, in MiB.', 'memoryUsedBytes', wholeMib),
  FB_RESERVED: perCard('Memory that the driver keeps, in MiB.', reservedBytes, wholeMib),
};

/** Those of dcgm-exporter's default metrics that gpuscope reads, with its names, units, types and labels. */
export const DCGM_FAMILIES = Object.entries(FIELDS).map(([name, measure]): Family => ({
  ...measure,
  name: `DCGM_FI_DEV_${name}`,
  type: name.startsWith('TOTAL_') ? 'counter' : 'gauge',
  labelNames: [
    'pci_bus_id',
    'device',
    'modelName',
    'hostname',
    'DCGM_FI_DRIVER_VERSION',
    'GPU_I_ID',
    'GPU_I_PROFILE',
    ...(measure.labelNames ?? []),
  ],
  cardLabels: ({ info }) => ({
    // It tells a card's MIG instances apart by labels of their own.
    gpu: boardIndex(info.index),
    GPU_I_ID: info.mig?.gpuInstanceId,
    GPU_I_PROFILE: info.mig?.profile,
    pci_bus_id: info.pciBusId,
    device: `nvidia${boardIndex(info.index)}`,
    modelName: info.name,
    hostname: hostname(),
    DCGM_FI_DRIVER_VERSION: info.driverVersion,
  }),
}));
