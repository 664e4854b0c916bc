import { GpuscopeError, messageOf } from '../../model/errors.js';
import { note } from '../../model/note.js';
import type { JobProcess, JobSpec } from './job-process.js';
import { startPlainJob } from './plain-job.js';
import { Supervisor } from './supervisor.js';

/** The command could not be started. `cause` is the system's error. */
export class StartError extends GpuscopeError {
  readonly notFound: boolean;

  constructor(command: string, cause: unknown) {
    const { code } = cause as NodeJS.ErrnoException;
    const name = JSON.stringify(command);
    const message =
      code === 'ENOENT'
        ? `Cannot find the command ${name}, or the interpreter on its first line. No shell is used: check PATH, and give each argument separately.`
        : `Cannot run ${name} (${messageOf(cause)}). Check that it is a program that this user may execute.`;
    super('BAD_INPUT', message, { cause });
    this.notFound = code === 'ENOENT';
  }
}

async function startOnLinux(spec: JobSpec): Promise<JobProcess> {
  let supervisor: Supervisor;
  try {
    supervisor = await Supervisor.launch(spec);
  } catch (error) {
    const job = await startPlainJob(spec);
    const message = `The job ran without gpuscope's supervisor, so its standard error was a pipe and it inherited no other descriptors. ${messageOf(error)}`;
    job.notes.push(note('unsupervised', message));
    return job;
  }
  spec.commandLine?.onLaunch(supervisor);
  return supervisor.job;
}

/** Starts the command, with no shell. */
export async function startJob(spec: JobSpec): Promise<JobProcess> {
  try {
    return await (process.platform === 'linux' ? startOnLinux(spec) : startPlainJob(spec));
  } catch (error) {
    throw new StartError(spec.command, error);
  }
}
