import { PIDS_HIDDEN } from '../../model/note.js';
import { GIB } from '../../model/units.js';
import type { CardSeries } from './card-series.js';
import type { LogContext } from './context.js';
import { Machines } from './machines.js';
import { programName } from './program-name.js';
import { LABEL, Row, SLOT } from './row.js';
import { HIGHEST, unitNamed } from './units.js';

export const BANNER = /^\| ?NVIDIA-SMI /i;
const BORDER = /^[+|][-=+|]{8,}$/;
const CARD = /^(\d{1,9})\.? +(.+?)(?: +(?:On|Off|TCC|WDDM|MCDM|N\/A|ERR!))?$/i;
const BUS_ID = /^[\da-f]{4,8}:[\da-f]{2}:[\da-f]{2}\.\d/i;
const CARD_HEADING = /^\| +\d+ [^|]+\| *[\da-f]{4,8}:[\da-f]{2}:[\da-f]{2}\.\d/i;
const MEMORY = /(\d+) ?([MG]i?B) \/ (\d+) ?([MG]i?B)/i;
const FAN_AND_TEMPERATURE = /^(?:\d+ ?%|N\/A|ERR!) (?:(\d+) ?C|N\/A|ERR!)(?: |$)/i;
const POWER = /(?:(\d+) ?W|N\/A|ERR!) \/ (?:(\d+) ?W|N\/A|ERR!)/i;
const PROCESS =
  /^(\d{1,9})\.? (?:(?:\d+|N\/A) (?:\d+|N\/A) )?(\d{1,9}) (?:[CGMO](?:\+[CGMO]){0,2} )?(.*?) ?(?:(\d+) ?([MG]i?B)|N\/A)$/i;
const LONGEST_LINE = 400;
const MOST_UNLISTED_BYTES = GIB;

function sizeBytes(amount: string | undefined, unit = ''): number {
  return Number(amount) * (unitNamed(unit)?.scale ?? NaN);
}

/** Whether a line shows that this is nvidia-smi's default table, or what `grep MiB` leaves of it. */
export function startsTable(text: string): boolean {
  if (!text.startsWith('|') || text.length > LONGEST_LINE) return false;
  return BANNER.test(text) || CARD_HEADING.test(text) || MEMORY.test(text.replace(/\s+/g, ' '));
}

/** Reads the table that `nvidia-smi` prints by default, in the layouts of drivers since 2012. */
export class SmiTableReader {
  readonly #context: LogContext;
  readonly #machines: Machines;
  /** This sample's cards, by the index that the table gives them. */
  readonly #cards = new Map<number, CardSeries>();
  #section: 'outside' | 'cards' | 'mig' | 'processes' = 'outside';
  #driverVersion: string | null = null;
  /** A card whose first line has been read. */
  #heading: Row | null = null;
  #hasHeadings = false;
  #startsSample = true;
  #sample = -2;
  #position = 0;
  #dated = false;
  /** Whether every line of the process section has been understood so far; null before its first row. */
  #listWhole: boolean | null = null;
  readonly #unlisted = new Set<number>();
  /** The memory of each MIG instance, for this sample's cards that do not show their own. */
  readonly #unsized = new Map<number, Map<number, number>>();
  /** This sample's cards that hold more memory than the driver alone would. */
  readonly #inUse = new Set<CardSeries>();

  constructor(context: LogContext) {
    this.#context = context;
    this.#machines = new Machines(context.samples, context.warnings);
  }

  /** Looks at the first lines, since a log that `tail` has cut may start below a banner, or below a card's name. */
  preview(lines: string[]): void {
    const isWhole = lines.slice(0, 4).some((line) => BORDER.test(line));
    this.#hasHeadings ||= isWhole && lines.some((line) => CARD_HEADING.test(line));
  }

