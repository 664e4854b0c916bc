import { type ChildProcess, type IOType, spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { Socket } from 'node:net';
import { constants } from 'node:os';
import { createInterface } from 'node:readline';
import { buffer } from 'node:stream/consumers';
import { getSystemErrorName } from 'node:util';
import { nativeFile } from '../../live/addon.js';
import { note } from '../../model/note.js';
import { type JobExit, type JobProcess, type JobSpec, TAIL_BYTES } from './job-process.js';

type SignalName = NonNullable<JobExit['signal']>;

/** Its command line is this and the job's, so `pkill -f` reaches it only if it reaches the job. */
const PROCESS_NAME = 'job-supervisor';

const UNWATCHED = note(
  'ended-early',
  `The job's parent, ${PROCESS_NAME}, was killed. The job may still be running, and how it ends is not known.`,
);

/** A real-time signal has no name in Node, and gets gdb's. */
function nameOf(signalNumber: number): SignalName {
  const named = Object.entries(constants.signals).find(([, number]) => number === signalNumber);
  return (named?.[0] as NodeJS.Signals | undefined) ?? `SIG${signalNumber}`;
}

function exitOf(code: number, signalNumber: number): JobExit {
  return signalNumber
    ? { exitCode: 128 + signalNumber, signal: nameOf(signalNumber) }
    : { exitCode: code, signal: null };
}

const prefixed = (prefix: string, values: object) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [prefix + name, value as string]));

/** Whether the job was sent a signal, in the order of native/supervisor/signal_watch.h. */
const RECEIPTS = ['none', 'unknown', 'received'] as const;
export type Receipt = (typeof RECEIPTS)[number];

interface SupervisorEvents {
  /** The supervisor, which is in our process group, got a signal. */
  signal: [SignalName];
  stopped: [SignalName];
  continued: [];
}

/** Our end of native/supervisor, where job.h lists the messages. Events come only to the command line. */
export class Supervisor extends EventEmitter<SupervisorEvents> {
  readonly #messages = new EventEmitter<Record<string, number[]>>();
  readonly #control: Socket;
  readonly #syncing: Parameters<Supervisor['sync']>[1][] = [];
  /** Rejects with the system's error if the command cannot be run. */
  readonly job: Promise<JobProcess>;

  /** Rejects if the supervisor itself cannot be run. */
  static async launch(spec: JobSpec): Promise<Supervisor> {
    const { command, args, cwd, env, stdio, exposesPipes, temporaryPaths, commandLine } = spec;
    const descriptors: (IOType | number | undefined)[] = stdio.map((to) =>
      to === 'pipe' && !exposesPipes ? 'ignore' : to,
    );
    for (const inherited of commandLine?.descriptors ?? []) descriptors[inherited] = inherited;
    const addSocket = () => {
      let free = 3;
      while (descriptors[free] !== undefined) free++;
      descriptors[free] = 'pipe';
      return free;
    };
    const sockets = {
      CONTROL: addSocket(),
      LIFELINE: addSocket(),
      STDERR_TAIL: addSocket(),
      STDOUT_TAIL: stdio[1] === 'pipe' ? addSocket() : -1,
    };
    const settings = {
      ...sockets,
      TAIL_BYTES,
      // A compiler from a cluster's modules or from conda keeps its C++ library there.
      LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH,
      STANDS_FOR_JOB: commandLine ? 1 : 0,
      IGNORES_HANGUP: commandLine?.ignoresHangup ? 1 : 0,
    };
    const child = spawn(nativeFile('gpuscope_supervisor'), [command, ...args], {
      argv0: PROCESS_NAME,
      cwd,
      env: { ...prefixed('', settings), ...prefixed('TEMPORARY_', temporaryPaths), ...prefixed('JOB_', env) },
      // Node would close up the gaps of a sparse array.
      stdio: Array.from(descriptors, (to) => to ?? 'ignore'),
    });
    if (child.pid === undefined) await once(child, 'spawn');
    const [control, lifeline, ...tails] = Object.values(sockets).map((index) =>
      child.stdio[index]?.on('error', () => undefined),
    ) as [Socket, Socket, Socket, Socket | undefined];
    const greeting = await new Promise((resolve) => control.once('data', resolve).once('close', resolve));
    if (String(greeting) !== 'ready\n') {
      control.destroy();
      throw new Error(`${PROCESS_NAME} did not start.`);
    }
    control.write('g');
    return new Supervisor(child, control, lifeline, tails);
  }

  private constructor(child: ChildProcess, control: Socket, lifeline: Socket, tails: (Socket | undefined)[]) {
    super();
    this.#control = control;
    createInterface(control)
      .on('error', () => undefined)
      .on('line', (line) => {
        const [word = '', ...numbers] = line.split(' ');
        this.#messages.emit(word, ...numbers.map(Number));
      });
    this.#messages
      .on('signal', (number) => this.emit('signal', nameOf(number)))
      .on('stopped', (number) => this.emit('stopped', nameOf(number)))
      .on('synced', (inGroup, receipt) => this.#syncing.shift()?.(inGroup === 1, RECEIPTS[receipt]))
      .on('continued', () => this.emit('continued'));

    const { stdin, stdout, stderr } = child;
    const gone = new Promise((resolve) => child.once('exit', resolve));
    const close = async () => {
      lifeline.end('released').resume();
      control.end();
      // A daemon may write to these for long after.
      for (const stream of [stdout, stderr]) if (stream instanceof Socket) stream.unref();
      await gone;
    };
    const read = Promise.all(tails.map(async (tail) => tail && buffer(tail).catch(() => undefined)));
    const notes: JobProcess['notes'] = [];
    const exited = new Promise<JobExit>((resolve) => {
      const onKilled = () => {
        notes.push(UNWATCHED);
        resolve(exitOf(0, constants.signals.SIGKILL));
      };
      control.once('close', onKilled);
      this.#messages.once('ended', (code, signalNumber) => {
        control.off('close', onKilled);
        resolve(exitOf(code, signalNumber));
      });
    });
    this.job = new Promise<JobProcess>((resolve, reject) => {
      control.once('close', () => reject(new Error(`${PROCESS_NAME} was killed`)));
      this.#messages.once('failed', (errno) => {
        const code = getSystemErrorName(-errno);
        reject(Object.assign(new Error(code), { code }));
      });
      this.#messages.once('started', (pid, mixed) => {
        const tail = async () => {
          const [errors, output] = await read;
          return { stdout: output, stderr: errors, mixesBufferedOutput: mixed === 1 };
        };
        resolve({
          pid,
          streams: { stdin, stdout, stderr },
          exited,
          notes,
          tail,
          close,
          kill: (signal) => this.kill(signal),
        });
      });
    }).catch(async (error: unknown) => {
      await close();
      throw error;
    });
  }

  /** Signals the job. Unlike `process.kill`, it cannot hit a stranger who has since got its PID. */
  kill(signal: NodeJS.Signals): void {
    this.#request('k', constants.signals[signal]);
  }

  /** Asks about a signal. Calls back, unless the job has ended, once all that came so far have been emitted. */
  sync(signal: NodeJS.Signals, listener: (jobIsInOurGroup: boolean, receipt?: Receipt) => void): void {
    this.#syncing.push(listener);
    this.#request('s', constants.signals[signal]);
  }

  /** Has this process stopped by that signal for as long as the job is stopped. */
  stopWithJob(signal: NodeJS.Signals): void {
    this.#request('z', constants.signals[signal]);
  }

  #request(letter: string, signalNumber: number): void {
    if (this.#control.writable) this.#control.write(Uint8Array.of(letter.charCodeAt(0), signalNumber));
  }
}
