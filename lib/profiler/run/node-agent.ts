// How `run` gets its agent into Node. A Node that cannot load what it is told to preload dies, so this errs towards not asking.
import { accessSync, closeSync, constants, existsSync, openSync, readSync, statSync } from 'node:fs';
import { basename, delimiter, resolve } from 'node:path';
import { packageFile } from '../../model/package-files.js';
import type { JobSpec } from './job-process.js';

type Launch = Pick<JobSpec, 'command' | 'args' | 'env'>;

const NODE_PROGRAM = /^node(js)?-?[\d.]*(\.exe)?$/i;
const NODE_SCRIPT = /^#! ?(?:\/usr\/bin\/env +(node)|(\/\S*\/node)) *\n/;
const LONGEST_FIRST_LINE_BYTES = 256;
/** Under these, Node refuses to read the preload, or would build it into a file. */
const NO_PRELOAD_FLAG = /^--(experimental[-_])?(permission|policy|build[-_]snapshot|sea[-_]config)/;

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function firstLine(path: string): string {
  const bytes = Buffer.alloc(LONGEST_FIRST_LINE_BYTES);
  try {
    const descriptor = openSync(path, 'r');
    const length = readSync(descriptor, bytes);
    closeSync(descriptor);
    return bytes.toString('utf8', 0, length);
  } catch {
    return '';
  }
}

/** The same command with Node as its program, if it is Node or a script whose first line names Node alone. */
function asNode({ command, args, env }: Launch, cwd: string): Omit<Launch, 'env'> | undefined {
  if (command === process.execPath || NODE_PROGRAM.test(basename(command))) return { command, args };
  const folders = basename(command) === command ? (env.PATH?.split(delimiter) ?? []) : [''];
  const script = folders.map((folder) => resolve(cwd, folder, command)).find(isProgram);
  if (script === undefined) return undefined;
  const [, onPath, node = onPath] = NODE_SCRIPT.exec(firstLine(script)) ?? [];
  return node === undefined ? undefined : { command: node, args: [script, ...args] };
}

/** Only `allocations` uses NODE_OPTIONS, which reaches every Node that the job starts. */
export function withNodeAgent(launch: Launch, cwd: string, allocations: boolean): Launch {
  const { args, env } = launch;
  const preload = packageFile('dist', 'node-preload.cjs');
  const flags = [...args, env.NODE_OPTIONS ?? ''].flatMap((text) => text.split(/[\s"']+/));
  if (!existsSync(preload) || flags.some((flag) => NO_PRELOAD_FLAG.test(flag))) return launch;
  if (allocations) {
    const option = `--require "${preload.replace(/["\\]/g, '\\$&')}"`;
    return { ...launch, env: { ...env, NODE_OPTIONS: `${option} ${env.NODE_OPTIONS ?? ''}`.trim() } };
  }
  const node = asNode(launch, cwd);
  return node ? { command: node.command, args: ['--require', preload, ...node.args], env } : launch;
}
