import type { Style } from './style.js';
import { type Column, fillColumns, type FilledColumn, table } from './table.js';
import { splitSentences, wrap } from './wrap.js';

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

/** Without `footnotes`, the caption keeps only what says that rows were left out. Empty for a table with nothing to show. */
export function sectionLines(
  { title, columns, caption }: Section,
  style: Style,
  footnotes: boolean,
): string[] {
  if (columns.length === 0) return [];
  const below = footnotes
    ? caption
    : splitSentences(caption).findLast((each) => each.endsWith('JSON report.'));
  return [
    style.paint.bold(title),
    ...table(columns, style, '  '),
    ...(below ? wrap(below, style.width, '  ').map(style.paint.dim) : []),
  ];
}
