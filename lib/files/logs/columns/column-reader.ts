import type { LogContext } from '../context.js';
import { deriveMemory } from '../samples/derived-memory.js';
import { isQuantity } from '../samples/row.js';
import { isUnknown, parseNumber } from '../vocabulary/values.js';
import { splitText } from './cells.js';
import type { Layout } from './column.js';
import { warnOfGrouping, type Grouping, type RowGrouper } from './grouping.js';
import { hasRowKeys, KeyedGrouper } from './keyed-grouper.js';
import { RoundRobinGrouper } from './round-robin-grouper.js';
import { RowParser } from './row-parser.js';

/** Reads the lines under one header into samples. */
export class ColumnReader {
  readonly layout: Layout;
  readonly #parser: RowParser;
  readonly grouper: RowGrouper;
  readonly #context: LogContext;
  readonly #grouping: Grouping;
  readonly #roles: Set<string>;
  #hasRead = false;

  constructor(layout: Layout, grouping: Grouping, context: LogContext) {
    this.layout = layout;
    this.#parser = new RowParser(layout, context.calendar);
    this.grouper = hasRowKeys(layout)
      ? new KeyedGrouper(layout, grouping.spanMs, context)
      : new RoundRobinGrouper(grouping, context);
    this.#context = context;
    this.#grouping = grouping;
    this.#roles = new Set(layout.columns.map(({ role }) => role));
  }

  /** False if the line is not one of this layout's rows. */
  read(bytes: Buffer, start: number, end: number): boolean {
    const parser = this.#parser;
    if (!parser.parse(bytes, start, end)) return false;
    const { samples, warnings } = this.#context;
    if (!this.#hasRead) this.#begin();
    if (parser.flawed) warnings.tally('values-unreadable', samples.lineNumber);
    samples.simulated ||= parser.simulated;
    if (this.layout.stampsOnlyFirstCard && parser.stamp >= 0) this.grouper.openBlock('date');
    for (const row of parser.rows) {
      deriveMemory(row, this.#roles, warnings);
      if (!this.grouper.add(row, parser.stamp)) return false;
    }
    return true;
  }

  /** Judges a last line that has no line end: its writer may have been killed inside the last value. */
  judgeLastLine(text: string): 'whole' | 'doubtful' | 'cut' {
    const { columns, separator, width, mark, clock } = this.layout;
    const cell = splitText(text, separator)[width - 1];
    if (cell === undefined) return 'whole';
    if (clock?.at === width - 1) return cell.length < this.#parser.stampLength - 1 ? 'cut' : 'whole';
    const column = columns.find(({ at }) => at === width - 1);
    if (!column || !isQuantity(column.role) || isUnknown(cell)) return 'whole';
    const number = parseNumber(cell, mark);
    if (!number) return 'cut';
    if (number.unit) return 'whole';
    const previous = (this.#parser.rows.at(-1)?.get(column.role) ?? NaN) / (column.unit?.scale ?? 1);
    const digits = String(Math.floor(previous));
    if (Number.isNaN(previous) || cell.length >= digits.length) return 'whole';
    if (digits.startsWith(cell) && !column.known.slice(0, -1).includes(cell)) return 'cut';
    return column.role.endsWith('Bytes') && cell !== '0' ? 'doubtful' : 'whole';
  }

  #begin(): void {
    const { warnings, samples } = this.#context;
    this.#hasRead = true;
    samples.sharing.keepsPace = this.layout.keepsPace;
    for (const [code, message] of this.layout.assumptions) warnings.once(code, message);
    warnOfGrouping(this.#grouping, this.#context);
    if (this.layout.isPrinted) this.#context.notePrinted();
  }
}
