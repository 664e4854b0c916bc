import { stat } from 'node:fs/promises';
import { defaultDetectors } from '../../analysis/detectors/index.js';
import { checkGateOptions, checkGates } from '../../analysis/report/gates.js';
import { GpuscopeError } from '../../model/errors.js';
import { anyString, arrayOf, aString, checkOptions, checkValue } from '../../model/options.js';
import { withAgents } from './agents.js';
import { endingOf } from './job-ending.js';
import { jobInputs } from './job-inputs.js';
import type { CommandLine, JobExit, JobProcess, JobSpec } from './job-process.js';
import { JobStopper } from './job-stopper.js';
import { nodeAgentObstacle } from './node-agent.js';
import { JobObserver, type ObserverHooks } from './observer.js';
import { RUN_RULES, type RunOptions, type RunResult } from './options.js';
import { startJob } from './start-job.js';

export interface RunHooks extends ObserverHooks {
  commandLine?: CommandLine;
  onExit?: (exit: JobExit) => void;
  /** Also ends the processes that outlive a job which ends by itself. */
  endsLeftovers?: boolean;
}

/** As `timeout` has it. */
const TIMED_OUT = 124;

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

function announce(job: JobProcess, { onSpawn }: RunOptions, observer: JobObserver): void {
  const { pid, streams } = job;
  // A job may end without reading its input.
  streams.stdin?.on('error', () => undefined);
  observer.callBack('onSpawn', () =>
    onSpawn?.({ pid, ...streams, kill: (signal = 'SIGTERM') => job.kill(signal) }),
  );
  // Output that nobody reads would block the job.
  for (const stream of [streams.stdout, streams.stderr])
    if (stream?.readableFlowing === null) stream.resume();
}

async function observe(
  job: JobProcess,
  options: RunOptions,
  hooks: RunHooks,
  observer: JobObserver,
  stopper: JobStopper,
): Promise<RunResult> {
  const { gates = {}, batchSize } = options;
  observer.follow(job.pid);
  announce(job, options, observer);
  const exit = await job.exited;
  const stopNotes = await stopper.finish();
  if (hooks.endsLeftovers) await stopper.endLeftovers();
  const timedOut = stopper.reason === 'timeout';
  hooks.onExit?.(exit);

  const [tail] = await Promise.all([stopper.tail(), observer.stopSampling()]);
  const { exitCode, signal, oom, notes } = await endingOf(
    job,
    tail,
    { batchSize },
    stopper.reason !== undefined,
  );
  const report = await observer.report({ exitCode, signal, oom }, [...stopNotes, ...notes]);
  const gateFailures = checkGates(report, gates);
  const [, output, errors] = streamsOf(options);
  const stdout = output === 'pipe' ? (tail.stdout?.toString() ?? '') : null;
  const stderr = errors === 'pipe' ? (tail.stderr?.toString() ?? '') : null;
  return {
    exitCode: timedOut ? TIMED_OUT : exitCode || (gateFailures.length > 0 ? 1 : 0),
    signal,
    timedOut,
    aborted: stopper.reason === 'abort',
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
  checkGateOptions(options.gates ?? {}, codes);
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
    if (paths.agentEvents !== undefined)
      observer.warnUnlessAgentHeard(nodeAgentObstacle({ command, args, env }, options.allocations));
    job = await startJob({
      ...withAgents({ command, args, env }, paths.agentEvents, options),
      cwd: options.cwd,
      stdio: streamsOf(options),
      exposesPipes: options.onSpawn !== undefined,
      temporaryPaths: Object.values(paths),
      commandLine: hooks.commandLine,
    });
    return await observe(job, options, hooks, observer, new JobStopper(job, paths.events, options));
  } finally {
    await observer.close();
    await job?.close();
  }
}
