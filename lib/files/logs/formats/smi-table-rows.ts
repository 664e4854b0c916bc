// What `grep MiB` leaves of nvidia-smi's table: each card's readings, without the line that names the card.
import { inferGrouping, warnOfGrouping, type SniffedRow } from '../columns/grouping.js';
import { RoundRobinGrouper } from '../columns/round-robin-grouper.js';
import { Row } from '../samples/row.js';
import { parseDateLine } from '../time/stamp-text.js';
import type { TextFormat } from './format.js';
import { cellsOf, readingsIn, startsTable } from './smi-table.js';

/** A line of readings starts with the fan. */
const TORN_ROW = /^\| *(?:\d+ ?%|N\/A) /;

function sniff(lines: string[]): SniffedRow[] {
  let opensBlock = false;
  return lines.flatMap((line) => {
    const { memoryUsedBytes: level = NaN, memoryTotalBytes } = readingsIn(cellsOf(line)) ?? {};
    if (memoryTotalBytes === undefined) {
      opensBlock ||= parseDateLine(line) !== null;
      return [];
    }
    const row = { stamp: NaN, key: '', facts: String(memoryTotalBytes), level, opensBlock };
    opensBlock = false;
    return row;
  });
}

export const smiTableRows: TextFormat = {
  kind: 'text',
  recognises: (lines) => !lines.some(startsTable) && lines.some((line) => readingsIn(cellsOf(line))),
  open(context, preview) {
    const grouping = inferGrouping(sniff(preview), false, context.options.cards);
    const grouper = new RoundRobinGrouper(grouping, context);
    warnOfGrouping(grouping, context);
    context.calendar.preview(preview.map(parseDateLine));
    return {
      read(text) {
        const readings = readingsIn(cellsOf(text));
        if (readings) {
          const row = new Row();
          context.put(row, readings);
          return grouper.add(row, NaN);
        }
        if (TORN_ROW.test(text)) grouper.skipRow();
        const date = parseDateLine(text);
        if (!date) return false;
        context.setDate(date);
        grouper.openBlock();
        return true;
      },
      end: () => grouper.finish(),
    };
  },
};
