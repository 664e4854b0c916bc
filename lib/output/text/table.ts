import { printable } from '../../model/printable.js';
import type { Paint, Style } from './style.js';
import { type Alignment, displayWidth, fit } from './width.js';
import { wrap } from './wrap.js';

export interface Column<Row> {
  title: string;
  /** Null is unknown, and shows as a dash. A column that is unknown throughout is left out. */
  cell: (row: Row) => string | null;
  /** Default right, for figures. Left-aligned columns hold names, and are cut when room is short. */
  align?: Alignment;
  paint?: (row: Row) => Paint | undefined;
}

export const UNKNOWN = '-';
export const GAP = '  ';
const LEAST_NAME_WIDTH = 12;

interface FilledColumn<Row> extends Column<Row> {
  cells: string[];
  width: number;
}

/** The columns that have a known value, with their cells. */
export function fillColumns<Row>(columns: readonly Column<Row>[], rows: readonly Row[]): FilledColumn<Row>[] {
  return columns.flatMap((column) => {
    const values = rows.map((row) => column.cell(row));
    if (values.every((value) => value === null)) return [];
    const cells = values.map((value) => printable(value ?? UNKNOWN));
    const title = printable(column.title);
    const width = cells.reduce((most, cell) => Math.max(most, displayWidth(cell)), displayWidth(title));
    return [{ ...column, title, cells, width }];
  });
}

/** The width of a table with these columns. */
export function widthOf(columns: readonly { width: number }[]): number {
  return columns.reduce((sum, column) => sum + column.width + GAP.length, -GAP.length);
}

/** Takes `excess` columns of width from the widest names. Changes nothing if they cannot spare it. */
function shrinkNames<Row>(columns: FilledColumn<Row>[], excess: number): boolean {
  const names = columns.filter((column) => column.align === 'left' && column.width > LEAST_NAME_WIDTH);
  if (names.reduce((spare, column) => spare + column.width - LEAST_NAME_WIDTH, 0) < excess) return false;
  for (let left = excess; left > 0; left--) {
    names.reduce((widest, column) => (column.width > widest.width ? column : widest)).width--;
  }
  return true;
}

/**
 * Lays rows out under their titles, made printable, within the style's width. Names are cut first. Figures
 * are never cut: when they do not fit, each row becomes a paragraph.
 */
export function table<Row>(
  columns: readonly Column<Row>[],
  rows: readonly Row[],
  { width, paint }: Style,
  indent = '',
): string[] {
  const filled = fillColumns(columns, rows);
  if (filled.length === 0) return [];
  if (!shrinkNames(filled, widthOf(filled) - (width - indent.length))) {
    return rows.flatMap((_, at) => {
      const pairs = filled.map(({ title, cells }) => `${title} ${cells[at] ?? ''}`.trim());
      return wrap(pairs.join(', '), width, `${indent}- `);
    });
  }
  const heading = filled.map((column) => fit(column.title, column.width, column.align ?? 'right'));
  const body = rows.map((row, at) =>
    filled.map((column) => {
      const text = fit(column.cells[at] ?? '', column.width, column.align ?? 'right');
      return column.paint?.(row)?.(text) ?? text;
    }),
  );
  return [
    indent + paint.dim(heading.join(GAP).trimEnd()),
    ...body.map((cells) => (indent + cells.join(GAP)).trimEnd()),
  ].filter((line) => line.trim() !== '');
}
