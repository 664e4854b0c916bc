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
const TIMES: [RegExp, string][] = [
  [/^(?:relative time.*|_runtime)$/i, 'elapsed [s]'],
  [/^(?:wall time|_timestamp)$/i, 'timestamp'],
];

/** A column is named as in `fine-sun-3 - gpu_mem_mb`, and has twins for the least and the most. */
function seriesOf(column: string) {
  const [, run = '', name = ''] = /^(?:(.*) - )?(.*)$/s.exec(column.replace(/^.*__M(?:IN|AX)$/, '-')) ?? [];
  const [, index, metric = ''] = WANDB_METRIC.exec(name) ?? [];
  return { run, name, index: Number(index), metric: metric.toLowerCase() };
}

const AXIS = /^(?:\S*step|relative time.*|wall time)$/i;
/** What stands before the dash in `GPU 1 - memory` is no run. */
const DEVICE = /^(?:cpu|gpu|cuda|host|system)\W?\d* - /i;

/** A panel of the metrics that the script itself logged. */
function isOwnPanel(header: string[]): boolean {
  const hasRuns = hasName(header, AXIS) && hasName(header, / - /) && !hasName(header, DEVICE);
  return hasRuns && ownTable.recognises(header.map((column) => seriesOf(column).name));
}

function translate(header: string[], assume: Assume): string[] {
  const series = header.map(seriesOf);
  const isOwn = !hasName(header, WANDB_METRIC);
  const read = series.filter(({ run, metric }) => (isOwn ? run : READINGS.has(metric)));
  const hasRuns = new Set(read.map(({ run }) => run)).size > 1;
  const cards = [...new Set(read.map(({ run, index }) => `${run}${index}`))];
  const has = (wanted: string): boolean => series.some(({ metric }) => metric === wanted);
  if (has('memoryallocated') && !has('memoryallocatedbytes'))
    assume(
      'column-ignored',
      'Weights & Biases gives memory here only as a percentage of an unknown size, so it is left out. Export "GPU Memory Allocated (Bytes)".',
    );
  if (hasRuns)
    assume(
      'hosts-merged',
      'The export covers several runs. Their cards are numbered in the order of the columns.',
    );
  return series.map(({ run, name, index, metric }) => {
    const quantity = READINGS.get(metric);
    if (quantity) return `gpu${hasRuns ? cards.indexOf(`${run}${index}`) : index} ${quantity}`;
    return TIMES.find(([time]) => time.test(name))?.[1] ?? (isOwn ? name : '-');
  });
}

export const wandb: RowFormat = {
  kind: 'rows',
  recognises: (names) => hasName(names, WANDB_METRIC) || isOwnPanel(names),
  translate,
  part: {
    sign: WANDB_METRIC,
    explanation:
      'from Weights & Biases, but has no reading with a unit that gpuscope can use. Export "GPU Memory Allocated (Bytes)" or "GPU Utilization".',
  },
};
