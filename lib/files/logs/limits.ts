import { GpuscopeError } from '../../model/errors.js';

export const MAX_LINE_BYTES = 1024 * 1024;
export const MAX_COLUMNS = 4096;
export const MAX_CARDS = 256;
/** Different headers in one file. */
export const MAX_LAYOUTS = 64;
/** Of other text, before the first reading. */
export const MAX_PREAMBLE_LINES = 5000;
export const MAX_PREAMBLE_BYTES = 2 * 1024 * 1024;

/** For each thing that is counted, the most that is read, and what to do about more. */
const LIMITS = {
  cards: [MAX_CARDS, 'If that is no card index, name the columns with --columns.'],
  columns: [MAX_COLUMNS, 'Keep only those about the GPU.'],
  'different headers': [MAX_LAYOUTS, 'Split the file.'],
  'processes in one sample': [16_384, 'Check which column is the PID.'],
} as const;

export function checkLimit(things: keyof typeof LIMITS, count: number, lineNumber: number): void {
  const [limit, cure] = LIMITS[things];
  if (count > limit)
    throw new GpuscopeError(
      'TOO_LARGE',
      `Line ${lineNumber} passes the limit of ${limit} ${things}. ${cure}`,
    );
}
