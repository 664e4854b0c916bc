import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Report } from '../../lib/index.js';
import type { Job } from './job.js';

/** Where the programs are. Nothing here depends on a checkout, so that the suite can be bundled. */
export interface Tools {
  /** The folder that jobs' files are named from. */
  root: string;
  /** A Python that has PyTorch. */
  python: string;
  /** gpuscope's `cli.js`. */
  cli: string;
}

export interface RunSettings {
  /** Gets each job's `NAME.json`, `NAME.txt` and `NAME.gpuscope`. */
  outputFolder: string;
  /** More flags for `gpuscope run`. */
  flags?: string[];
  timeoutMs?: number;
}

export interface Ending {
  /** Null when it was killed. */
  exitCode: number | null;
  /** Standard output and error together. */
  output: string;
}

export interface Outcome extends Ending {
  report: Report | null;
}

// Only ever ends a hang.
const DEFAULT_TIMEOUT_MS = 600_000;

// The user's own settings would change what a job does.
const INHERITED_SETTINGS = /^(CUDA_VISIBLE_DEVICES|PYTORCH_(CUDA_)?ALLOC_CONF)$/;

/** The command that starts a job, as its user would type it. */
export function commandOf(job: Job, { root, python }: Omit<Tools, 'cli'>): string[] {
  const interpreter = job.file.endsWith('.py') ? python : process.execPath;
  return [
    interpreter,
    ...(job.launcher ?? []),
    resolve(root, job.file),
    ...(job.args ?? []),
    ...batchFlag(job),
  ];
}

function batchFlag({ batchSize }: Job): string[] {
  return batchSize === undefined ? [] : ['--batch-size', String(batchSize)];
}

/** Runs a command to its end, with its output going to a file. */
export async function execute(
  [command = '', ...args]: string[],
  env: Record<string, string>,
  logFile: string,
  timeoutMs = DEFAULT_TIMEOUT_MS,
): Promise<Ending> {
  const inherited = Object.entries(process.env).filter(([name]) => !INHERITED_SETTINGS.test(name));
  mkdirSync(dirname(logFile), { recursive: true });
  const log = openSync(logFile, 'w');
  try {
    const child = spawn(command, args, {
      env: { ...Object.fromEntries(inherited), NO_COLOR: '1', ...env },
      stdio: ['ignore', log, log],
      timeout: timeoutMs,
    });
    await once(child, 'exit');
    return { exitCode: child.exitCode, output: readFileSync(logFile, 'utf8') };
  } finally {
    closeSync(log);
  }
}

/** Runs a job under `gpuscope run` or `monitor.profile`, on the cards that `machineEnv` leads to. */
export async function runJob(
  job: Job,
  machineEnv: Record<string, string>,
  tools: Tools,
  { outputFolder, flags = [], timeoutMs }: RunSettings,
): Promise<Outcome> {
  const stem = join(outputFolder, job.name);
  const reportFile = `${stem}.json`;
  rmSync(reportFile, { force: true });
  const outputs = ['--report', reportFile, '--output', `${stem}.gpuscope`, '--overwrite'];
  const gpuscope = [process.execPath, tools.cli, 'run', ...outputs, ...batchFlag(job), ...flags, '--'];
  const profile = [process.execPath, join(tools.root, 'node/profile.js'), join(tools.cli, '../index.js')];
  const command = job.inProcess
    ? [...profile, reportFile, `${stem}.gpuscope`, ...commandOf(job, tools).slice(1)]
    : [...gpuscope, ...commandOf(job, tools)];
  const env = { ...machineEnv, ...job.env };
  const ending = await execute(command, env, `${stem}.txt`, timeoutMs);
  const report = existsSync(reportFile) ? (JSON.parse(readFileSync(reportFile, 'utf8')) as Report) : null;
  return { ...ending, report };
}
