import type { Assume } from '../columns/column.js';
import type { Grid } from '../columns/grid.js';
import type { LogContext } from '../context.js';
import type { Rewrite } from '../lines/lookahead.js';

/** A tool that writes rows of cells. It says what its columns are, and `../columns` reads the rows. */
export interface RowFormat {
  kind: 'rows';
  /** Whether a header with these names is this tool's. */
  recognises(names: string[]): boolean;
  /** The same columns under names from the vocabulary, with `-` for those to leave out. */
  translate?(names: string[], assume: Assume): string[];
  /** The names of its columns, if these are its rows with the header missing. */
  guessNames?(grid: Grid): string[] | null;
  /** The second line of its header. */
  unitsLine?: RegExp;
  /** Whether its header cannot be mistaken, and so counts even with no rows under it. */
  isCertain?: boolean;
  /** Whether it reads each card once an interval, whereas a script may well read one twice in a row. */
  keepsPace?: boolean;
  /** For a file that is plainly this tool's, but gave no reading. */
  part?: Sign;
}

/** A tool that writes any other kind of text, and has a reader of its own. */
export interface TextFormat {
  kind: 'text';
  /** Whether these lines, the first few hundred, show that the file is in this format. */
  recognises(lines: string[]): boolean;
  /** `preview` is the same lines, which are then read too. */
  open(context: LogContext, preview: string[]): TextReader | Promise<TextReader>;
  /** For a file that is plainly this tool's, but gave no reading. */
  part?: Sign;
}

/** A tool whose lines hold the same fields each time. They are rewritten as rows, which `../columns` reads. */
export interface RecordFormat {
  kind: 'records';
  /** Null unless these lines, the first few hundred, show that the file is in this format. */
  rewriter(preview: string[], context: LogContext): Rewrite | null;
}

export type LogFormat = RowFormat | RecordFormat | TextFormat;

/** A line that gives a tool away, and what to say of it. */
export interface Sign {
  sign: RegExp;
  /** Follows "Line 5 is". */
  explanation: string;
}

export interface TextReader {
  /** What else the file may hold: any text, which is worth no warning; or rows and dates, which are read too. */
  readonly among?: 'prose' | 'rows';
  /** False if the line is no part of the format. */
  read(text: string): boolean;
  /** The source is slow, so nothing should be held back. */
  pause?(): void;
  end?(): void;
}
