// The names in a Weights & Biases panel that is exported as CSV, and in a run's events.
import type { Assume } from '../columns/column.js';
import type { Quantity } from '../samples/row.js';
import { hasName } from '../vocabulary/meaning.js';
import type { RowFormat } from './format.js';
import { ownTable } from './own-table.js';

/** `memory` is how busy the memory is. `memoryAllocated` is a share of a size that is not logged. */
const READINGS = new Map<string, Quantity>([
  ['gpu', 'utilizationPercent'],
  ['memory', 'memoryBusyPercent'],
  ['memoryallocatedbytes', 'memoryUsedBytes'],
  ['temp', 'temperatureCelsius'],
  ['powerwatts', 'powerWatts'],
  ['enforcedpowerlimitwatts', 'powerLimitWatts'],
  ['smclock', 'smClockMhz'],
  ['memoryclock', 'memoryClockMhz'],
]);

/** The `process` twins repeat the card's figures, for the cards that the run uses. */
export const WANDB_METRIC = /system[./]gpu\.(?:process\.)?(\d{1,9})\.(\w+)/i;
const SEVERAL_RUNS = [
  'hosts-merged',
  'The export covers several runs. Their cards are numbered in the order of the columns.',
] as const;

function timeNamed(name = ''): string {
  if (/^(?:relative time.*|_runtime)$/i.test(name)) return 'elapsed [s]';
  return /^(?:wall time|_timestamp)$/i.test(name) ? 'timestamp' : '-';
}

function translate(header: string[], assume: Assume): string[] {
  const series = header.map((name) => {
    const [, index, metric = ''] = WANDB_METRIC.exec(name) ?? [];
    return {
      run: name.slice(0, name.search(WANDB_METRIC)),
      index: Number(index),
      metric: metric.toLowerCase(),
    };
  });
  const read = series.filter(({ metric }) => READINGS.has(metric));
  const hasRuns = new Set(read.map(({ run }) => run)).size > 1;
  const cards = [...new Set(read.map(({ run, index }) => `${run}${index}`))];
  const has = (wanted: string): boolean => series.some(({ metric }) => metric === wanted);
  if (has('memoryallocated') && !has('memoryallocatedbytes'))
    assume(
      'column-ignored',
      'Weights & Biases gives memory here only as a percentage of an unknown size, so it is left out. Export "GPU Memory Allocated (Bytes)".',
    );
  if (hasRuns) assume(...SEVERAL_RUNS);
  return series.map(({ run, index, metric }, at) => {
    const quantity = READINGS.get(metric);
    return quantity
      ? `gpu${hasRuns ? cards.indexOf(`${run}${index}`) : index} ${quantity}`
      : timeNamed(header[at]);
  });
}

export const wandbSystem: RowFormat = {
  kind: 'rows',
  recognises: (names) => hasName(names, WANDB_METRIC),
  translate,
  part: {
    sign: WANDB_METRIC,
    explanation:
      'from Weights & Biases, but has no reading with a unit that gpuscope can use. Export "GPU Memory Allocated (Bytes)" or "GPU Utilization".',
  },
};

/** A panel of the run's own metrics has columns such as `fine-sun-3 - gpu_mem_mb`. */
function withoutRuns(names: string[]): string[] {
  return names.map((name) => name.replace(/^.* - (?=\S)/, '').replace(/.*__M(?:IN|AX)$/, '-'));
}

export const wandbPanel: RowFormat = {
  kind: 'rows',
  recognises: (names) =>
    /^(?:\S*step|.* time\b.*)$/i.test(names[0] ?? '') &&
    names.slice(1).every((name) => name.includes(' - ')) &&
    ownTable.recognises(withoutRuns(names)),
  translate(header, assume) {
    const [axis = '', ...names] = withoutRuns(header);
    if (new Set(header.slice(1).map((name) => name.slice(0, name.lastIndexOf(' - ')))).size > 1)
      assume(...SEVERAL_RUNS);
    return [timeNamed(axis), ...names];
  },
};
