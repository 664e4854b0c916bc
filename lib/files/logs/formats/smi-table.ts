import { PIDS_HIDDEN } from '../../../model/note.js';
import { GIB } from '../../../model/units.js';
import type { LogContext } from '../context.js';
import type { CardSeries } from '../samples/card-series.js';
import { Machines } from '../samples/machines.js';
import { programName } from '../samples/program-name.js';
import { Row, SLOT, type Readings } from '../samples/row.js';
import { HIGHEST } from '../vocabulary/units.js';
import { labelOf, parseAmount } from '../vocabulary/values.js';
import type { TextFormat, TextReader } from './format.js';

const BANNER = /^\| ?NVIDIA-SMI /i;
const BORDER = /^[+|][-=+|]{8,}$/;
const CARD = /^(\d{1,9})\.? +(.+?)(?: +(?:On|Off|TCC|WDDM|MCDM|N\/A|ERR!))?$/i;
const BUS_ID = /^[\da-f]{4,8}:[\da-f]{2}:[\da-f]{2}\.\d/i;
const CARD_HEADING = /^\| +\d+ [^|]+\| *[\da-f]{4,8}:[\da-f]{2}:[\da-f]{2}\.\d/i;
const MEMORY = /(\d+ ?[MG]i?B) \/ (\d+ ?[MG]i?B)/i;
const FAN_AND_TEMPERATURE = /^(?:\d+ ?%|N\/A|ERR!) (?:(\d+) ?C|N\/A|ERR!)(?: |$)/i;
const POWER = /(?:(\d+) ?W|N\/A|ERR!) \/ (?:(\d+) ?W|N\/A|ERR!)/i;
const PROCESS =
  /^(\d{1,9})\.? (?:(?:\d+|N\/A) (?:\d+|N\/A) )?(\d{1,9}) (?:[CGMO](?:\+[CGMO]){0,2} )?(.*?) ?(?:(\d+ ?[MG]i?B)|N\/A)$/i;
const LONGEST_LINE = 400;
const MOST_UNLISTED_BYTES = GIB;

/** A job script may print the table before the job and after it. More than that, and the tables are the log. */
const MOST_STRAY_TABLES = 2;

/** Whether a line is the banner or a card's first line, from either of which the table can be read. */
export function startsTable(text: string): boolean {
  return text.length <= LONGEST_LINE && (BANNER.test(text) || CARD_HEADING.test(text));
}

export function countTables(lines: string[]): number {
  return lines.filter((line) => BANNER.test(line)).length;
}

/** The cells between a line's bars; none if it is no line of the table. */
export function cellsOf(line: string): string[] {
  if (!line.startsWith('|') || !line.endsWith('|') || line.length > LONGEST_LINE) return [];
  return line
    .slice(1, -1)
    .split('|')
    .map((cell) => cell.replace(/\s+/g, ' ').trim());
}

/** What a card's second line says. Null for any other line. */
export function readingsIn([left = '', middle = '', right]: string[]): Readings | null {
  const fan = FAN_AND_TEMPERATURE.exec(left);
  if (!fan || right === undefined) return null;
  const [, used, total] = MEMORY.exec(middle) ?? [];
  const [, power, limit] = POWER.exec(left) ?? [];
  return {
    memoryUsedBytes: parseAmount(used),
    memoryTotalBytes: parseAmount(total),
    powerWatts: Number(power),
    powerLimitWatts: Number(limit),
    temperatureCelsius: Number(fan[1]),
    utilizationPercent: Number(/^(\d+) ?%/.exec(right)?.[1]),
  };
}

interface ShownCard {
  card: CardSeries;
  /** The memory of each MIG instance, where the card does not show its own. */
  instances: Map<number, number> | null;
  /** Whether it holds more memory than the driver alone would. */
  isInUse: boolean;
  /** False where the driver cannot list its processes. */
  isListed: boolean;
}

/** Reads the table that `nvidia-smi` prints by default, in the layouts of drivers since 2012. */
class SmiTableReader implements TextReader {
  readonly among = 'rows';
  readonly #context: LogContext;
  readonly #machines: Machines;
  /** This sample's cards, by the index that the table gives them. */
  readonly #cards = new Map<number, ShownCard>();
  #section: 'outside' | 'cards' | 'mig' | 'processes' = 'outside';
  #driverVersion: string | null = null;
  /** A card whose first line has been read. */
  #heading: Row | null = null;
  /** The sample of the table being read; null between tables. */
  #sample: number | null = null;
  /** Whether every line of the process section has been understood so far; null before its first row. */
  #listWhole: boolean | null = null;

  constructor(context: LogContext) {
    this.#context = context;
    this.#machines = new Machines(context);
  }

