import { delimiter, isAbsolute, join, sep } from 'node:path';
import type { RunOptions } from './options.js';

const OUTPUT_STREAM = /^\/dev\/(stdout|stderr|fd\/[12])$/;

/**
 * Whatever a job's command line may name as a file: the program, each argument, and the words within one, as in
 * `--config=a.yaml`, `-ia.txt` or a shell's `python a.py`. Standard input is given as its descriptor.
 */
export function jobInputs(
  command: string,
  args: readonly string[],
  { cwd = '.', env = process.env, stdio = 'inherit' }: Pick<RunOptions, 'cwd' | 'env' | 'stdio'> = {},
): (string | number)[] {
  const programs = (env.PATH ?? '').split(delimiter).map((folder) => join(folder, command));
  const words = args.flatMap((argument) => [
    argument,
    argument.replace(/^[^=]*=|^-\w|^@/, ''),
    ...argument.split(/["']/),
    ...argument.split(/[\s"'=,:;<>|&()]/),
  ]);
  const paths = [...new Set([command, ...programs, ...words])].filter((path) => !OUTPUT_STREAM.test(path));
  const input = typeof stdio === 'object' ? stdio[0] : stdio;
  const descriptors = input === 'inherit' ? [0] : typeof input === 'number' ? [input] : [];
  return [...descriptors, ...paths.map((path) => (isAbsolute(path) ? path : cwd + sep + path))];
}