  /** False if the line is no part of a table. */
  read(line: string): boolean {
    if (BORDER.test(line)) {
      if (this.#section === 'processes' && line.startsWith('+') && this.#listWhole !== null)
        this.#closeLists();
      return true;
    }
    if (this.#section === 'outside' && !startsTable(line) && !this.#hasHeadings) return false;
    if (!line.startsWith('|') || !line.endsWith('|') || line.length > LONGEST_LINE) {
      if (this.#section === 'processes' && /MiB|^\|/.test(line)) this.#listWhole = false;
      return false;
    }
    const cells = line
      .slice(1, -1)
      .split('|')
      .map((cell) => cell.replace(/\s+/g, ' ').trim());
    const [first = ''] = cells;
    if (BANNER.test(line)) {
      this.#driverVersion = /(?:Driver|KMD) Version: ([\d.]+)/i.exec(cells.join(' '))?.[1] ?? null;
      this.#enter('cards');
      this.#startsSample = true;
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
    this.#unlisted.clear();
  }

  #readCard([left = '', middle = '', right = '']: string[]): boolean {
    const busId = BUS_ID.exec(middle)?.[0];
    const fan = FAN_AND_TEMPERATURE.exec(left);
    const [, index, name = null] = (!fan && CARD.exec(left)) || [];
    if (index !== undefined) {
      this.#enter('cards');
      this.#hasHeadings = true;
      const row = (this.#heading = Object.assign(new Row(), { index: Number(index) }));
      row.labels[LABEL.name] = name === 'ERR!' ? null : name;
      row.labels[LABEL.pciBusId] = busId ?? null;
      row.labels[LABEL.driverVersion] = this.#driverVersion;
      return true;
    }
    if (!fan) return !/\d/.test(left + middle);
    const row = this.#heading ?? (this.#hasHeadings ? null : new Row());
    this.#heading = null;
    if (!row) return false;
    const [, used, usedUnit, total, totalUnit] = MEMORY.exec(middle) ?? [];
    const [, power, limit] = POWER.exec(left) ?? [];
    const readings = [
      ['memoryUsedBytes', sizeBytes(used, usedUnit)],
      ['memoryTotalBytes', sizeBytes(total, totalUnit)],
      ['powerWatts', Number(power)],
      ['powerLimitWatts', Number(limit)],
      ['temperatureCelsius', Number(fan[1])],
      ['utilizationPercent', Number(/^(\d+) ?%/.exec(right)?.[1])],
    ] as const;
    for (const [quantity, value] of readings) this.#context.put(row, quantity, value);
    const card = this.#cardFor(row);
    const shownIndex = row.index < 0 ? card.info.index : row.index;
    this.#context.samples.write(card, row);
    this.#cards.set(shownIndex, card);
    if (used === undefined) this.#unsized.set(shownIndex, new Map());
    if (sizeBytes(used, usedUnit) > MOST_UNLISTED_BYTES) this.#inUse.add(card);
    return true;
  }

  /** Inside a container, MIG shows memory only for each instance. The card's is then taken as their sum. */
  #readInstance([left = '', middle = '']: string[]): void {
    const { samples, warnings } = this.#context;
    const [, index, instance] = /^(\d{1,3}) (\d{1,3}) \d+ \d+$/.exec(left) ?? [];
    const [, used, usedUnit] = MEMORY.exec(middle) ?? [];
    const instances = this.#unsized.get(Number(index));
    const usedBytes = sizeBytes(used, usedUnit);
    const card = this.#cards.get(Number(index));
    if (!card || !instances || !(usedBytes <= HIGHEST.bytes) || this.#sample !== samples.current) return;
    // The compute instances of one GPU instance share its memory.
    instances.set(Number(instance), usedBytes);
    const sum = [...instances.values()].reduce((total, bytes) => total + bytes);
    samples.set(card, SLOT.memoryUsedBytes, sum);
    warnings.once(
      'memory-derived',
      "The table hides a card's memory, so it is taken as the sum of the MIG instances shown.",
    );
  }

  #cardFor(row: Row): CardSeries {
    const { index } = row;
    const context = this.#context;
    const { samples, options, warnings } = context;
    if (index < 0 && options.cards === undefined) {
      const reading = context.hasDate || this.#dated ? 'one card each, from each date on' : 'one card';
      warnings.once(
        'cards-assumed',
        `The table's rows do not name their card, and are read as ${reading}. Give the number of cards with --cards.`,
      );
    }
    const turns = options.cards ?? (this.#dated ? Infinity : 1);
    const comesAgain = index < 0 ? this.#position >= turns : this.#cards.has(index);
    if (this.#startsSample || context.hasDate || comesAgain || this.#sample !== samples.current) {
      this.#dated = context.hasDate;
      context.beginSample(NaN);
      this.#sample = samples.current;
      this.#startsSample = false;
      this.#position = 0;
      this.#cards.clear();
      this.#unsized.clear();
      this.#inUse.clear();
    }
    return index < 0 ? samples.cardAt(this.#position++) : this.#machines.cardOf(row);
  }

  #readProcess(text: string): boolean {
    const { samples } = this.#context;
    const [, index, pid, command = '', amount, unit] = PROCESS.exec(text) ?? [];
    const unlisted = /^(\d+)\.? (?:ERROR: )?Not Supported/i.exec(text);
    if (unlisted) this.#unlisted.add(Number(unlisted[1]));
    else if (pid !== undefined) {
      if (this.#startsSample || this.#sample !== samples.current) return false;
      const card = this.#cards.get(Number(index));
      if (!card) return (this.#listWhole = false);
      const row = new Row();
      row.values[SLOT.pid] = Number(pid);
      row.values[SLOT.processMemoryBytes] = sizeBytes(amount, unit);
      row.labels[LABEL.processName] = programName(command);
      samples.addProcess(card, row);
    } else if (/\d/.test(text)) return (this.#listWhole = false);
    else if (!/^No running/i.test(text)) return true;
    this.#listWhole ??= true;
    return true;
  }

  /** Only a section that was read to its closing border gives whole lists. */
  #closeLists(): void {
    const { samples } = this.#context;
    if (this.#listWhole && !this.#startsSample && this.#sample === samples.current) {
      for (const [index, card] of this.#cards) {
        if (this.#unlisted.has(index)) continue;
        samples.closeProcessList(card);
        if (card.processes.size > 0 || !this.#inUse.has(card)) continue;
        this.#context.warnings.once(
          PIDS_HIDDEN,
          'Memory is in use, but the table lists no process, as happens inside a container.',
        );
      }
    }
    this.#enter('outside');
    this.#startsSample = true;
  }
}
