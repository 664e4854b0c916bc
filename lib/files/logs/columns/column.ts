import type { Meaning } from '../vocabulary/meaning.js';
import type { Role } from '../vocabulary/names.js';
import type { DecimalMark } from '../vocabulary/values.js';
import type { Separator } from './cells.js';
import type { ClockColumn } from './stamp-reader.js';

export interface Column extends Meaning {
  at: number;
  name: string;
  /** Its cells in the rows that were sniffed, without the unknown ones. */
  known: string[];
  /** The numbers among them, without their units. */
  numbers: number[];
}

/** A column before its decimal mark is known. */
export type UnparsedColumn = Omit<Column, 'numbers'>;

/** Records something that had to be assumed, which becomes a warning if the layout is used. */
export type Assume = (code: string, message: string) => void;

/** How to read the rows under one header. */
export interface Layout {
  separator: Separator;
  width: number;
  mark: DecimalMark;
  columns: Column[];
  clock: ClockColumn | null;
  /** Warning codes and messages. */
  assumptions: [string, string][];
  keepsPace: boolean;
  /** Whether a training script wrote it, to judge by its having only an allocator's view of memory. */
  isPrinted: boolean;
  /** Whether lines may lack their first cell, the time, as from `echo "$(date), $(nvidia-smi ...)"`. */
  stampsOnlyFirstCard: boolean;
}

export function hasRole(columns: readonly Meaning[], role: Role): boolean {
  return columns.some((column) => column.role === role);
}
