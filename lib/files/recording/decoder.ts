import type { Batch } from '../../model/batch.js';
import { GpuscopeError } from '../../model/errors.js';
import { note, RECORDING_CUT } from '../../model/note.js';
import { parseJson } from '../input/json.js';
import type { Ending } from '../input/text.js';
import { RECORDING_VERSION } from './format.js';
import { sliceDevice } from './halve.js';
import { readBatch } from './read-batch.js';

function parseLine(text: string): Record<string, unknown> {
  const parsed = parseJson(text);
  if (parsed === undefined) throw new GpuscopeError('BAD_INPUT', 'it is not JSON');
  return Object(parsed) as Record<string, unknown>;
}

function checkHeader({ format, version }: Record<string, unknown>): void {
  if (format !== 'gpuscope' || typeof version !== 'number' || !Number.isInteger(version) || version < 1) {
    throw new GpuscopeError('BAD_INPUT', 'it is not a gpuscope header');
  }
  if (version > RECORDING_VERSION) {
    throw new GpuscopeError(
      'NEWER_FORMAT',
      `This recording has format version ${version}, and this gpuscope reads up to ${RECORDING_VERSION}. Upgrade gpuscope.`,
    );
  }
}

/** Turns the lines of an unzipped recording, header first, back into batches. */
export class RecordingDecoder {
  #expecting: 'header' | 'batch' | 'nothing' = 'header';
  #lastRowMs = -Infinity;
  #lastLineNumber = 0;
  #lastBatch: Batch | null = null;

  /** Takes one whole line. The header, the closing line and blank lines give null. */
  line(text: string, lineNumber: number): Batch | null {
    if (text.trim() === '') return null;
    try {
      const batch = this.#decode(parseLine(text));
      this.#lastLineNumber = lineNumber;
      return batch;
    } catch (error) {
      if (!(error instanceof GpuscopeError) || error.code === 'NEWER_FORMAT') throw error;
      const cure =
        this.#expecting === 'header'
          ? 'Use a file that gpuscope recorded.'
          : `To read what comes before it: zcat -f FILE | head -n ${lineNumber - 1} | gpuscope analyze -`;
      throw new GpuscopeError(
        error.code,
        `Cannot read line ${lineNumber} of the recording: ${error.message}. ${cure}`,
      );
    }
  }

  /** After the last line: a batch without rows that warns of a missing end, or else null. */
  end(ending: Ending): Batch | null {
    if (this.#expecting === 'nothing' && ending !== 'truncated') return null;
    const message =
      (ending === 'aborted'
        ? 'The reading of the recording was stopped early. '
        : 'The recording was not closed cleanly: its recorder was killed or is still running, or the file was cut. ') +
      (this.#lastLineNumber > 0
        ? `It was read as far as it is whole, to line ${this.#lastLineNumber}.`
        : 'It stops inside its header, and holds no readings.');
    return {
      timeMs: new Float64Array(0),
      devices: this.#lastBatch?.devices.map((device) => sliceDevice(device, 0, 0)) ?? [],
      processes: [],
      events: [],
      marks: [],
      subjectPids: this.#lastBatch?.subjectPids.slice() ?? [],
      dropped: 0,
      warnings: [note(RECORDING_CUT, message)],
      simulated: this.#lastBatch?.simulated ?? false,
    };
  }

  #decode(stored: Record<string, unknown>): Batch | null {
    if (this.#expecting === 'header') {
      checkHeader(stored);
      this.#expecting = 'batch';
      return null;
    }
    if (stored.format === 'gpuscope') throw new GpuscopeError('BAD_INPUT', 'a second recording starts there');
    if (this.#expecting === 'nothing') throw new GpuscopeError('BAD_INPUT', 'it follows the closing line');
    if (stored.closed === true) {
      this.#expecting = 'nothing';
      return null;
    }
    const batch = readBatch(stored, this.#lastRowMs);
    this.#lastRowMs = batch.timeMs.at(-1) ?? this.#lastRowMs;
    this.#lastBatch = batch;
    return batch;
  }
}
