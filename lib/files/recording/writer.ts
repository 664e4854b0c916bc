import { fstatSync, ftruncateSync, rmSync } from 'node:fs';
import type { Batch } from '../../model/batch.js';
import type { Status } from '../../model/device.js';
import { GpuscopeError } from '../../model/errors.js';
import { formatBytes } from '../../model/units.js';
import { Destination, type DestinationOptions, writeFailed } from '../writing/destination.js';
import { batchLine, CLOSING_LINE, HEADER_LINE, MAX_RECORDING_LINE_BYTES } from './format.js';
import { GzipAppender } from './gzip-appender.js';
import { halveBatch } from './halve.js';

type WriterOptions = Pick<DestinationOptions, 'overwrite' | 'inputs'>;

/** Does the work now, and turns its result or its throw into a promise. */
function promised<Result>(work: () => Result): Promise<Result> {
  return new Promise((resolve) => resolve(work()));
}

/**
 * Writes batches to a recording. It blocks the calling thread rather than queue behind the job's own work on
 * the thread pool, so run it in a worker.
 */
export class RecordingWriter {
  readonly #destination: Destination;
  readonly #isNew: boolean;
  readonly #gzip = new GzipAppender();
  readonly #statuses = new Map<number, Status>();
  /** What is to be written at `begin`; null from then on. */
  #waiting: Buffer[] | null = [this.#gzip.append(HEADER_LINE)];
  #writtenBytes = 0;
  #changedByOthers = false;
  #failure: GpuscopeError | null = null;

  private constructor(destination: Destination) {
    this.#destination = destination;
    this.#isNew = destination.descriptor === undefined;
  }

  /** Starts a recording. Rejects with `WRITE_FAILED` if the file holds anything, unless `overwrite` is set. */
  static async create(path: string, options: WriterOptions = {}): Promise<RecordingWriter> {
    const writer = await RecordingWriter.reserve(path, options);
    writer.begin();
    if (writer.#failure) throw writer.#failure;
    return writer;
  }

  /** Like `create`, but batches wait in memory until `begin`. Closing it before then leaves the path as it was. */
  static async reserve(path: string, options: WriterOptions): Promise<RecordingWriter> {
    const destination = await Destination.claim(path, options);
    const writer = new RecordingWriter(destination);
    await destination.openInPlace().catch((error: unknown) => {
      throw writer.#fail(error);
    });
    return writer;
  }

  /** Replaces what the file held. A failure comes out of the next `write`, and of `close`. */
  begin(): void {
    const waiting = Buffer.concat(this.#waiting ?? []);
    this.#waiting = null;
    const { file, descriptor = -1 } = this.#destination;
    try {
      if (file !== undefined && !this.#isNew) ftruncateSync(descriptor);
      this.#put(waiting);
    } catch (error) {
      this.#fail(error);
    }
  }

  /** Resolves once the batch is in the file. After `WRITE_FAILED`, every later call rejects likewise. */
  write(batch: Batch): Promise<void> {
    return promised(() => this.#writeLines(batch));
  }

  /** Finishes the file, or rejects with the failure that ended it. It may be called again. */
  close(): Promise<void> {
    return promised(() => {
      try {
        if (this.#destination.descriptor !== undefined) this.#finish();
        // A network file system may report a full disk only now.
        this.#destination.release();
      } catch (error) {
        this.#fail(error);
      }
      if (this.#failure) throw this.#failure;
    });
  }

  #finish(): void {
    const { file } = this.#destination;
    if (this.#waiting) {
      if (file !== undefined && this.#isNew) rmSync(file, { force: true });
      return;
    }
    this.#put(this.#gzip.finish(CLOSING_LINE));
    if (this.#changedByOthers) throw new Error('something else deleted or changed it during the recording');
  }

  #writeLines(batch: Batch): void {
    const line = batchLine(batch);
    if (Buffer.byteLength(line) <= MAX_RECORDING_LINE_BYTES) {
      this.#put(this.#gzip.append(line));
      for (const { index, status } of batch.devices) this.#statuses.set(index, status);
      return;
    }
    const halves = halveBatch(batch, this.#statuses);
    if (!halves) {
      const limit = formatBytes(MAX_RECORDING_LINE_BYTES);
      throw new GpuscopeError('TOO_LARGE', `One mark or process list passes ${limit}. Use shorter names.`);
    }
    for (const half of halves) this.#writeLines(half);
  }

  #put(bytes: Buffer): void {
    const { file, descriptor } = this.#destination;
    if (descriptor === undefined)
      throw this.#failure ?? new GpuscopeError('CLOSED', 'This recording is closed. Start another.');
    if (this.#waiting) {
      this.#waiting.push(bytes);
      return;
    }
    try {
      // The lock binds only gpuscope, and only on this machine.
      const { nlink, size } = fstatSync(descriptor);
      this.#changedByOthers ||= file !== undefined && (nlink === 0 || size !== this.#writtenBytes);
      this.#destination.write(bytes);
      this.#writtenBytes += bytes.length;
    } catch (error) {
      // Nothing may follow a torn piece: the reader could not find where the next one starts.
      throw this.#fail(error, 'What was written before is kept. ');
    }
  }

  #fail(cause: unknown, kept?: string): GpuscopeError {
    this.#failure ??= writeFailed(`the recording ${this.#destination.path}`, cause, kept);
    this.#destination.release();
    return this.#failure;
  }
}
