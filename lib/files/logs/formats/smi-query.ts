// What `nvidia-smi -q` prints. Its text and its XML have the same fields, under much the same names.
import type { LogContext } from '../context.js';
import { checkLimit } from '../limits.js';
import { programName } from '../samples/program-name.js';
import { Row, SLOT, type Quantity } from '../samples/row.js';
import { parseDateLine } from '../time/stamp-text.js';
import { reasonBitOf } from '../vocabulary/meaning.js';
import { labelOf, parseAmount } from '../vocabulary/values.js';
import { LOG_COMMAND } from '../warnings.js';
import type { TextFormat } from './format.js';

/** By `section/field`, in lower case and with `_` for a blank. */
const READINGS: [RegExp, Quantity][] = [
  [/^(?:fb_)?memory_usage\/used$/, 'memoryUsedBytes'],
  [/^(?:fb_)?memory_usage\/free$/, 'memoryFreeBytes'],
  [/^(?:fb_)?memory_usage\/total$/, 'memoryTotalBytes'],
  [/^utilization\/gpu(?:_util)?$/, 'utilizationPercent'],
  [/^utilization\/memory(?:_util)?$/, 'memoryBusyPercent'],
  [/^temperature\/gpu(?:_current)?(?:_temp)?$/, 'temperatureCelsius'],
  [/^(?:gpu_)?power_readings\/(?:average_|instant_|instantaneous_)?power_draw$/, 'powerWatts'],
  [/^(?:gpu_)?power_readings\/(?:current_|enforced_)?power_limit$/, 'powerLimitWatts'],
  [/^clocks\/sm(?:_clock)?$/, 'smClockMhz'],
  [/^clocks\/mem(?:ory|_clock)$/, 'memoryClockMhz'],
  [/^max_clocks\/sm(?:_clock)?$/, 'maxSmClockMhz'],
  [/^link_widths?\/current(?:_link_width)?$/, 'linkWidth'],
  [/^link_widths?\/max(?:_link_width)?$/, 'maxLinkWidth'],
];
/** Turns the fields of each card into a row, which is written when the card ends. */
export class QueryFields {
  readonly #context: LogContext;
  #row: Row | null = null;
  /** Null until the card's list begins. */
  #processes: { pid: number; name: string | null; bytes: number }[] | null = null;
  #driverVersion: string | null = null;

  constructor(context: LogContext) {
    this.#context = context;
  }

  beginCard(busId: string): void {
    this.endCard(true);
    this.#row = new Row(-1, { pciBusId: busId.slice(0, 255), driverVersion: this.#driverVersion });
  }

  field(section: string, name: string, text: string): void {
    const row = this.#row;
    if (name === 'timestamp') this.#readTime(text);
    else if (name === 'driver_version') this.#driverVersion = text.slice(0, 255);
    if (!row) return;
    if (name === 'product_name') row.labels.name ??= labelOf(text);
    else if (name === 'uuid' || name === 'gpu_uuid') row.labels.uuid ??= labelOf(text);
    else if (name === 'processes') this.#processes ??= /^(?:none)?$/i.test(text) ? [] : null;
    else if (/^process(?:es|_info)$/.test(section)) this.#readProcess(name, text);
    else if (/^clocks_(?:event|throttle)_reasons$/.test(section)) this.#readReason(row, name, text);
    else {
      const path = `${section}/${name}`;
      const [, quantity] = READINGS.find(([pattern]) => pattern.test(path)) ?? [];
      if (!quantity) return;
      // MIG instances have memory sections too, before the card's own.
      if (section.endsWith('memory_usage')) row.values[SLOT[quantity]] = NaN;
      this.#context.put(row, { [quantity]: parseAmount(text) });
    }
  }

  /** `isWhole` is false where the list of processes may have been cut. */
  endCard(isWhole: boolean): void {
    const [row, processes] = [this.#row, this.#processes];
    this.#row = this.#processes = null;
    if (!row || row.values.every(Number.isNaN)) return;
    const { samples } = this.#context;
    const card = samples.cardByIdentity([row.labels.uuid, row.labels.pciBusId].join());
    this.#context.writeDated(card, row);
    if (!processes || !isWhole) return;
    for (const { pid, name, bytes } of processes) samples.addProcess(card, pid, name, bytes);
    samples.closeProcessList(card);
  }

  #readTime(text: string): void {
    const date = parseDateLine(text);
    if (!date) return;
    this.endCard(true);
    this.#context.setDate(date);
  }

  #readReason({ values }: Row, name: string, text: string): void {
    const bit = reasonBitOf(`reasons.${name.replace(/^clocks_\w+?_reason_/, '')}`);
    if (bit && /^(?:not )?active$/i.test(text))
      values[SLOT.clockReasons] = (values[SLOT.clockReasons] || 0) | (/^not/i.test(text) ? 0 : bit);
  }

  #readProcess(name: string, text: string): void {
    const processes = (this.#processes ??= []);
    if (/^(?:pid|process_id)$/.test(name)) processes.push({ pid: Number(text), name: null, bytes: NaN });
    checkLimit('processes in one sample', processes.length, this.#context.samples.lineNumber);
    const process = processes.at(-1);
    if (!process) return;
    if (/^(?:process_)?name$/.test(name)) process.name = programName(text);
    else if (/^used_(?:gpu_)?memory$/.test(name)) process.bytes = parseAmount(text);
  }
}

const CARD = /^GPU ([\da-f]{4,8}:[\da-f]{1,2}:[\da-f]{1,2}(?:\.\d)?)$/i;

function keyOf(text: string): string {
  return text.trim().toLowerCase().replace(/\s+/g, '_');
}

export const smiQueryText: TextFormat = {
  kind: 'text',
  recognises: (lines) => lines.some((line) => CARD.test(line.trim())),
  part: {
    sign: /NVSMI LOG|^(?:FB Memory Usage|Used GPU Memory {5}|<nvidia_smi_log>)/,
    explanation: `a part of what nvidia-smi -q prints. Give the whole of it, or log with: ${LOG_COMMAND}`,
  },
  open(context) {
    const fields = new QueryFields(context);
    let section = '';
    /** Whether the last line could be the end of a list of processes. */
    let isWhole = false;
    return {
      read(text) {
        if (text.trim() === '') return true;
        const [, busId] = CARD.exec(text.trim()) ?? [];
        const colon = text.search(/\s:(?:\s|$)/);
        const name = keyOf(colon < 0 ? text : text.slice(0, colon));
        if (busId) fields.beginCard(busId);
        else if (colon >= 0) fields.field(section, name, text.slice(colon + 2).trim());
        else section = name;
        isWhole = section !== 'processes' || name === 'used_gpu_memory';
        return colon >= 0 || busId !== undefined || /^(?:[\w ]{1,50}|=+NVSMI LOG=+)$/.test(text.trim());
      },
      end: () => fields.endCard(isWhole),
    };
  },
};

export const smiQueryXml: TextFormat = {
  kind: 'text',
  recognises: (lines) => lines.some((line) => line.includes('<nvidia_smi_log>')),
  // No other file needs the parser, so it is loaded only now.
  async open(context) {
    const { XmlReader } = await import('./smi-xml-reader.js');
    return new XmlReader(new QueryFields(context));
  },
};
