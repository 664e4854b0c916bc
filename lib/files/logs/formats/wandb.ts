// The system metrics of Weights & Biases: a panel exported as CSV, or a run's events as JSON.
import type { Assume } from '../columns/column.js';
import type { LogContext } from '../context.js';
import { checkLimit } from '../limits.js';
import { Row, type Quantity } from '../samples/row.js';
import { unixTimeMs } from '../time/stamp-text.js';
import { hasName } from '../vocabulary/meaning.js';
import { HIGHEST } from '../vocabulary/units.js';
import type { RowFormat, TextFormat, TextReader } from './format.js';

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

/** A brace, or a key with a number. Python writes NaN, which JSON.parse refuses. */
const TOKEN = /[{}]|"([\w./]{1,80})" ?: ?"?(\d[\d.e+-]{0,30})(?="? ?(?:[,}]|$))/gi;
const EVENT_LINE = /^(?:[[{].*)?"system[./]gpu\.[\w.]{1,80}" ?:/;

/** Reads events as JSON lines or as an array. An event counts once it has closed, so that a torn one does not. */
class EventsReader implements TextReader {
  readonly #context: LogContext;
  readonly #entries = new Map<string, number>();
  #depth = 0;

  constructor(context: LogContext) {
    this.#context = context;
  }

  read(text: string): boolean {
    if (text.startsWith('{')) this.#depth = 0;
    for (const [token, key, value] of text.matchAll(TOKEN)) {
      if (key) this.#entries.set(key, Number(value));
      else if (token === '{' && this.#depth++ === 0) this.#entries.clear();
      else if (token === '}' && --this.#depth === 0) this.#writeEvent();
      checkLimit('columns', this.#entries.size, this.#context.samples.lineNumber);
    }
    const isTorn = text.startsWith('{"') && this.#depth > 0;
    return /^\s*[[\]{}"]/.test(text) && !isTorn;
  }

  #writeEvent(): void {
    const [context, entries] = [this.#context, this.#entries];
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
    if (rows.size === 0) return;
    const stamp = unixTimeMs(entries.get('_timestamp') ?? entries.get('_runtime') ?? NaN);
    context.beginSample(stamp < HIGHEST.time ? stamp : NaN);
    for (const [index, row] of rows) context.samples.write(context.samples.cardAt(index), row);
  }
}

export const wandbEvents: TextFormat = {
  kind: 'text',
  recognises: (lines) => lines.some((line) => EVENT_LINE.test(line.trimStart())),
  open: (context) => new EventsReader(context),
};
