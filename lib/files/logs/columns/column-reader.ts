import type { LogContext } from '../context.js';
import { deriveMemory } from '../samples/derived-memory.js';
import type { Layout } from './column.js';
import type { Grouping, RowGrouper } from './grouping.js';
import { rowKeyOf, KeyedGrouper } from './keyed-grouper.js';
import { RoundRobinGrouper } from './round-robin-grouper.js';
import { RowParser } from './row-parser.js';

/** Reads the lines under one header into samples. */
export class ColumnReader {
  readonly layout: Layout;
  readonly parser: RowParser;
  readonly grouper: RowGrouper;
  readonly #context: LogContext;
  readonly #grouping: Grouping;
  readonly #roles: Set<string>;
  #hasRead = false;

  constructor(layout: Layout, grouping: Grouping, context: LogContext) {
    this.layout = layout;
    this.parser = new RowParser(layout, context.calendar);
    this.grouper = rowKeyOf(layout)
      ? new KeyedGrouper(layout, grouping.spanMs, context)
      : new RoundRobinGrouper(grouping, context);
    this.#context = context;
    this.#grouping = grouping;
    this.#roles = new Set(layout.columns.map(({ role }) => role));
  }

  /** False if the line is not one of this layout's rows. */
  read(bytes: Buffer, start: number, end: number): boolean {
    const { parser } = this;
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

  #begin(): void {
    const { warnings, samples } = this.#context;
    this.#hasRead = true;
    samples.sharing.keepsPace = this.layout.keepsPace;
    for (const [code, message] of this.layout.assumptions) warnings.once(code, message);
    const { cards, basis } = this.#grouping;
    if (basis && (cards > 1 || samples.cards.length !== 1))
      warnings.once(
        'cards-assumed',
        `The rows do not name their card. Judging by ${basis}, they are read as ${cards === 1 ? 'one card' : `${cards} cards in turn`}. Give the number of cards with --cards.`,
      );
    if (this.layout.isPrinted) this.#context.notePrinted();
  }
}
