import { resolve } from 'node:path';
import type { FeedTuning } from '../live/batch-feed.js';
import type { Connection } from '../live/connection.js';
import type { Batch } from '../model/batch.js';
import { GpuscopeError, messageOf } from '../model/errors.js';
import { aBoolean, type Rules } from '../model/options.js';
import { packageFile } from '../model/package-files.js';
import { SAMPLING_RULES, type SamplingOptions } from '../model/sampling.js';
import type { FromRecorder, RecordOrder, ToRecorder } from './record-messages.js';

export interface RecordOptions extends SamplingOptions {
  /** Replaces the file if it exists. Default false. */
  overwrite?: boolean;
  /** Whether the recorder keeps Node alive until it is stopped. Default true. */
  ref?: boolean;
}

export const RECORD_RULES: Rules<RecordOptions> = { ...SAMPLING_RULES, overwrite: aBoolean, ref: aBoolean };

/** A recording in progress. */
export interface Recorder extends AsyncDisposable {
  readonly path: string;
  /** Settles when the recording ends, however it does; rejects with `WRITE_FAILED`. It is safe to ignore. */
  readonly done: Promise<void>;
  /** Takes a last reading and closes the file. Rejects with `WRITE_FAILED` if writing failed at any time. */
  stop(): Promise<void>;
}

/** A recorder as gpuscope's own code holds it. */
export interface RecorderThread extends Recorder {
  /** Resolves once the first reading is in the file. */
  readonly started: Promise<void>;
  /** Resolves once the last batch has been handed on. The file stays open for `append`. */
  stopSampling(): Promise<void>;
  append(batch: Batch): void;
}

/** For a session that is analysed as it is recorded. */
export interface RecorderFollower {
  tuning: FeedTuning;
  onBatch(batch: Batch): void;
  /** No more batches will be handed on, for this reason. */
  onLost(reason: string): void;
}

const LONGEST_EXIT_WAIT_MS = 1000;

/** Starts a worker thread that records. */
export function startRecorder(
  connection: Connection,
  file: string,
  { overwrite = false, ref = true, signal, ...sampling }: RecordOptions,
  follower?: RecorderFollower,
): RecorderThread {
  connection.assertOpen();
  const path = resolve(file);
  const closedFlag = new Int32Array(new SharedArrayBuffer(4));
  const order: RecordOrder = {
    handle: connection.handle,
    path,
    overwrite,
    sampling,
    tuning: follower?.tuning ?? {},
    closedFlag,
    unreadKib: follower && new Int32Array(new SharedArrayBuffer(4)),
  };
  const { Worker } = process.getBuiltinModule('node:worker_threads');
  // The job's own flags, such as --inspect or a loader, are not for our thread.
  const worker = new Worker(packageFile('dist', 'record-worker.js'), { workerData: order, execArgv: [] });

  let keepAlive = ref;
  let ended = false;
  const command = (message: ToRecorder) => {
    if (ended) return;
    keepAlive = true;
    worker.ref();
    worker.postMessage(message);
  };
  const finish = (freshReading: boolean) => command({ type: 'close', freshReading });
  const onAbort = () => finish(true);
  const onExit = () => {
    finish(false);
    Atomics.wait(closedFlag, 0, 0, LONGEST_EXIT_WAIT_MS);
  };
  const forgetClose = connection.onClose(() => finish(false));
  process.on('exit', onExit);
  signal?.addEventListener('abort', onAbort);
  if (signal?.aborted) onAbort();

  const done = new Promise<void>((closed, failed) => {
    const died = (reason: string) => {
      if (!ended) follower?.onLost(`the recorder's thread ended (${reason})`);
      const message = `The recorder's thread ended early (${reason}). What it wrote to ${path} is kept.`;
      failed(new GpuscopeError('WRITE_FAILED', message));
    };
    worker.on('message', (message: FromRecorder) => {
      ended ||= message.type === 'closed' || message.type === 'failed';
      if (message.type === 'closed') closed();
      else if (message.type === 'failed') failed(new GpuscopeError(message.code, message.message));
      else if (message.type === 'overrun')
        follower?.onLost(
          'JavaScript was blocked for too long to keep up with its recording, which has the rest',
        );
      else if (message.type === 'batch' && order.unreadKib) {
        Atomics.sub(order.unreadKib, 0, message.kib);
        follower?.onBatch(message.batch);
      }
    });
    worker.on('error', (error) => died(messageOf(error)));
    worker.on('exit', (code) => died(`exit code ${code}`));
  }).finally(() => {
    ended = true;
    worker.unref(); // Under Bun the thread lingers.
    forgetClose();
    process.off('exit', onExit);
    signal?.removeEventListener('abort', onAbort);
  });
  // The race also handles a later rejection of `done`, so that a full disk never takes the job down.
  const heard = (type: FromRecorder['type']) =>
    Promise.race([
      done,
      new Promise<void>((resolve) =>
        worker.on('message', (message: FromRecorder) => message.type === type && resolve()),
      ),
    ]);
  const sampled = heard('sampled').catch(() => undefined);
  const started = heard('started').then(() => {
    if (!keepAlive) worker.unref();
  });
  const stop = () => {
    finish(true);
    return done;
  };
  return {
    path,
    done,
    started,
    stop,
    [Symbol.asyncDispose]: stop,
    stopSampling() {
      command({ type: 'stop-sampling' });
      return sampled;
    },
    append: (batch) => command({ type: 'append', batch }),
  };
}
