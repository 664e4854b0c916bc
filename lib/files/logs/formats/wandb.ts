// The system metrics of Weights & Biases: a panel exported as CSV, or a run's events as JSON lines.
import type { Assume } from '../columns/column.js';
import type { LogContext } from '../context.js';
import { Row, type Quantity } from '../samples/row.js';
import { unixTimeMs } from '../time/stamp-text.js';
import { hasName } from '../vocabulary/meaning.js';
import { HIGHEST } from '../vocabulary/units.js';
import type { RowFormat, TextFormat } from './format.js';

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
const METRIC = /system[./]gpu\.(?:process\.)?(\d{1,9})\.(\w+)/i;
const SHARE_ONLY: [string, string] = [
  'column-ignored',
  'Weights & Biases gives memory here only as a percentage of an unknown size, so it is left out. Export "GPU Memory Allocated (Bytes)".',
];

function translate(header: string[], assume: Assume): string[] {
  const series = header.map((name) => {
    const [, index, metric = ''] = METRIC.exec(name) ?? [];
    return {
      run: name.slice(0, name.search(METRIC)),
      index: Number(index),
      metric: metric.toLowerCase(),
    };
  });
  const read = series.filter(({ metric }) => READINGS.has(metric));
  const hasRuns = new Set(read.map(({ run }) => run)).size > 1;
  const cards = [...new Set(read.map(({ run, index }) => `${run}${index}`))];
  const has = (wanted: string): boolean => series.some(({ metric }) => metric === wanted);
  if (has('memoryallocated') && !has('memoryallocatedbytes')) assume(...SHARE_ONLY);
  if (hasRuns)
    assume(
      'hosts-merged',
      'The export covers several runs. Their cards are numbered in the order of the columns.',
    );
  return series.map(({ run, index, metric }, at) => {
    const quantity = READINGS.get(metric);
    if (quantity) return `gpu${hasRuns ? cards.indexOf(`${run}${index}`) : index} ${quantity}`;
    if (/^(?:relative time.*|_runtime)$/i.test(header[at] ?? '')) return 'elapsed [s]';
    return /^(?:wall time|_timestamp)$/i.test(header[at] ?? '') ? 'timestamp' : '-';
  });
}

export const wandbExport: RowFormat = {
  kind: 'rows',
  recognises: (names) => hasName(names, METRIC),
  translate,
  part: {
    sign: METRIC,
    explanation:
      'from Weights & Biases, but has no reading with a unit that gpuscope can use. Export "GPU Memory Allocated (Bytes)" or "GPU Utilization".',
  },
};

/** Python writes NaN, which JSON.parse refuses. A number counts only with its end, so that a torn one does not. */
const ENTRY = /"([\w./]{1,80})" ?: ?"?(\d[\d.e+-]{0,30})"? ?[,}]/gi;

function readEvent(text: string, context: LogContext): boolean {
  if (!text.startsWith('{') || !text.endsWith('}')) return false;
  const entries = new Map([...text.matchAll(ENTRY)].map(([, key = '', value]) => [key, Number(value)]));
  const rows = new Map<number, Row>();
  for (const [key, value] of entries) {
    const [, index, metric = ''] = METRIC.exec(key) ?? [];
    if (metric === 'memoryAllocated' && !entries.has(`${key}Bytes`)) context.warnings.once(...SHARE_ONLY);
    const quantity = READINGS.get(metric.toLowerCase());
    if (!quantity) continue;
    const row = rows.get(Number(index)) ?? new Row();
    rows.set(Number(index), row);
    context.put(row, { [quantity]: value });
  }
  if (rows.size === 0) return context.samples.current >= 0;
  const stamp = unixTimeMs(entries.get('_timestamp') ?? entries.get('_runtime') ?? NaN);
  context.beginSample(stamp < HIGHEST.time ? stamp : NaN);
  for (const [index, row] of rows) context.samples.write(context.samples.cardAt(index), row);
  return true;
}

export const wandbEvents: TextFormat = {
  kind: 'text',
  recognises: (lines) => lines.some((line) => line.startsWith('{') && METRIC.test(line)),
  open: (context) => ({ read: (text) => readEvent(text, context) }),
};
