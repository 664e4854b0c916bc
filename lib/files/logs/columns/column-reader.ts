import type { LogContext } from '../context.js';
import { SLOT } from '../samples/row.js';
import { hasRole, type Layout } from './column.js';
import type { Grouping, RowGrouper } from './grouping.js';
import { hasRowKeys, KeyedGrouper } from './keyed-grouper.js';
import { RoundRobinGrouper } from './round-robin-grouper.js';
import { RowParser } from './row-parser.js';

/** Reads the lines under one header into samples. */
export class ColumnReader {
  readonly layout: Layout;
  readonly parser: RowParser;
  readonly grouper: RowGrouper;
  readonly #context: LogContext;
  readonly #grouping: Grouping;
  readonly #derivesUsed: boolean;
  readonly #derivesFree: boolean;
  #hasRead = false;

  constructor(layout: Layout, grouping: Grouping, context: LogContext) {
    const { columns } = layout;
    this.layout = layout;
    this.parser = new RowParser(layout, context.calendar);
    this.grouper = hasRowKeys(layout)
      ? new KeyedGrouper(layout, grouping.spanMs, context)
      : new RoundRobinGrouper(grouping, context);
    this.#context = context;
    this.#grouping = grouping;
    const hasTotal = hasRole(columns, 'memoryTotalBytes');
    const hasFree = hasRole(columns, 'memoryFreeBytes');
    this.#derivesUsed = hasTotal && hasFree && !hasRole(columns, 'memoryUsedBytes');
    this.#derivesFree = hasTotal && !hasFree && hasRole(columns, 'memoryReservedBytes');
  }

  /** False if the line is not one of this layout's rows. */
  read(bytes: Buffer, start: number, end: number): boolean {
    const { parser } = this;
    if (!parser.parse(bytes, start, end)) return false;
    const { samples, warnings } = this.#context;
    if (!this.#hasRead) this.#warnOfAssumptions();
    if (parser.flawed) warnings.tally('values-unreadable', samples.lineNumber);
    samples.simulated ||= parser.simulated;
    for (const row of parser.rows) {
      if (this.#derivesUsed || this.#derivesFree) this.#derive(row.values);
      if (!this.grouper.add(row, parser.stamp)) return false;
    }
    return true;
  }

  #warnOfAssumptions(): void {
    const { warnings, samples } = this.#context;
    const { cards, basis } = this.#grouping;
    this.#hasRead = true;
    for (const [code, message] of this.layout.assumptions) warnings.once(code, message);
    if (basis && !(cards === 1 && samples.cards.length === 1)) {
      const reading = cards === 1 ? 'one card' : `${cards} cards in turn`;
      warnings.once(
        'cards-assumed',
        `The rows do not name their card. Judging by ${basis}, they are read as ${reading}. Give the number of cards with --cards.`,
      );
    }
    if (this.#derivesUsed) {
      warnings.once(
        'memory-derived',
        'The log has no column for used memory, so it is taken as the total less what is free.',
      );
    }
  }

  #derive(values: Float64Array): void {
    const total = values[SLOT.memoryTotalBytes] ?? NaN;
    const reserved = values[SLOT.memoryReservedBytes] ?? NaN;
    if (this.#derivesUsed) {
      values[SLOT.memoryUsedBytes] = Math.max(
        0,
        total - (reserved || 0) - (values[SLOT.memoryFreeBytes] ?? NaN),
      );
    } else {
      values[SLOT.memoryFreeBytes] = Math.max(0, total - reserved - (values[SLOT.memoryUsedBytes] ?? NaN));
    }
  }
}
