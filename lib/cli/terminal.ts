import { fstatSync, writeFileSync } from 'node:fs';
import { messageOf } from '../model/errors.js';
import { jsonLine, printable } from '../model/printable.js';
import type { Report } from '../model/report.js';
import { toText } from '../output/text/report.js';
import { LEAST_TEXT_WIDTH, type TextOptions } from '../output/text/style.js';
import { EXIT } from './exit-codes.js';

const WIDEST_READABLE = 110;

/** How text should look on this stream: as wide as its terminal, and coloured unless `NO_COLOR` says not. */
export function textOptionsFor(stream: NodeJS.WriteStream): { width: number; color: boolean } {
  if (!stream.isTTY) return { width: 80, color: false };
  const width = Math.min(Math.max(stream.columns || 80, LEAST_TEXT_WIDTH), WIDEST_READABLE);
  return { width, color: !process.env.NO_COLOR && process.env.TERM !== 'dumb' };
}

function exitOnFailedOutput(error: unknown): never {
  // A reader that has seen enough, such as `head`, is no error.
  if ((error as NodeJS.ErrnoException).code === 'EPIPE') process.exit();
  tell(
    `Cannot write to standard output (${messageOf(error)}). Send it somewhere that has room. [WRITE_FAILED]`,
  );
  process.exit(EXIT.badUsage);
}

/** Writes one piece of a command's result to standard output. */
export function print(text: string): void {
  const { stdout } = process;
  const line = text.endsWith('\n') ? text : `${text}\n`;
  if (!stdout.listeners('error').includes(exitOnFailedOutput)) stdout.on('error', exitOnFailedOutput);
  try {
    // On a file, process.stdout ignores a write that a full disk cut short.
    if (fstatSync(stdout.fd).isFile()) writeFileSync(stdout.fd, line);
    else stdout.write(line);
  } catch (error) {
    exitOnFailedOutput(error);
  }
}

/** Prints a result as JSON or as text. */
export function printResult<Result>(
  result: Result,
  json: boolean | undefined,
  toText: (result: Result, options: TextOptions) => string,
): void {
  print(json ? jsonLine(result) : toText(result, textOptionsFor(process.stdout)));
}

export interface ReportFlags {
  json?: true;
  verbose?: true;
}

export function printReport(report: Report, { json, verbose }: ReportFlags): void {
  printResult(report, json, (_, options) => toText(report, { ...options, verbose }));
}

/** Says something to the user on standard error, which leaves standard output to the result. */
export function tell(message: string): void {
  printError(`gpuscope: ${printable(message)}\n`);
}

/** Writes to standard error. A failure there has nowhere to be told, and must not change the exit code. */
export function printError(text: string): void {
  if (process.stderr.listenerCount('error') === 0) process.stderr.on('error', () => undefined);
  process.stderr.write(text);
}
