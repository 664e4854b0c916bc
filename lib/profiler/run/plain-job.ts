import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Socket } from 'node:net';
import { constants } from 'node:os';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { type JobExit, type JobProcess, type JobSpec, TAIL_BYTES } from './job-process.js';
import { writeFully } from './write-fully.js';

/** How long a descendant that is just leaving, such as `tee`, may keep a pipe open. */
const LINGER_MS = 200;
/** More than any pipe holds: what comes beyond this after the job's exit is a daemon's. */
const MOST_LEFT_OVER_BYTES = 2 ** 21;

/** Copies a stream to a descriptor, if any. The function that it gives waits for the rest, and gives the tail. */
function relay(source: Readable, descriptor: number | undefined): () => Promise<Buffer> {
  const pieces: Buffer[] = [];
  let keptBytes = 0;
  let writing: Promise<unknown> = Promise.resolve();
  let leftOverBytes = Infinity;
  const closed = new Promise((resolve) => source.on('error', () => undefined).once('close', resolve));
  source.on('data', (bytes: Buffer) => {
    pieces.push(bytes);
    keptBytes += bytes.length;
    while (keptBytes - (pieces[0]?.length ?? 0) > TAIL_BYTES) keptBytes -= pieces.shift()?.length ?? 0;
    if (descriptor === undefined) return;
    // A slow reader slows the job, as it would without us, but must not cut off its last words.
    if ((leftOverBytes += bytes.length) > MOST_LEFT_OVER_BYTES) source.pause();
    writing = writing.then(async () =>
      (await writeFully(descriptor, bytes)) ? source.resume() : source.destroy(),
    );
  });
  return async () => {
    leftOverBytes = 0;
    source.resume();
    await Promise.race([closed, sleep(LINGER_MS)]);
    await writing;
    if (source instanceof Socket) source.unref();
    return Buffer.concat(pieces).subarray(-TAIL_BYTES);
  };
}

/** Starts the job as our own child, for systems that have no supervisor. Its standard error passes through us. */
export async function startPlainJob({
  command,
  args,
  cwd,
  env,
  stdio,
  exposesPipes,
  commandLine,
}: JobSpec): Promise<JobProcess> {
  const [input, output, errors] = stdio;
  const child = spawn(command, args, {
    cwd,
    env,
    stdio: [input === 'pipe' && !exposesPipes ? 'ignore' : input, output, 'pipe'],
  });
  if (child.pid === undefined) await once(child, 'spawn');
  // From here on, an error only says that a signal could not be sent.
  child.on('error', () => undefined);
  commandLine?.onLaunch(child);
  const stdout = child.stdout && relay(child.stdout, undefined);
  const destination = errors === 'inherit' ? 2 : errors;
  const stderr =
    child.stderr && relay(child.stderr, typeof destination === 'number' ? destination : undefined);
  return {
    pid: child.pid ?? 0,
    streams: { stdin: child.stdin, stdout: child.stdout, stderr: errors === 'pipe' ? child.stderr : null },
    exited: new Promise<JobExit>((resolve) =>
      child.once('exit', (code, signal) =>
        resolve({ exitCode: signal ? 128 + constants.signals[signal] : (code ?? 0), signal }),
      ),
    ),
    notes: [],
    kill: (signal) => void child.kill(signal),
    async tail() {
      const [out, err] = await Promise.all([stdout?.(), stderr?.()]);
      return { stdout: out, stderr: err, mixesBufferedOutput: false };
    },
    close: () => Promise.resolve(),
  };
}
