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
  part?: Part;
}

/** A tool that writes any other kind of text, and has a reader of its own. */
export interface TextFormat {
  kind: 'text';
  /** Whether these lines, the first few hundred, show that the file is in this format. */
  recognises(lines: string[]): boolean;
  /** `preview` is the same lines, which are then read too. */
  open(context: LogContext, preview: string[]): TextReader | Promise<TextReader>;
  part?: Part;
}

/** A tool whose lines hold the same fields each time. They are rewritten as rows, which `../columns` reads. */
export interface RecordFormat {
  kind: 'records';
  /** Null unless these lines, the first few hundred, show that the file is in this format. */
  rewriter(preview: string[], context: LogContext): Rewrite | null;
}

/** A tool whose files look like a log that we read, and are not. */
export interface UnreadFormat {
  kind: 'unread';
  /** Fits one of the first lines, with its terminal codes. */
  sign: RegExp;
  /** The tool, and why it is refused. */
  reason: string;
}

export type LogFormat = RowFormat | RecordFormat | TextFormat | UnreadFormat;

/** What to say of a line that is plainly a format's, in a file that gave no reading. */
export interface Part {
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
