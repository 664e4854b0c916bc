import { decodeBuffer, DecodeStream } from 'encoding-sniffer';

/** Text is UTF-8 unless its first three bytes hold another encoding's byte-order mark. */
const OPTIONS = { defaultEncoding: 'utf-8', maxBytes: 3 };

export function decodeText(bytes: Buffer): string {
  return decodeBuffer(bytes, OPTIONS);
}

/** `decodeText` for bytes that come in pieces, cut anywhere. */
export class StreamDecoder {
  readonly #stream = new DecodeStream(OPTIONS);

  write(bytes: Uint8Array): string {
    // The stream keeps a piece that is shorter than a mark, and callers reuse their buffers.
    this.#stream.write(bytes.length < OPTIONS.maxBytes ? Buffer.from(bytes) : bytes);
    return this.#take();
  }

  end(): string {
    this.#stream.end();
    return this.#take();
  }

  #take(): string {
    let text = '';
    for (let piece: unknown; typeof (piece = this.#stream.read()) === 'string';) text += piece;
    return text;
  }
}
