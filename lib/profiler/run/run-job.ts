import { stat } from 'node:fs/promises';
import { defaultDetectors } from '../../analysis/detectors/index.js';
import { checkGates } from '../../analysis/report/gates.js';
import { GpuscopeError } from '../../model/errors.js';
import { gateRules } from '../../model/gates.js';
import { anyString, arrayOf, aString, checkOptions, checkValue } from '../../model/options.js';
import { withAgents } from './agents.js';
import { endingOf } from './job-ending.js';
import { jobInputs } from './job-inputs.js';
import type { CommandLine, JobExit, JobProcess, JobSpec } from './job-process.js';
import { JobObserver, type ObserverHooks } from './observer.js';
import { RUN_RULES, type RunOptions, type RunResult } from './options.js';
import { startJob } from './start-job.js';

export interface RunHooks extends ObserverHooks {
  commandLine?: CommandLine;
  onExit?: (exit: JobExit) => void;
}

const someArguments = arrayOf(anyString);

async function checkFolder(cwd: string | undefined): Promise<void> {
  if (cwd === undefined || (await stat(cwd).catch(() => undefined))?.isDirectory()) return;
  throw new GpuscopeError(
    'BAD_OPTION',
    `Option cwd of run must be a folder that exists; got ${JSON.stringify(cwd)}.`,
  );
}

function streamsOf({ stdio = 'inherit' }: RunOptions): JobSpec['stdio'] {
  return typeof stdio === 'object' ? stdio : [stdio, stdio, stdio];
}

async function observe(
  job: JobProcess,
  options: RunOptions,
  hooks: RunHooks,
  observer: JobObserver,
): Promise<RunResult> {
  const { signal: abort, gates = {}, batchSize } = options;
  observer.follow(job.pid);
  const terminate = () => job.kill('SIGTERM');
  abort?.addEventListener('abort', terminate);
  if (abort?.aborted) terminate();
  const exit = await job.exited;
  abort?.removeEventListener('abort', terminate);
  hooks.onExit?.(exit);

  const [tail] = await Promise.all([job.tail(), observer.stopSampling()]);
  const { exitCode, signal, oom, notes } = await endingOf(job, tail, { batchSize });
  const report = await observer.report({ exitCode, signal, oom }, notes);
  const gateFailures = checkGates(report, gates);
  const [, output, errors] = streamsOf(options);
  const stdout = output === 'pipe' ? (tail.stdout?.toString() ?? '') : null;
  const stderr = errors === 'pipe' ? (tail.stderr?.toString() ?? '') : null;
  return {
    exitCode: exitCode || (gateFailures.length > 0 ? 1 : 0),
    signal,
    report,
    gateFailures,
    stdout,
    stderr,
  };
}

/** `run`, with the hooks that the command line needs. */
export async function runJob(
  command: string,
  args: readonly string[],
  options: RunOptions,
  hooks: RunHooks = {},
): Promise<RunResult> {
  checkValue('The command of run', command, aString);
  checkValue('The arguments of run', args, someArguments);
  checkOptions('run', options, RUN_RULES);
  const codes = [...defaultDetectors, ...(options.detectors ?? [])].map(({ code }) => code);
  checkOptions('gates', options.gates ?? {}, gateRules(codes));
  if (options.allocations && options.agent === false) {
    throw new GpuscopeError(
      'BAD_OPTION',
      'Allocations are recorded by the agent, which is turned off. Ask for only one of the two.',
    );
  }
  await checkFolder(options.cwd);
  options.signal?.throwIfAborted();
  const observer = new JobObserver(options, hooks);
  let job: JobProcess | undefined;
  try {
    await observer.start(jobInputs(command, args, options));
    const paths = observer.createEvents();
    const env = { ...(options.env ?? process.env), GPUSCOPE_EVENTS: paths.events };
    job = await startJob({
      ...withAgents({ command, args, env }, paths.agentEvents, options),
      cwd: options.cwd,
      stdio: streamsOf(options),
      temporaryPaths: Object.values(paths),
      commandLine: hooks.commandLine,
    });
    return await observe(job, options, hooks, observer);
  } finally {
    await observer.close();
    await job?.close();
  }
}
