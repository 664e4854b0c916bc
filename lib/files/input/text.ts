import { GpuscopeError } from '../../model/errors.js';
import { StreamDecoder } from './decoder.js';
import { GzipReader } from './gunzip.js';
import { readFailure, type OpenSource } from './source.js';

/** How far the reading of a file has got, in bytes as they are stored. */
export interface ReplayProgress {
  bytesRead: number;
  /** Null for a pipe or a stream. */
  totalBytes: number | null;
}

/** How the input ended: at its end, at a cut or damage, or because the caller gave up. */
export type Ending = 'whole' | 'truncated' | 'aborted';

const PIECE_BYTES = 64 * 1024;
const QUIET_MS = 200;
const LONGEST_WITHOUT_PAUSE_MS = 1000;
const GZIP_HEADER_BYTES = 10;

/** Files that people mistake for a log, by their first bytes. */
const SIGNATURES = [
  ['504b0304', 'a zip archive or an Excel workbook. Unpack it, or save the sheet as CSV'],
  ['d0cf11e0', 'an Excel workbook. Save the sheet as CSV'],
  ['fd377a58', 'compressed with xz. Pipe it through xzcat'],
  ['28b52ffd', 'compressed with zstd. Pipe it through zstdcat'],
  ['425a68', 'compressed with bzip2. Pipe it through bzcat'],
  ['1f8b', 'compressed twice. Pipe it through zcat'],
  ['fffe0000', 'UTF-32 text. Save it as UTF-8'],
  ['0000feff', 'UTF-32 text. Save it as UTF-8'],
] as const;

function refuseNonText(start: Buffer): void {
  const [, kind] = SIGNATURES.find(([signature]) => start.toString('hex', 0, 4).startsWith(signature)) ?? [];
  if (kind) throw new GpuscopeError('BAD_INPUT', `Line 1 is not text: this is ${kind}.`);
}

/** Python's pickles start with 0x80, which no UTF-8 text does, and their protocol's number. */
function isPickle([first, protocol = 0]: Buffer): boolean {
  return first === 0x80 && protocol < 0x09;
}

/** A source's content as UTF-8, in pieces of bounded size. Each is overwritten by the next. */
export class TextInput {
  /** Whether compressed data was cut short or damaged. */
  truncated = false;
  /** Known from the first piece on. The pieces of a pickle are its bytes as they are. */
  isPickle = false;
  /** The first bytes of the source, as many as a gzip header has. */
  storedStart: Buffer = Buffer.alloc(0);
  readonly #source: OpenSource;
  readonly #signal: AbortSignal | undefined;
  readonly #onProgress: ((progress: ReplayProgress) => void) | undefined;

  constructor(source: OpenSource, signal?: AbortSignal, onProgress?: (progress: ReplayProgress) => void) {
    this.#source = source;
    this.#signal = signal;
    this.#onProgress = onProgress;
  }

  /** Yields null when a pipe goes quiet, and each second if it never does, so that what is read need not wait. */
  async *pieces(): AsyncGenerator<Buffer | null> {
    const decoder = new StreamDecoder();
    // A byte that is not text becomes three, and the decoder may hold a few over.
    const piece = Buffer.alloc(4 * PIECE_BYTES);
    let isFirst = true;
    for await (const bytes of this.#unpacked()) {
      if (!bytes) {
        yield null;
        continue;
      }
      if (isFirst) refuseNonText(bytes);
      this.isPickle ||= isFirst && isPickle(bytes);
      isFirst = false;
      for (let at = 0; at < bytes.length; at += PIECE_BYTES) {
        if (this.#signal?.aborted) return;
        const part = bytes.subarray(at, at + PIECE_BYTES);
        yield this.isPickle ? part : piece.subarray(0, piece.write(decoder.write(part)));
      }
    }
    if (!this.#signal?.aborted) yield Buffer.from(decoder.end());
  }

  async *#unpacked(): AsyncGenerator<Buffer | null> {
    let gzip: GzipReader | undefined;
    const isGzip = (): boolean => this.storedStart[0] === 0x1f && this.storedStart[1] === 0x8b;
    try {
      for await (let chunk of this.#chunks()) {
        if (chunk && this.storedStart.length < GZIP_HEADER_BYTES) {
          chunk = Buffer.concat([this.storedStart, chunk]);
          this.storedStart = chunk.subarray(0, GZIP_HEADER_BYTES);
          if (chunk.length < GZIP_HEADER_BYTES) continue;
          if (isGzip()) gzip = new GzipReader();
        }
        yield* gzip && chunk ? gzip.write(chunk) : [chunk];
        if (gzip?.broken) break;
      }
      await gzip?.end();
      this.truncated = gzip?.broken ?? isGzip();
      if (this.storedStart.length < GZIP_HEADER_BYTES && !isGzip()) yield this.storedStart;
    } finally {
      gzip?.close();
    }
  }

  async *#chunks(): AsyncGenerator<Buffer | null> {
    const { name, chunks, totalBytes } = this.#source;
    const iterator = chunks[Symbol.asyncIterator]();
    let bytesRead = 0;
    let pausedMs = performance.now();
    try {
      while (!this.#signal?.aborted) {
        const next = iterator.next().catch((error: unknown) => {
          throw readFailure(name, error);
        });
        let result = await this.#wait(next, totalBytes === null);
        const isDue = totalBytes === null && performance.now() - pausedMs > LONGEST_WITHOUT_PAUSE_MS;
        if ((!result || isDue) && !this.#signal?.aborted) {
          yield null;
          result ??= await this.#wait(next, false);
          pausedMs = performance.now();
        }
        if (!result || result.done) return;
        const chunk: unknown = typeof result.value === 'string' ? Buffer.from(result.value) : result.value;
        if (!(chunk instanceof Uint8Array)) {
          throw new GpuscopeError('BAD_OPTION', 'The source of replay must yield bytes (Uint8Array).');
        }
        bytesRead += chunk.length;
        yield Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
        this.#onProgress?.({ bytesRead, totalBytes });
      }
    } finally {
      // Not awaited: it queues behind a read that may never end.
      iterator.return?.().catch(() => undefined);
    }
  }

  /** The promise's value; or null on an abort or, if `briefly`, when it is slow to come. */
  async #wait<Value>(promise: Promise<Value>, briefly: boolean): Promise<Value | null> {
    let giveUp = (): void => undefined;
    const givenUp = new Promise<null>((resolve) => (giveUp = () => resolve(null)));
    const timer = briefly ? setTimeout(giveUp, QUIET_MS) : undefined;
    this.#signal?.addEventListener('abort', giveUp);
    if (this.#signal?.aborted) giveUp();
    try {
      return await Promise.race([promise, givenUp]);
    } finally {
      clearTimeout(timer);
      this.#signal?.removeEventListener('abort', giveUp);
    }
  }
}
