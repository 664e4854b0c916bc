import type { LogContext } from '../context.js';

/** Reads every line of a file, once its format is known. */
export interface FormatReader {
  /** False if the line is no part of the format. */
  read(text: string): boolean;
  /** Whether other lines are to be expected, and so are worth no warning. */
  readonly isAmongProse?: boolean;
  /** The source is slow, so nothing should be held back. */
  pause?(): void;
  end?(): void;
}

export interface LogFormat {
  /** Whether a line shows that the file is in this format. */
  recognises(line: string): boolean;
  /** `preview` is the first lines, which are then read too. */
  open(context: LogContext, preview: string[]): FormatReader;
}
