// GPU-Z and HWiNFO log the host's sensors beside the card's, so only names that are known to be the card's are read.
import { hasName } from '../vocabulary/meaning.js';
import type { RowFormat } from './format.js';

/** For each reading, the sensors that give it, the best first. */
type Sensors = Record<string, string[]>;

const GPU_Z: Sensors = {
  'memory.used [MiB]': ['memory used [mb]', 'memory used (dedicated) [mb]', 'memory usage (dedicated) [mb]'],
  utilizationPercent: ['gpu load [%]'],
  memoryBusyPercent: ['memory controller load [%]'],
  powerWatts: [
    'board power draw [w]',
    'power consumption (w) [w]',
    'gpu chip power draw [w]',
    'gpu power [w]',
  ],
  temperatureCelsius: ['gpu temperature [c]'],
  smClockMhz: ['gpu clock [mhz]', 'gpu core clock [mhz]'],
  memoryClockMhz: ['memory clock [mhz]', 'gpu memory clock [mhz]'],
};

const HWINFO: Sensors = {
  'memory.used [MiB]': [
    'gpu memory allocated [mb]',
    'gpu d3d memory dedicated [mb]',
    'gpu memory usage [mb]',
  ],
  'memory.free [MiB]': ['gpu memory available [mb]'],
  utilizationPercent: ['gpu core load [%]', 'gpu utilization [%]', 'gpu d3d usage [%]'],
  memoryBusyPercent: ['gpu memory controller load [%]', 'gpu memory controller utilization [%]'],
  powerWatts: ['gpu power [w]', 'total board power (tbp) [w]', 'gpu asic power [w]', 'gpu chip power [w]'],
  temperatureCelsius: ['gpu temperature [c]', 'gpu thermal diode [c]'],
  smClockMhz: ['gpu clock [mhz]'],
  memoryClockMhz: ['gpu memory clock [mhz]'],
};

/** Each card's sensors stand together. One that comes again starts the next card's, as a late temperature does in HWiNFO. */
function translateSensors(header: string[], sensors: Sensors): string[] {
  const readings = Object.entries(sensors);
  const cards: Map<string, number>[] = [];
  const hasSeveral = sensors === HWINFO && header.filter((name) => /^gpu clock \[/i.test(name)).length > 1;
  header.forEach((name, at) => {
    const sensor = name
      .normalize('NFKC')
      .toLowerCase()
      .replace(/\[\W{1,2}c\]/, '[c]')
      .replace('[gb]', '[mb]');
    const [reading] = readings.find(([, known]) => known.includes(sensor)) ?? [];
    if (!reading) return;
    const card = cards.at(-1);
    const isLate = hasSeveral && reading === 'temperatureCelsius' && card?.has('gpu clock [mhz]');
    if (!card || card.has(sensor) || isLate) cards.push(new Map([[sensor, at]]));
    else card.set(sensor, at);
  });
  const names = header.map((name) => (/^(?:date|time)$/i.test(name) ? name : '-'));
  cards.forEach((card, index) => {
    for (const [reading, known] of readings) {
      const [at] = known.flatMap((sensor) => card.get(sensor) ?? []);
      if (at === undefined) continue;
      const name = /\[gb\]/i.test(header[at] ?? '') ? reading.replace('MiB', 'GiB') : reading;
      names[at] = cards.length > 1 ? `gpu${index} ${name}` : name;
    }
  });
  return names;
}

const HWINFO_SIGNS = [
  /^date$/i,
  /^time$/i,
  /^(?:(?:virtual|physical) memory .*\[|gpu (?:d3d|core load|memory allocated) .*\]$)/i,
];
const GPU_Z_SIGNS = [/^date$/i, /^gpu load \[%\]$/i, /^gpu (?:core )?clock \[mhz\]$/i];

export const hwinfo: RowFormat = {
  kind: 'rows',
  recognises: (names) => HWINFO_SIGNS.every((sign) => hasName(names, sign)),
  translate: (names) => translateSensors(names, HWINFO),
  part: {
    sign: /^"?Date\W{1,3}Time\W{1,3}(?:[^[]{1,80}\[[^\]]{1,8}\]){4}/,
    explanation:
      "from HWiNFO, but names none of a card's sensors in English. Set its language to English and log the GPU's sensors, or name the card's memory, as in --columns 'NAME [MB]=memory.used [MiB]'.",
  },
};

export const gpuZ: RowFormat = {
  kind: 'rows',
  recognises: (names) => GPU_Z_SIGNS.every((sign) => hasName(names, sign)),
  translate: (names) => translateSensors(names, GPU_Z),
};
