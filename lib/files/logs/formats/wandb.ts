// The system metrics of Weights & Biases: a panel exported as CSV, or a run's events as JSON lines.
import type { Translation } from '../columns/dialects.js';
import { unixTimeMs } from '../columns/stamps.js';
import type { LogContext } from '../context.js';
import { Row, type Quantity } from '../row.js';
import { HIGHEST } from '../units.js';
import type { FormatReader, LogFormat } from './format.js';

/** `memory` is how busy the memory is. `memoryAllocated` is a share of a size that is not logged. */
const READINGS = new Map<string, [Quantity, string]>([
  ['gpu', ['utilizationPercent', 'util [%]']],
  ['memory', ['memoryBusyPercent', 'memory busy [%]']],
  ['memoryallocatedbytes', ['memoryUsedBytes', 'memory used [B]']],
  ['temp', ['temperatureCelsius', 'temperature [C]']],
  ['powerwatts', ['powerWatts', 'power [W]']],
  ['enforcedpowerlimitwatts', ['powerLimitWatts', 'power limit [W]']],
  ['smclock', ['smClockMhz', 'sm clock [MHz]']],
  ['memoryclock', ['memoryClockMhz', 'memory clock [MHz]']],
]);

/** The `process` twins repeat the card's figures, for the cards that the run uses. */
export const WANDB_METRIC = /system[./]gpu\.(?:process\.)?(\d{1,9})\.(\w+)/i;
const SHARE_ONLY: [string, string] = [
  'column-ignored',
  'Weights & Biases gives memory here only as a percentage of an unknown size, so it is left out. Export "GPU Memory Allocated (Bytes)".',
];

export function wandbColumns(header: string[]): Translation | null {
  if (!header.some((name) => WANDB_METRIC.test(name))) return null;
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
  const names = series.map(({ run, index, metric }, at) => {
    const [, reading] = READINGS.get(metric) ?? [];
    if (reading) return `gpu${hasRuns ? cards.indexOf(`${run}${index}`) : index} ${reading}`;
    if (/^(?:relative time.*|_runtime)$/i.test(header[at] ?? '')) return 'elapsed [s]';
    return /^(?:wall time|_timestamp)$/i.test(header[at] ?? '') ? 'timestamp' : '-';
  });
  const has = (wanted: string): boolean => series.some(({ metric }) => metric === wanted);
  const notes = has('memoryallocated') && !has('memoryallocatedbytes') ? [SHARE_ONLY] : [];
  if (hasRuns)
    notes.push([
      'hosts-merged',
      'The export covers several runs. Their cards are numbered in the order of the columns.',
    ]);
  return { names, notes };
}

/** Python writes NaN, which JSON.parse refuses. A number counts only with its end, so that a torn one does not. */
const ENTRY = /"([\w./]{1,80})" ?: ?"?(\d[\d.e+-]{0,30})"? ?[,}]/gi;

class EventsReader implements FormatReader {
  readonly #context: LogContext;

  constructor(context: LogContext) {
    this.#context = context;
  }

  read(text: string): boolean {
    if (!text.startsWith('{') || !text.endsWith('}')) return false;
    const context = this.#context;
    const entries = new Map([...text.matchAll(ENTRY)].map(([, key = '', value]) => [key, Number(value)]));
    const rows = new Map<number, Row>();
    for (const [key, value] of entries) {
      const [, index, metric = ''] = WANDB_METRIC.exec(key) ?? [];
      if (metric === 'memoryAllocated' && !entries.has(`${key}Bytes`)) context.warnings.once(...SHARE_ONLY);
      const [quantity] = READINGS.get(metric.toLowerCase()) ?? [];
      if (!quantity) continue;
      const row = rows.get(Number(index)) ?? new Row();
      rows.set(Number(index), row);
      context.put(row, quantity, value);
    }
    if (rows.size === 0) return context.samples.current >= 0;
    const stamp = unixTimeMs(entries.get('_timestamp') ?? entries.get('_runtime') ?? NaN);
    context.beginSample(stamp < HIGHEST.time ? stamp : NaN);
    for (const [index, row] of rows) context.samples.write(context.samples.cardAt(index), row);
    return true;
  }
}

export const wandbEvents: LogFormat = {
  recognises: (line) => line.startsWith('{') && WANDB_METRIC.test(line),
  open: (context) => new EventsReader(context),
};