  read(text: string): boolean {
    const line = text.trim();
    if (BORDER.test(line)) {
      if (this.#section === 'processes' && line.startsWith('+') && this.#listWhole !== null)
        this.#closeLists();
      return true;
    }
    const cells = cellsOf(line);
    const [first] = cells;
    if (first === undefined) {
      if (this.#section === 'processes' && /MiB|^\|/.test(line)) this.#listWhole = false;
      return false;
    }
    if (BANNER.test(line)) {
      this.#driverVersion = /(?:Driver|KMD) Version: ([\d.]+)/i.exec(cells.join(' '))?.[1] ?? null;
      this.#enter('cards');
      this.#sample = null;
    } else if (/^(Compute )?Processes:/i.test(first)) this.#enter('processes');
    else if (/^MIG devices:/i.test(first)) this.#enter('mig');
    else if (cells.length === 1)
      return this.#section !== 'processes' ? !/\d/.test(first) : this.#readProcess(first);
    else if (this.#section === 'mig' && !BUS_ID.test(cells[1] ?? '')) this.#readInstance(cells);
    else return this.#readCard(cells) || (this.#listWhole = false);
    return true;
  }

  #enter(section: 'outside' | 'cards' | 'mig' | 'processes'): void {
    this.#section = section;
    this.#heading = null;
    this.#listWhole = null;
  }

  #readCard(cells: string[]): boolean {
    const [left = '', middle = ''] = cells;
    const readings = readingsIn(cells);
    if (readings) return this.#writeCard(readings);
    const [, index, name = ''] = (!FAN_AND_TEMPERATURE.test(left) && CARD.exec(left)) || [];
    if (index === undefined) return !/\d/.test(left + middle);
    this.#enter('cards');
    const pciBusId = BUS_ID.exec(middle)?.[0] ?? null;
    this.#heading = new Row(Number(index), {
      name: labelOf(name),
      pciBusId,
      driverVersion: this.#driverVersion,
    });
    return true;
  }

  #writeCard(readings: Readings): boolean {
    const row = this.#heading;
    this.#heading = null;
    if (!row) return false;
    this.#context.put(row, readings);
    const card = this.#machines.cardOf(row);
    if (!card) return false;
    if (!this.#isInSample || this.#context.hasDate || this.#cards.has(row.index)) this.#beginSample();
    this.#context.samples.write(card, row);
    const usedBytes = row.get('memoryUsedBytes');
    const instances = Number.isNaN(usedBytes) ? new Map<number, number>() : null;
    this.#cards.set(row.index, { card, instances, isInUse: usedBytes > MOST_UNLISTED_BYTES, isListed: true });
    return true;
  }

  /** Inside a container, MIG shows memory only for each instance. The card's is then taken as their sum. */
  #readInstance([left = '', middle = '']: string[]): void {
    const { samples, warnings } = this.#context;
    const [, index, instance] = /^(\d{1,3}) (\d{1,3}) \d+ \d+$/.exec(left) ?? [];
    const usedBytes = parseAmount(MEMORY.exec(middle)?.[1]);
    const { card, instances } = this.#cards.get(Number(index)) ?? {};
    if (!card || !instances || !(usedBytes <= HIGHEST.bytes) || !this.#isInSample) return;
    // The compute instances of one GPU instance share its memory.
    instances.set(Number(instance), usedBytes);
    const sum = [...instances.values()].reduce((total, bytes) => total + bytes);
    samples.set(card, SLOT.memoryUsedBytes, sum);
    warnings.once(
      'memory-derived',
      "The table hides a card's memory, so it is taken as the sum of the MIG instances shown.",
    );
  }

  get #isInSample(): boolean {
    return this.#sample === this.#context.samples.current;
  }

  #beginSample(): void {
    this.#context.beginSample(NaN);
    this.#sample = this.#context.samples.current;
    this.#cards.clear();
  }

  #readProcess(text: string): boolean {
    const [, index, pid, command = '', size] =
      PROCESS.exec(text) ?? /^(\d+)\.? (?:ERROR: )?Not Supported/i.exec(text) ?? [];
    if (index !== undefined) {
      const shown = this.#isInSample ? this.#cards.get(Number(index)) : undefined;
      if (!shown) return (this.#listWhole = false);
      if (pid === undefined) shown.isListed = false;
      else this.#context.samples.addProcess(shown.card, Number(pid), programName(command), parseAmount(size));
    } else if (/\d/.test(text)) return (this.#listWhole = false);
    else if (!/^No running/i.test(text)) return true;
    this.#listWhole ??= true;
    return true;
  }

  /** Only a section that was read to its closing border gives whole lists. */
  #closeLists(): void {
    const { samples } = this.#context;
    if (this.#listWhole && this.#isInSample) {
      for (const { card, isInUse, isListed } of this.#cards.values()) {
        if (!isListed) continue;
        samples.closeProcessList(card);
        if (card.processes.size > 0 || !isInUse) continue;
        this.#context.warnings.once(
          PIDS_HIDDEN,
          'Memory is in use, but the table lists no process, as happens inside a container.',
        );
      }
    }
    this.#enter('outside');
    this.#sample = null;
  }
}

export const smiTable = {
  kind: 'text',
  recognises(lines) {
    const tables = countTables(lines);
    return tables === 0 ? lines.some(startsTable) : tables > MOST_STRAY_TABLES;
  },
  open: (context) => new SmiTableReader(context),
  part: {
    sign: /\dMiB \/ +\d+MiB|^\|.*(?:\dMiB|NVIDIA-SMI|Processes:|Bus-Id|GPU-Util|\d\d:\w\w\.\d)/,
    explanation:
      "a part of nvidia-smi's table, but no card's readings are whole. Paste the whole table, from its first border to its last.",
  },
} satisfies TextFormat;
