import type { ChildProcess } from 'node:child_process';
import { stat } from 'node:fs/promises';
import { constants } from 'node:os';
import { checkGates } from '../../analysis/gates.js';
import { OomScanner } from '../../analysis/oom/scanner.js';
import { GpuscopeError, messageOf } from '../../model/errors.js';
import type { GateFailure, Gates } from '../../model/gates.js';
import { type Note, note } from '../../model/note.js';
import { anyString, arrayOf, aString, checkOptions, checkValue } from '../../model/options.js';
import type { Report } from '../../model/report.js';
import { jobInputs } from './job-inputs.js';
import { startJob } from './job-process.js';
import { JobObserver, type ObserverHooks } from './observer.js';
import { RUN_RULES, type RunOptions, type RunResult } from './options.js';

export interface RunHooks extends ObserverHooks {
  onSpawn?: (child: ChildProcess) => void;
}

const someArguments = arrayOf(anyString);
/** Whoever sent one of these ended the job, whatever errors it had survived. */
const STOP_SIGNALS: readonly (string | null)[] = ['SIGINT', 'SIGTERM', 'SIGHUP'];

async function checkFolder(cwd: string | undefined): Promise<void> {
  if (cwd === undefined || (await stat(cwd).catch(() => undefined))?.isDirectory()) return;
  throw new GpuscopeError(
    'BAD_OPTION',
    `Option cwd of run must be a folder that exists; got ${JSON.stringify(cwd)}.`,
  );
}

/** A report that covers only part of the job can fail a gate, but never pass one. */
function judge(report: Report, gates: Gates, shortfall: Note | null): GateFailure[] {
  const failures = checkGates(report, gates);
  if (!shortfall || failures.length > 0) return failures;
  const { message } = shortfall;
  for (const code of new Set(gates.failOn)) {
    const doubt = `Could not rule out ${code}: ${message}`;
    failures.push({ gate: 'failOn', reason: 'undecided', code, message: doubt, evidence: { devices: [] } });
  }
  const limitBytes = gates.maxMemoryBytes;
  if (limitBytes === undefined) return failures;
  const evidence = {
    verdict: 'undecided',
    basis: null,
    device: null,
    peakMemoryBytes: null,
    limitBytes,
    message,
  } as const;
  return [...failures, { gate: 'maxMemoryBytes', reason: 'undecided', message, evidence }];
}

async function observe(
  command: string,
  args: readonly string[],
  options: RunOptions,
  hooks: RunHooks,
  observer: JobObserver,
): Promise<RunResult> {
  const { cwd, stdio, signal: abort, gates = {}, batchSize } = options;
  const scanner = new OomScanner();
  const decoder = new TextDecoder();
  let terminate = (): unknown => undefined;
  const env = { ...(options.env ?? process.env), GPUSCOPE_EVENTS: observer.eventsPath };
  const job = await startJob(
    command,
    args,
    { cwd, env, stdio },
    {
      onSpawn(child, pid) {
        observer.follow(pid);
        hooks.onSpawn?.(child);
        terminate = () => child.kill();
      },
      onStderr(bytes) {
        try {
          scanner.push(decoder.decode(bytes, { stream: true }));
        } catch (error) {
          observer.shortfall ??= note(
            'not-measured',
            `The job's standard error could not be read: ${messageOf(error)}`,
          );
        }
      },
    },
  );
  abort?.addEventListener('abort', terminate);
  if (abort?.aborted) terminate();
  const { code, signal } = await job.exited;
  abort?.removeEventListener('abort', terminate);

  const [output] = await Promise.all([job.output(), observer.stopSampling()]);
  const crashed = code !== 0 && !STOP_SIGNALS.includes(signal);
  const report = await observer.report(crashed ? scanner.explain({ batchSize }) : null);
  const gateFailures = judge(report, gates, observer.shortfall);
  const ownCode = signal ? 128 + constants.signals[signal] : code;
  return { exitCode: ownCode || (gateFailures.length > 0 ? 1 : 0), signal, report, gateFailures, ...output };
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
  await checkFolder(options.cwd);
  options.signal?.throwIfAborted();
  const observer = new JobObserver(options, hooks);
  try {
    await observer.start(jobInputs(command, args, options));
    return await observe(command, args, options, hooks, observer);
  } finally {
    await observer.close();
  }
}
