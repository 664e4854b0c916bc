// How `run` gets its agent into Node. A Node that cannot load what it is told to preload dies, so this errs towards not asking.
import { accessSync, closeSync, constants, existsSync, openSync, readSync, statSync } from 'node:fs';
import { basename, delimiter, resolve } from 'node:path';
import { type Note, note } from '../../model/note.js';
import { packageFile } from '../../model/package-files.js';
import * as words from '../../wording/report-notes.js';
import type { JobSpec } from './job-process.js';

type Launch = Pick<JobSpec, 'command' | 'args' | 'env'>;

const NODE_PROGRAM = /^node(js)?-?[\d.]*(\.exe)?$/i;
/** These start a Node of their own for the job. */
const NODE_LAUNCHER = /^(p?np[mx]|yarn|tsx|nodemon|pm2-runtime)(\.cmd)?$/;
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

function forbidsPreload({ args, env }: Launch): boolean {
  const flags = [...args, env.NODE_OPTIONS ?? ''].flatMap((text) => text.split(/[\s"']+/));
  return flags.some((flag) => NO_PRELOAD_FLAG.test(flag));
}

/** Why the agent will not reach the Node that does the job's work, where that can be told from the command. */
export function nodeAgentObstacle(launch: Launch, allocations = false): Note | undefined {
  const program = basename(launch.command);
  const isNode = NODE_PROGRAM.test(program);
  const [flag = ''] = launch.args;
  const isLauncher = NODE_LAUNCHER.test(program) || (isNode && /^--(test|run)$/.test(flag));
  if ((isLauncher || isNode) && forbidsPreload(launch))
    return note('agent-not-attached', words.NODE_FORBIDS_AGENT);
  return isLauncher && !allocations
    ? note('agent-not-attached', words.nodeBehindLauncher(isNode ? `node ${flag}` : program))
    : undefined;
}

/** Only `allocations` uses NODE_OPTIONS, which reaches every Node that the job starts. */
export function withNodeAgent(launch: Launch, cwd: string, allocations: boolean): Launch {
  const { env } = launch;
  const preload = packageFile('dist', 'node-preload.cjs');
  if (!existsSync(preload) || forbidsPreload(launch)) return launch;
  // Node takes NODE_OPTIONS from an env file only where the environment has none.
  const mayHaveOwnOptions =
    env.NODE_OPTIONS === undefined && launch.args.some((arg) => arg.startsWith('--env-file'));
  if (allocations && !(mayHaveOwnOptions && NODE_PROGRAM.test(basename(launch.command)))) {
    const option = `--require "${preload.replace(/["\\]/g, '\\$&')}"`;
    return { ...launch, env: { ...env, NODE_OPTIONS: `${option} ${env.NODE_OPTIONS ?? ''}`.trim() } };
  }
  const node = NODE_LAUNCHER.test(basename(launch.command)) ? undefined : asNode(launch, cwd);
  return node ? { command: node.command, args: ['--require', preload, ...node.args], env } : launch;
}
