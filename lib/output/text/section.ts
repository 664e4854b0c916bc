import { type Column, fillColumns, type FilledColumn } from './table.js';

/** A table of a report. */
export interface Section {
  title: string;
  columns: FilledColumn[];
  /** How to read the figures, and what was left out. */
  caption: string;
}

export function section<Row>(
  title: string,
  columns: Column<Row>[],
  rows: Row[],
  ...caption: string[]
): Section {
  return { title, columns: fillColumns(columns, rows), caption: caption.filter(Boolean).join(' ') };
}

export function omitted(count: number): string {
  return count > 0 ? `${count} more are in the JSON report.` : '';
}
