// GPU-Z and HWiNFO log the host's sensors beside the card's, so only names that are known to be the card's are read.
import type { Translation } from '../columns/dialects.js';

/** For each reading, the sensors that give it, the best first. */
type Sensors = Record<string, string[]>;

const TEMPERATURE = 'temperature [C]';

const GPU_Z: Sensors = {
  'memory used [MB]': ['memory used [mb]', 'memory used (dedicated) [mb]', 'memory usage (dedicated) [mb]'],
  'util [%]': ['gpu load [%]'],
  'memory busy [%]': ['memory controller load [%]'],
  'power [W]': [
    'board power draw [w]',
    'power consumption (w) [w]',
    'gpu chip power draw [w]',
    'gpu power [w]',
  ],
  [TEMPERATURE]: ['gpu temperature [c]'],
  'sm clock [MHz]': ['gpu clock [mhz]', 'gpu core clock [mhz]'],
  'memory clock [MHz]': ['memory clock [mhz]', 'gpu memory clock [mhz]'],
};

const HWINFO: Sensors = {
  'memory used [MB]': ['gpu memory allocated [mb]', 'gpu d3d memory dedicated [mb]', 'gpu memory usage [mb]'],
  'memory free [MB]': ['gpu memory available [mb]'],
  'util [%]': ['gpu core load [%]', 'gpu utilization [%]', 'gpu d3d usage [%]'],
  'memory busy [%]': ['gpu memory controller load [%]', 'gpu memory controller utilization [%]'],
  'power [W]': ['gpu power [w]', 'total board power (tbp) [w]', 'gpu asic power [w]', 'gpu chip power [w]'],
  [TEMPERATURE]: ['gpu temperature [c]', 'gpu thermal diode [c]'],
  'sm clock [MHz]': ['gpu clock [mhz]'],
  'memory clock [MHz]': ['gpu memory clock [mhz]'],
};

/** Each card's sensors stand together. One that comes again starts the next card's, as a late temperature does in HWiNFO. */
function translateSensors(header: string[], sensors: Sensors): Translation | null {
  const readings = Object.entries(sensors);
  const cards: Map<string, number>[] = [];
  const hasSeveral = sensors === HWINFO && header.filter((name) => /^gpu clock \[/i.test(name)).length > 1;
  header.forEach((name, at) => {
    const sensor = name
      .normalize('NFKC')
      .toLowerCase()
      .replace(/\[\W{1,2}c\]/, '[c]');
    const [reading] = readings.find(([, known]) => known.includes(sensor)) ?? [];
    if (!reading) return;
    const card = cards.at(-1);
    const isLate = hasSeveral && reading === TEMPERATURE && card?.has('gpu clock [mhz]');
    if (!card || card.has(sensor) || isLate) cards.push(new Map([[sensor, at]]));
    else card.set(sensor, at);
  });
  if (cards.length === 0) return null;
  const names = header.map((name) => (/^(?:date|time)$/i.test(name) ? name : '-'));
  cards.forEach((card, index) => {
    for (const [reading, known] of readings) {
      const [at] = known.flatMap((sensor) => card.get(sensor) ?? []);
      if (at !== undefined) names[at] = `gpu${cards.length > 1 ? index : ''} ${reading}`;
    }
  });
  return { names };
}

function has(names: string[], pattern: RegExp): boolean {
  return names.some((name) => pattern.test(name));
}

export function hwinfoColumns(names: string[]): Translation | null {
  const isOwn =
    has(names, /^time$/i) &&
    has(names, /^(?:(?:virtual|physical) memory .*\[|gpu (?:d3d|core load|memory allocated) .*\]$)/i);
  return isOwn && has(names, /^date$/i) ? translateSensors(names, HWINFO) : null;
}

export function gpuZColumns(names: string[]): Translation | null {
  const isOwn =
    has(names, /^date$/i) && has(names, /^gpu load \[%\]$/i) && has(names, /^gpu (?:core )?clock \[mhz\]$/i);
  return isOwn ? translateSensors(names, GPU_Z) : null;
}
