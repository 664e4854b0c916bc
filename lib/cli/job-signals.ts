import type { ChildProcess } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { constants } from 'node:os';
import { isatty } from 'node:tty';
import type { JobExit } from '../profiler/run/job-process.js';
import { type Receipt, Supervisor } from '../profiler/run/supervisor.js';

const ON_WINDOWS = process.platform === 'win32';

/** Those that end a process, apart from the ones that say that gpuscope's own code or write has failed. */
const ENDING_SIGNALS = (
  ON_WINDOWS
    ? ['SIGINT', 'SIGBREAK']
    : 'HUP INT QUIT TRAP ABRT USR1 USR2 ALRM TERM STKFLT XCPU VTALRM PROF IO PWR SYS'
        .split(' ')
        .map((name) => `SIG${name}`)
        .filter((name) => name in constants.signals)
) as readonly NodeJS.Signals[];
const OTHER_SIGNALS: readonly NodeJS.Signals[] = ['SIGTSTP', 'SIGCONT', 'SIGWINCH', 'SIGURG'];

/** A scheduler that signals a job's processes one by one has reached them all within this. */
const BROADCAST_MS = 50;
/** How long the report may take after a signal that came too late for the job. */
const REPORT_GRACE_MS = 10_000;

const ignore = () => undefined;

/** Whether SIGXCPU is about gpuscope's own processor time. Linux raises the limit by a second with each one. */
function isOverCpuLimit(): boolean {
  if (process.platform !== 'linux') return false;
  const limit = /^Max cpu time +(\d+)/m.exec(readFileSync('/proc/self/limits', 'latin1'));
  const { user, system } = process.cpuUsage();
  return limit !== null && (user + system) / 1e6 > Number(limit[1]) - 1.5;
}

/**
 * Keeps us alive through the signals that are meant for a job, and sees that the job gets each once. Node cannot
 * say to whom a signal was sent, but one that reached the supervisor too was for the whole group or tree.
 */
export class JobSignals {
  /** Node resets an ignored SIGHUP before our code runs, so `nohup` shows only in the streams. */
  readonly ignoresHangup = !ON_WINDOWS && ![0, 1, 2].some(isatty);
  readonly #onUnwanted: (signal: NodeJS.Signals) => void;
  /** How often each signal has come, to us and to the supervisor, since it was last dealt with. */
  readonly #arrivals = new Map<NodeJS.Signals, { here: number; there: number }>();
  #target: Supervisor | ChildProcess | 'ended' | undefined;

  /** `onUnwanted` is to end this process, for a signal that has no job to go to. */
  constructor(onUnwanted: (signal: NodeJS.Signals) => void) {
    this.#onUnwanted = onUnwanted;
    for (const name of ENDING_SIGNALS) process.on(name, this.#onSignal);
  }

  forwardTo(target: Supervisor | ChildProcess): void {
    this.#target = target;
    if (!(target instanceof Supervisor)) return;
    for (const name of OTHER_SIGNALS) process.on(name, this.#onSignal);
    target.on('signal', (name) => this.#count(target, name as NodeJS.Signals, 'there'));
    target.on('stopped', (name) => {
      this.#arrivals.delete('SIGTSTP');
      process.off('SIGTSTP', this.#onSignal);
      target.stopWithJob(name as NodeJS.Signals);
    });
    target.on('continued', () => {
      if (!process.listeners('SIGTSTP').includes(this.#onSignal)) process.on('SIGTSTP', this.#onSignal);
    });
  }

  jobEnded(): void {
    // The signal that ended it may be in this very turn of the event loop, and is not a late one.
    setImmediate(() => (this.#target = 'ended'));
    for (const name of OTHER_SIGNALS) process.off(name, this.#onSignal);
  }

  readonly #onSignal = (signal: NodeJS.Signals): void => {
    const target = this.#target;
    if (signal === 'SIGXCPU' && isOverCpuLimit()) return;
    if (target instanceof Supervisor) this.#count(target, signal, 'here');
    else if (typeof target === 'object') {
      // A console or a terminal tells every process, and on Windows `kill` can only terminate.
      const fromKeyboard = (signal === 'SIGINT' || signal === 'SIGQUIT') && [0, 1, 2].some(isatty);
      if (!ON_WINDOWS && !fromKeyboard) target.kill(signal);
    } else if (signal !== 'SIGHUP' || !this.ignoresHangup) {
      if (target === 'ended') setTimeout(this.#onUnwanted, REPORT_GRACE_MS, signal).unref();
      else this.#onUnwanted(signal);
    }
  };

  #count(supervisor: Supervisor, signal: NodeJS.Signals, where: 'here' | 'there'): void {
    const known = this.#arrivals.get(signal);
    const counts = known ?? { here: 0, there: 0 };
    counts[where]++;
    if (known) return;
    this.#arrivals.set(signal, counts);
    const decide = (jobIsInOurGroup: boolean, receipt?: Receipt) => {
      if (this.#arrivals.get(signal) !== counts) return;
      this.#arrivals.delete(signal);
      const { here, there } = counts;
      const ends = ENDING_SIGNALS.includes(signal);
      // Some launchers, such as `timeout`, move to a group of their own. `pkill -P` goes no deeper than the supervisor.
      if (here > 0 && there > 0 && jobIsInOurGroup && !(ends && receipt === 'none')) return;
      const copies = here || (ends ? there : 0);
      for (let had = receipt === 'received' ? 1 : 0; had < copies; had++) supervisor.kill(signal);
    };
    // Our own handlers run after the reading of sockets in a turn of the event loop.
    const ask = () => supervisor.sync(signal, (...answer) => setImmediate(decide, ...answer));
    setTimeout(ask, BROADCAST_MS).unref();
  }
}

/**
 * Ends this process by a signal, so that a shell or scheduler sees what it would have seen without us. One that
 * Node cannot name is left to the exit code, since a parent in Node would take that death for a success.
 */
export function dieOf(signal: NonNullable<JobExit['signal']>): void {
  if (!(signal in constants.signals)) return;
  // Node ignores or handles some signals itself. Taking off a last listener restores the system's default.
  if (signal !== 'SIGKILL') process.on(signal, ignore).removeAllListeners(signal);
  process.kill(process.pid, signal);
}
