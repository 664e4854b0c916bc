import { JOB_STOPPED, type Note, note } from '../../model/note.js';
import { formatDuration } from '../../model/units.js';
import type { JobProcess, JobTail } from './job-process.js';
import type { RunOptions } from './options.js';
import { endProcessTree } from './process-tree.js';

/** How long the reader of a stopped job's output has to take the rest. */
const LAST_OUTPUT_MS = 2000;

/** Ends a job's whole process tree when its time is up or its signal aborts. */
export class JobStopper {
  reason: 'timeout' | 'abort' | undefined;
  readonly #options: RunOptions;
  readonly #job: JobProcess;
  readonly #variable: string | undefined;
  readonly #timer: NodeJS.Timeout | undefined;
  #ending: Promise<void> | undefined;

  constructor(job: JobProcess, eventsPath: string | undefined, options: RunOptions) {
    const { timeoutMs, signal } = options;
    this.#options = options;
    this.#job = job;
    this.#variable = eventsPath && `GPUSCOPE_EVENTS=${eventsPath}`;
    if (timeoutMs !== undefined) this.#timer = setTimeout(() => this.#stop('timeout'), timeoutMs);
    signal?.addEventListener('abort', this.#onAbort);
    if (signal?.aborted) this.#stop('abort');
  }

  /** Call once the job's own process has exited. If it was stopped, this waits for the rest of its tree. */
  async finish(): Promise<Note[]> {
    clearTimeout(this.#timer);
    this.#options.signal?.removeEventListener('abort', this.#onAbort);
    await this.#ending;
    if (this.reason === undefined) return [];
    const why =
      this.reason === 'abort'
        ? 'it was asked to'
        : `its ${formatDuration(this.#options.timeoutMs ?? 0)} were up`;
    return [note(JOB_STOPPED, `gpuscope ended the job and all that it had started, because ${why}.`)];
  }

  /** The job's last output, which comes only once its streams are read. A reader that has stalled must not undo a stop. */
  async tail(): Promise<JobTail> {
    const { stdout, stderr } = this.#job.streams;
    const giveUp = () => [stdout, stderr].forEach((stream) => stream?.destroy());
    const timer = this.reason && setTimeout(giveUp, LAST_OUTPUT_MS);
    return this.#job.tail().finally(() => clearTimeout(timer));
  }

  /** Ends what a job that has exited left running. Its own PID may be a stranger's by now. */
  async endLeftovers(): Promise<void> {
    if (process.platform === 'linux') await (this.#ending ??= endProcessTree(NaN, this.#variable));
  }

  readonly #onAbort = (): void => this.#stop('abort');

  #stop(reason: 'timeout' | 'abort'): void {
    this.reason ??= reason;
    this.#ending ??= endProcessTree(this.#job.pid, this.#variable).catch(() => this.#job.kill('SIGKILL'));
  }
}
