// A recorder's thread. It joins the monitor's sampler, so the file grows even while the job blocks JavaScript.
import { on } from 'node:events';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { RecordingWriter } from '../files/recording/writer.js';
import { BatchFeed } from '../live/batch-feed.js';
import { Connection } from '../live/connection.js';
import type { Batch } from '../model/batch.js';
import { GpuscopeError, messageOf } from '../model/errors.js';
import { KIB, MIB } from '../model/units.js';
import type { FromRecorder, RecordOrder, ToRecorder } from './record-messages.js';

// With a tick's wait on top, this keeps what SIGKILL can lose well under a second.
const FLUSH_EVERY_MS = 500;
/** Hours at the default rate. A job that blocks JavaScript for longer finds the rest in the file. */
const MOST_UNREAD_KIB = (256 * MIB) / KIB;

/** Roughly: a batch's columns share one buffer, and a card, a list or a mark takes under a KiB. */
function sizeKib({ timeMs, devices, processes, marks, allocations = [] }: Batch): number {
  const items = devices.length + processes.length + allocations.length + marks.length / 8;
  return Math.ceil(timeMs.buffer.byteLength / KIB + items);
}

async function copy(connection: Connection, writer: RecordingWriter, order: RecordOrder, port: MessagePort) {
  const send = (message: FromRecorder) => port.postMessage(message);
  const feed = new BatchFeed(connection, order.sampling, {
    ...order.tuning,
    deliverEveryMs: FLUSH_EVERY_MS,
    patienceMs: FLUSH_EVERY_MS,
  });
  let { unreadKib } = order;
  let started = false;
  const keep = async (batch: Batch) => {
    const kib = sizeKib(batch);
    if (unreadKib && Atomics.add(unreadKib, 0, kib) > MOST_UNREAD_KIB) {
      unreadKib = undefined;
      send({ type: 'overrun' });
    }
    if (unreadKib) send({ type: 'batch', batch, kib });
    // Whoever takes the batches outlasts a full disk, which `close` then reports.
    await writer.write(batch).catch((error: unknown) => {
      if (!started || !unreadKib) throw error;
    });
    if (!started) send({ type: 'started' });
    started = true;
  };

  let stopping = false;
  const sampling = (async () => {
    for (let batch; (batch = await connection.wakeups.until(() => (stopping ? null : feed.take())));)
      await keep(batch);
    const last = feed.end();
    if (last) await keep(last);
    send({ type: 'sampled' });
  })();
  const obeying = (async () => {
    for await (const [message] of on(port, 'message') as AsyncIterable<[ToRecorder]>) {
      if (message.type === 'close' && message.freshReading && !stopping) await feed.refresh();
      stopping = true;
      connection.wakeups.wake();
      await sampling;
      if (message.type === 'append') await writer.write(message.batch).catch(() => undefined);
      if (message.type === 'close') return;
    }
  })();
  await Promise.all([sampling, obeying]);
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
