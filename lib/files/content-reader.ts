import type { Batch } from '../model/batch.js';
import { parseJson } from './input/json.js';
import { LineSplitter, type LineSink } from './input/lines.js';
import type { Ending } from './input/text.js';
import { MAX_LINE_BYTES } from './logs/limits.js';
import { LogReader } from './logs/log-reader.js';
import type { LogOptions } from './logs/options.js';
import { RecordingDecoder } from './recording/decoder.js';
import { GZIP_HEADER, HEADER_LINE, MAX_RECORDING_LINE_BYTES } from './recording/format.js';

const RECORDING_START = /^\{.*"format"\s*:\s*"gpuscope"/;

/** Whether a file that holds only `text` is a recording that was cut before it could say so. */
function isCutHeader(text: string, storedStart: Buffer, ending: Ending): boolean {
  const isOurGzip = storedStart.length > 0 && storedStart.equals(GZIP_HEADER.subarray(0, storedStart.length));
  if (isOurGzip && storedStart.length < GZIP_HEADER.length) return true;
  const isLikely = (isOurGzip && ending === 'truncated') || text.startsWith('{"format":"g');
  return isLikely && HEADER_LINE.startsWith(text);
}

/** Hands lines to the recording decoder or to the log reader, as the first of them decides. */
export class ContentReader implements LineSink {
  maxLineBytes = MAX_LINE_BYTES;
  readonly #splitter = new LineSplitter(this);
  readonly #log: LogReader;
  #recording: RecordingDecoder | null = null;
  readonly #decoded: Batch[] = [];

  constructor(options: LogOptions) {
    this.#log = new LogReader(options);
  }

  async *write(utf8: Buffer): AsyncGenerator<Batch> {
    try {
      this.#splitter.write(utf8);
      await this.#log.catchUp();
    } finally {
      // What came before a bad line is delivered before the error.
      yield* this.#decoded.splice(0);
      yield* this.#log.take();
    }
  }

  /** What need not wait any longer for a slow source. */
  async *flush(): AsyncGenerator<Batch> {
    await this.#log.pause();
    yield* this.#log.take();
  }

  /** `storedStart` is the first bytes of the source, before any unpacking. */
  async *end(ending: Ending, storedStart: Buffer): AsyncGenerator<Batch> {
    const rest = this.#splitter.takeRest();
    const lineNumber = this.#splitter.lineNumber + 1;
    if (lineNumber === 1 && ending !== 'aborted') {
      if (isCutHeader(rest.toString(), storedStart, ending)) this.#recording = new RecordingDecoder();
      else this.#recognise(rest);
    }
    if (!this.#recording) {
      await this.#log.end(rest, lineNumber, ending);
      yield* this.#log.take();
      return;
    }
    const tornLine = rest.length > 0 && parseJson(rest.toString()) === undefined;
    if (!tornLine) this.line(rest, 0, rest.length, lineNumber);
    const warning = this.#recording.end(tornLine && ending === 'whole' ? 'truncated' : ending);
    yield* warning ? [...this.#decoded, warning] : this.#decoded;
  }

  line(bytes: Buffer, start: number, end: number, lineNumber: number): void {
    if (lineNumber === 1) this.#recognise(bytes.subarray(start, end));
    if (!this.#recording) {
      this.#log.line(bytes, start, end, lineNumber);
      return;
    }
    const batch = this.#recording.line(bytes.toString('utf8', start, end), lineNumber);
    if (batch) this.#decoded.push(batch);
  }

  #recognise(firstLine: Buffer): void {
    if (!RECORDING_START.test(firstLine.toString('utf8', 0, 512))) return;
    this.#recording = new RecordingDecoder();
    this.maxLineBytes = MAX_RECORDING_LINE_BYTES;
  }
}
