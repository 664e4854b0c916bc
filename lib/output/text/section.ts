import type { Style } from './style.js';
import { type Column, fillColumns, type FilledColumn, table } from './table.js';
import { wrap } from './wrap.js';

/** A table of a report. */
export interface Section {
  title: string;
  columns: FilledColumn[];
  /** How to read the figures, and what was left out. */
  caption: string;
  /** Only what was left out. */
  remainder: string;
}

export function section<Row>(
  title: string,
  columns: Column<Row>[],
  rows: Row[],
  footnotes: string[],
  remainder = '',
): Section {
  const caption = [...footnotes, remainder].filter(Boolean).join(' ');
  return { title, columns: fillColumns(columns, rows), caption, remainder };
}

export function omitted(count: number): string {
  return count > 0 ? `${count} more are in the JSON report.` : '';
}

/** Without `footnotes`, the caption keeps only what says that rows were left out. Empty for a table with nothing to show. */
export function sectionLines(
  { title, columns, caption, remainder }: Section,
  style: Style,
  footnotes: boolean,
): string[] {
  if (columns.length === 0) return [];
  const below = footnotes ? caption : remainder;
  return [
    style.paint.bold(title),
    ...table(columns, style, '  '),
    ...(below ? wrap(below, style.width, '  ').map(style.paint.dim) : []),
  ];
}
