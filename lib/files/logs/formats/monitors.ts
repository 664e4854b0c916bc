// NVIDIA's scrolling monitors: `nvidia-smi dmon`, `nvidia-smi pmon` and `dcgmi dmon`.
import { mostly, type Grid } from '../columns/grid.js';
import { parseStampCell } from '../time/stamp-text.js';
import { hasName } from '../vocabulary/meaning.js';
import type { RowFormat } from './format.js';
import { ownTable } from './own-table.js';

const SMI_UNITS = /^#\s*(?:Idx|YYYYMMDD|HH:MM:SS)\b/i;

/** pmon's columns between the process type and the command, by their number. */
const PMON_COLUMNS = new Map([
  [1, 'fb'],
  [2, 'fb ccpm'],
  [4, 'sm mem enc dec'],
  [5, 'sm mem enc dec fb'],
  [6, 'sm mem enc dec jpg ofa'],
  [8, 'sm mem enc dec jpg ofa fb ccpm'],
]);

function pmonNames({ columns }: Grid): string[] | null {
  const typeAt = columns.findIndex((cells) => mostly(cells, (cell) => /^(C|G|C\+G)$/.test(cell)));
  const readings = PMON_COLUMNS.get(columns.length - typeAt - 2);
  if (typeAt < 2 || typeAt > 4 || !readings) return null;
  if (!columns.slice(0, typeAt - 2).every((cells) => mostly(cells, parseStampCell))) return null;
  return [...['date', 'time'].slice(4 - typeAt), 'gpu', 'pid', 'type', ...readings.split(' '), 'command'];
}

function renaming(usual: Record<string, string>): (names: string[]) => string[] {
  const byName = new Map(Object.entries(usual));
  return (names) => names.map((name) => byName.get(name.toLowerCase()) ?? name);
}

/** Here `mem` is how busy the memory is, and `fb` how much is in use. */
export const dmon: RowFormat = {
  kind: 'rows',
  recognises: (names) => hasName(names, /^(?:sm|gtemp|bar1)$/i),
  translate: renaming({ mem: 'utilization.memory' }),
  unitsLine: SMI_UNITS,
  keepsPace: true,
};

export const pmon: RowFormat = {
  kind: 'rows',
  recognises: (names) => hasName(names, /^pid$/i) && hasName(names, /^(?:sm|fb)$/i),
  translate: renaming({ mem: 'utilization.memory', sm: 'processUtilizationPercent' }),
  guessNames: pmonNames,
  unitsLine: SMI_UNITS,
};

/** Its violation fields are running totals, unlike dmon's of the same names. */
export const dcgmi: RowFormat = {
  kind: 'rows',
  recognises: (names) => hasName(names, /^entity$/i) && ownTable.recognises(names),
  translate: renaming({ pviol: '-', tviol: '-' }),
  unitsLine: /^ID(?: +(?:W|C|mJ|MHz|[KM]B\S*|%))*$/i,
  keepsPace: true,
};
