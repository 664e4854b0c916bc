// A recorder's thread. It joins the monitor's sampler, so the file grows even while the job blocks JavaScript.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { RecordingWriter } from '../files/recording/writer.js';
import { BatchFeed } from '../live/batch-feed.js';
import { Connection } from '../live/connection.js';
import { GpuscopeError, messageOf } from '../model/errors.js';
import type { FromRecorder, RecordOrder, ToRecorder } from './record-messages.js';

// With a tick's wait on top, this keeps what SIGKILL can lose well under a second.
const FLUSH_EVERY_MS = 500;

async function copy(connection: Connection, writer: RecordingWriter, order: RecordOrder, port: MessagePort) {
  const feed = new BatchFeed(connection, order.sampling, {
    ...order.tuning,
    deliverEveryMs: FLUSH_EVERY_MS,
    patienceMs: FLUSH_EVERY_MS,
  });
  let stopping = false;
  const stop = () => {
    stopping = true;
    connection.wakeups.wake();
  };
  port.on('message', (message: ToRecorder) => {
    if (message.type === 'job') feed.addJobRoots(message.pids);
    else if (message.freshReading) void feed.refresh().then(stop);
    else stop();
  });
  for (let first = true; ; first = false) {
    const batch = await connection.wakeups.until(() => (stopping ? null : feed.take()));
    if (!batch) break;
    await writer.write(batch);
    if (first) port.postMessage({ type: 'started' } satisfies FromRecorder);
  }
  const last = feed.end();
  if (last) await writer.write(last);
}

async function record(order: RecordOrder, port: MessagePort): Promise<FromRecorder> {
  let connection: Connection | undefined;
  try {
    connection = await Connection.join(order.handle);
    const writer = await RecordingWriter.create(order.path, { overwrite: order.overwrite });
    try {
      await copy(connection, writer, order, port);
    } finally {
      await writer.close();
    }
    return { type: 'closed' };
  } catch (error) {
    const code = error instanceof GpuscopeError ? error.code : connection ? 'WRITE_FAILED' : 'CLOSED';
    return { type: 'failed', code, message: messageOf(error) };
  } finally {
    await connection?.close();
  }
}

if (parentPort) {
  const port = parentPort;
  const order = workerData as RecordOrder;
  void record(order, port).then((outcome) => {
    Atomics.store(order.closedFlag, 0, 1);
    Atomics.notify(order.closedFlag, 0);
    port.postMessage(outcome);
    port.unref(); // Deno's port cannot be closed.
  });
}
