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

/** A column in words, made printable, for the terminal and the page alike. */
export interface FilledColumn {
  title: string;
  align: Alignment;
  cells: string[];
  paints: (Paint | undefined)[];
  width: number;
}

/** The columns that have a known value, with their cells. */
export function fillColumns<Row>(columns: readonly Column<Row>[], rows: readonly Row[]): FilledColumn[] {
  return columns.flatMap((column) => {
    const values = rows.map((row) => column.cell(row));
    if (values.every((value) => value === null)) return [];
    const cells = values.map((value) => printable(value ?? UNKNOWN));
    const title = printable(column.title);
    const width = cells.reduce((most, cell) => Math.max(most, displayWidth(cell)), displayWidth(title));
    return {
      title,
      align: column.align ?? 'right',
      cells,
      paints: rows.map((row) => column.paint?.(row)),
      width,
    };
  });
}

/** The width of a table with these columns. */
export function widthOf(columns: readonly { width: number }[]): number {
  return columns.reduce((sum, column) => sum + column.width + GAP.length, -GAP.length);
}

/** Takes `excess` columns of width from the widest names. Changes nothing if they cannot spare it. */
function shrinkNames(columns: FilledColumn[], excess: number): boolean {
  const names = columns.filter((column) => column.align === 'left' && column.width > LEAST_NAME_WIDTH);
  if (names.reduce((spare, column) => spare + column.width - LEAST_NAME_WIDTH, 0) < excess) return false;
  for (let left = excess; left > 0; left--) {
    names.reduce((widest, column) => (column.width > widest.width ? column : widest)).width--;
  }
  return true;
}

/**
 * Lays rows out under their titles, within the style's width. Names are cut first. Figures
 * are never cut: when they do not fit, each row becomes a paragraph.
 */
export function table(columns: FilledColumn[], { width, paint }: Style, indent = ''): string[] {
  const rows = [...(columns[0]?.cells.keys() ?? [])];
  if (!shrinkNames(columns, widthOf(columns) - (width - indent.length))) {
    return rows.flatMap((at) => {
      const pairs = columns.map(({ title, cells }) => `${title} ${cells[at] ?? ''}`.trim());
      return wrap(pairs.join(', '), width, `${indent}- `);
    });
  }
  const heading = columns.map((column) => fit(column.title, column.width, column.align));
  const body = rows.map((at) =>
    columns.map(({ cells, paints, width, align }) =>
      (paints[at] ?? String)(fit(cells[at] ?? '', width, align)),
    ),
  );
  return [
    indent + paint.dim(heading.join(GAP).trimEnd()),
    ...body.map((cells) => (indent + cells.join(GAP)).trimEnd()),
  ].filter((line) => line.trim() !== '');
}
