import { GIB, KIB, MIB, TIB } from '../../../model/units.js';
import type { Quantity } from '../samples/row.js';

export type Dimension = 'bytes' | 'percent' | 'watts' | 'joules' | 'celsius' | 'megahertz' | 'time' | 'count';

export interface Unit {
  dimension: Dimension;
  /** To gpuscope's unit of that dimension. */
  scale: number;
}

// GPU tools write MB and mean MiB, so both spellings are binary.
const SPELLINGS: [Dimension, number, string][] = [
  ['bytes', 1, 'b byte bytes'],
  ['bytes', KIB, 'kb kib'],
  ['bytes', MIB, 'mb mib mo mbytes megabytes'],
  ['bytes', GIB, 'gb gib go gbytes gigabytes'],
  ['bytes', TIB, 'tb tib'],
  ['percent', 1, '% pct percent percentage perc pc'],
  ['percent', 100, 'ratio fraction frac'],
  ['watts', 1, 'w watt watts'],
  ['watts', 0.001, 'mw milliwatts'],
  ['watts', 1000, 'kw'],
  ['joules', 1, 'j joules'],
  ['joules', 0.001, 'mj millijoules'],
  ['joules', 3600, 'wh'],
  ['joules', 3_600_000, 'kwh'],
  ['celsius', 1, 'c °c degc celsius'],
  ['megahertz', 1, 'mhz'],
  ['megahertz', 1000, 'ghz'],
  ['megahertz', 1e-6, 'hz'],
  ['time', 1e-6, 'ns'],
  ['time', 0.001, 'us'],
  ['time', 1, 'ms millis milliseconds'],
  ['time', 1000, 's sec secs second seconds'],
  ['time', 60_000, 'min mins minutes'],
  ['time', 3_600_000, 'h hours'],
  ['count', 1, 'x'],
];

const UNITS = new Map(
  SPELLINGS.flatMap(([dimension, scale, names]) => {
    return names.split(' ').map((name): [string, Unit] => [name, { dimension, scale }]);
  }),
);

export function unitNamed(name: string): Unit | undefined {
  return UNITS.get(name.toLowerCase());
}

/** A quantity's name ends in its unit. */
export function dimensionOf(quantity: Quantity): Dimension {
  const word = /[A-Z][a-z]+$/.exec(quantity)?.[0] ?? '';
  return unitNamed(word)?.dimension ?? 'count';
}

/** Beyond these, a value is damage or one of a driver's stand-ins for "unknown". */
export const HIGHEST: Record<Dimension, number> = {
  bytes: 16 * TIB,
  percent: 100,
  watts: 100_000,
  joules: 1e15,
  celsius: 250,
  megahertz: 100_000,
  time: 1e13,
  count: Number.MAX_SAFE_INTEGER,
};

/** After its number, a size's unit may also be a bare letter, as in `3.5G`. */
export function printedUnit(name = ''): Unit | undefined {
  return unitNamed(/^[KMG]$/.test(name) ? `${name}b` : name);
}

/** The unit that values of this size are most likely in; undefined where there is only one in use. */
export function likelyUnit(dimension: Dimension, values: number[], hasTotal: boolean): string | undefined {
  const highest = values.reduce((most, value) => Math.max(most, value), 0);
  const hasFractions = values.some((value) => !Number.isInteger(value));
  if (dimension === 'percent') return highest <= 1 && hasFractions ? 'ratio' : undefined;
  if (dimension === 'watts') return highest > 3000 ? 'mW' : undefined;
  if (dimension === 'joules') return 'mJ';
  if (dimension !== 'bytes') return undefined;
  if (highest > 500_000) return highest > 3e8 || values.every((value) => value % 65_536 === 0) ? 'B' : 'KiB';
  return highest > 0 && highest < 300 && (hasFractions || hasTotal) ? 'GiB' : 'MiB';
}
