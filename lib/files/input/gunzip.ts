import { finished } from 'node:stream/promises';
import { constants, createGunzip, type Gunzip } from 'node:zlib';

// Deflate expands at most about a thousandfold, so this also bounds what one step can produce.
const SLICE_BYTES = 16 * 1024;
const CHUNK_BYTES = 256 * 1024;

/** False when zlib refuses the bytes, or stops short of their end as it does at padding. */
function feed(stream: Gunzip, bytes: Uint8Array): Promise<boolean> {
  const expected = stream.bytesWritten + bytes.length;
  return new Promise((resolve) => {
    const refuse = (): void => resolve(false);
    stream.once('close', refuse).write(bytes, () => {
      stream.off('close', refuse);
      resolve(stream.bytesWritten === expected);
    });
  });
}

/** Decompresses gzip as far as it is whole, and tells whether that is all of it. */
export class GzipReader {
  /** Set once the data has turned out to be cut short or damaged. Nothing more is read after that. */
  broken = false;
  readonly #reader = createGunzip({ chunkSize: CHUNK_BYTES, finishFlush: constants.Z_SYNC_FLUSH });
  /** With `finishFlush` a cut is no error, so a strict stream sees each slice first. */
  readonly #checker = createGunzip({ chunkSize: CHUNK_BYTES }).resume();
  readonly #isWhole = finished(this.#checker).then(
    () => true,
    () => false,
  );
  readonly #output: Buffer[] = [];

  constructor() {
    this.#reader.on('data', (chunk: Buffer) => this.#output.push(chunk)).on('error', () => undefined);
  }

  async *write(bytes: Uint8Array): AsyncGenerator<Buffer> {
    for (let start = 0; start < bytes.length && !this.broken; start += SLICE_BYTES) {
      const slice = bytes.subarray(start, start + SLICE_BYTES);
      this.broken = !(await feed(this.#checker, slice));
      // zlib drops the good output of a write that meets damage, so such a slice goes in byte by byte.
      const step = this.broken ? 1 : slice.length;
      for (let at = 0; at < slice.length; at += step) {
        if (!(await feed(this.#reader, slice.subarray(at, at + step)))) break;
      }
      while (this.#reader.read() !== null);
      yield* this.#output.splice(0);
    }
  }

  async end(): Promise<void> {
    this.#checker.end();
    this.broken ||= !(await this.#isWhole);
  }

  close(): void {
    this.#reader.destroy();
    this.#checker.destroy();
  }
}
