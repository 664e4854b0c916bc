// What `grep MiB` leaves of nvidia-smi's table: each card's readings, without the line that names the card.
import type { RecordFormat } from './format.js';
import { cellsOf, readingsIn, startsTable } from './smi-table.js';

/** A line of readings starts with the fan. */
const TORN_ROW = /^\| *(?:\d+ ?%|N\/A) /;

export const smiTableRows: RecordFormat = {
  kind: 'records',
  rewriter(preview) {
    if (preview.some(startsTable) || !preview.some((line) => readingsIn(cellsOf(line)))) return null;
    let rows = 0;
    return (text) => {
      const readings = readingsIn(cellsOf(text));
      // A row that is too short keeps its card's turn.
      if (!readings) return [TORN_ROW.test(text) ? '0' : text];
      const row = Object.values(readings).join('\t');
      return rows++ === 0 ? [Object.keys(readings).join('\t'), row] : [row];
    };
  },
};
