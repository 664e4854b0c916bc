import type { ChildProcess } from 'node:child_process';
import type { Note } from '../../model/note.js';
import { MIB } from '../../model/units.js';
import type { RunningJob, RunResult, RunStdio } from './options.js';
import type { Supervisor } from './supervisor.js';

/** How much of the end of a stream is kept, to be searched for an error or given to the caller. */
export const TAIL_BYTES = 16 * MIB;

/** Given when this process stands for the job towards a shell or a scheduler. */
export interface CommandLine {
  /** Those above 2 that the job inherits. */
  descriptors: readonly number[];
  ignoresHangup: boolean;
  /** From now on, signals can be passed to the job. */
  onLaunch(target: Supervisor | ChildProcess): void;
}

export interface JobSpec {
  command: string;
  args: readonly string[];
  cwd: string | undefined;
  env: Record<string, string | undefined>;
  stdio: readonly [RunStdio, RunStdio, RunStdio];
  /** Whether a `'pipe'` also leads to `JobProcess.streams`. Otherwise it is only collected, and standard input is empty. */
  exposesPipes: boolean;
  /** Deleted when the job ends, if this process has been killed by then. */
  temporaryPaths: readonly string[];
  commandLine: CommandLine | undefined;
}

/** `exitCode` is the job's own, or 128 plus the number of the signal that killed it. */
export type JobExit = Pick<RunResult, 'exitCode' | 'signal'>;

/** The last `TAIL_BYTES` of the job's output. */
export interface JobTail {
  stdout: Buffer | undefined;
  stderr: Buffer | undefined;
  /** `stderr` also holds standard output, which the job may have buffered until after its last error. */
  mixesBufferedOutput: boolean;
}

/** A job that has started. */
export interface JobProcess {
  pid: number;
  streams: Pick<RunningJob, 'stdin' | 'stdout' | 'stderr'>;
  exited: Promise<JobExit>;
  /** What went wrong in running it. */
  notes: Note[];
  kill(signal: NodeJS.Signals): void;
  /** Call once it has exited. Resolves when all that it wrote has been delivered. */
  tail(): Promise<JobTail>;
  /** Call last, once it has exited and the temporary files are dealt with. */
  close(): Promise<void>;
}
